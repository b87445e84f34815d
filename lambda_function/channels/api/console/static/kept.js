// What only this browser knows, and a reload must not lose: drafts, unsent messages, what was read.

const name = (...parts) => JSON.stringify(parts);

export const recall = (...parts) => JSON.parse(localStorage.getItem(name(...parts)));

/** An empty value is removed. */
export function keep(value, ...parts) {
  if (value) localStorage.setItem(name(...parts), JSON.stringify(value));
  else localStorage.removeItem(name(...parts));
}

/** Each is kept under a name of its own, so that two tabs cannot overwrite each other's. */
export function allOf(kind) {
  const names = Object.keys(localStorage).filter((each) => each.startsWith(`["${kind}",`));
  return names.map((each) => JSON.parse(localStorage.getItem(each)));
}
