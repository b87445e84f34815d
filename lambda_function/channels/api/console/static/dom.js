// The only way that anything gets into the page: strings become text nodes, never markup.

export const $ = (id) => document.getElementById(id);

/** `make("p.faint", "text", child)`. Arrays are flattened, and false or null is left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function button(label, onclick, kind = "") {
  return Object.assign(make(`button${kind}`, label), { type: "button", onclick });
}

/** Without HTTPS there is no clipboard to ask, so it falls to the older way. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const field = document.body.appendChild(Object.assign(make("textarea"), { value: text }));
  field.select();
  document.execCommand("copy");
  field.remove();
}

/** A small button whose picture comes from the style sheet. It shows a tick once it has worked. */
export function tool(name, label, work) {
  const made = button("", async () => {
    await work();
    made.classList.add("is-done");
    setTimeout(() => made.classList.remove("is-done"), 1500);
  }, `.tool.${name}`);
  return Object.assign(made, { ariaLabel: label, title: label });
}

export const copier = (label, text) => tool("copy", label, () => copy(text));

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(make("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** What may scroll must be within the keyboard's reach. */
export const scrolling = (selector, ...children) => Object.assign(make(selector, children), { tabIndex: 0 });

/** A link if the address is a web address, and otherwise null. */
export function link(address, ...label) {
  if (!/^https?:\/\/\S+$/i.test(address)) return null;
  const properties = { href: address, title: address, target: "_blank", rel: "noopener noreferrer" };
  return Object.assign(make("a", ...label), properties);
}

const drawn = new WeakMap();

/**
 * Makes the children match a list of `[id, data, build]`, and returns whether any changed.
 * One whose data is the same is left alone, with its focus, its selection and its open parts.
 */
export function reconcile(parent, items) {
  const before = drawn.get(parent) ?? new Map();
  const now = new Map();
  for (const [id, data, build] of items) {
    const from = JSON.stringify(data);
    now.set(id, before.get(id)?.from === from ? before.get(id) : { from, element: build() });
  }
  drawn.set(parent, now);
  const gone = [...before].filter(([id, each]) => now.get(id) !== each);
  for (const [, { element }] of gone) element.remove();
  let changed = gone.length > 0;
  let next = parent.firstChild;
  for (const { element } of now.values()) {
    if (element === next) next = next.nextSibling;
    else changed = Boolean(parent.insertBefore(element, next));
  }
  return changed;
}
