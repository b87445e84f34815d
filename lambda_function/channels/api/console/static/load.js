// Fetches the modules two at a time, and then starts the page. On AWS each file is an invocation, and
// a browser that asked for all at once would pass a new account's limit of ten instances.

const AT_ONCE = 2;
const TRIES = 4;

const names = document.querySelector("[data-modules]").dataset.modules.split(" ");

async function cache(name) {
  for (let tried = 1; tried <= TRIES; tried += 1) {
    const response = await fetch(new URL(name, import.meta.url)).catch(() => null);
    if (response?.ok) return response.text();
    await new Promise((resolve) => setTimeout(resolve, 300 * tried));
  }
}

await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    while (names.length) await cache(names.pop());
  }),
);
await import("./main.js");
