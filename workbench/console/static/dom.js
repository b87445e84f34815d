// The only way that anything gets into the page: strings become text nodes, never markup.

export const $ = (id) => document.getElementById(id);

/** `make("p.faint", "text", child)`. Arrays are flattened, and false or null is left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function button(label, onclick, kind = "") {
  return Object.assign(make(`button${kind}`, label), { type: "button", onclick });
}

/** A link if the address is a web address, and otherwise null. */
export function link(address, ...label) {
  if (!/^https?:\/\/\S+$/i.test(address)) return null;
  const properties = { href: address, title: address, target: "_blank", rel: "noopener noreferrer" };
  return Object.assign(make("a", ...label), properties);
}

export function complain(text) {
  Object.assign($("problem"), { textContent: text, hidden: !text });
}

/** For event handlers: a failure is shown, not lost. */
export const reporting = (work) => (event) => work(event).catch((error) => complain(error.message));

/** Runs `work` again after each pause, while the page can be seen. */
export async function repeat(seconds, work) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!document.hidden) await work().catch(() => {});
  }
}
