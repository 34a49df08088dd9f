/**
 * A setting that survives a reload, where the browser allows storage.
 * @param {"sessionStorage" | "localStorage"} storage
 * @param {string} name
 */
export function stored(storage, name) {
  const key = `shardwarden.${name}`;
  let value = "";
  attempt(() => {
    value = window[storage].getItem(key) ?? "";
  });
  return {
    get: () => value,
    /** @param {string} next */
    set(next) {
      value = next;
      attempt(() => (next ? window[storage].setItem(key, next) : window[storage].removeItem(key)));
    },
  };
}

/** @param {() => void} use */
function attempt(use) {
  try {
    use();
  } catch {
    // Storage is turned off, and the setting lasts as long as the page.
  }
}
