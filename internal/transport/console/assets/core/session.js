// The token, and all else that must not outlive a sign-out.

import { stored } from "./stored.js";

/** It travels only in a header. */
export const token = stored("sessionStorage", "token");

/** When this tab last left the page with a token. */
const leftAt = stored("sessionStorage", "left");
const clockErrorMs = 250;

// Each node's console has storage of its own, which a sign-out on another node cannot reach.
// So a token passes only to a page that replaces this one directly, as in a reload. Such a
// page begins to load before this one is left.
if (leftAt.get()) {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const replacedDirectly = Number(leftAt.get()) > performance.timeOrigin - clockErrorMs;
  if (!replacedDirectly || load?.type === "back_forward") token.set("");
  leftAt.set("");
}
addEventListener("pagehide", () => leftAt.set(token.get() && String(Date.now())));

/** @type {(() => void)[]} */
const resets = [];

/**
 * State that returns to these values when the session ends.
 * @template {object} T
 * @param {T} initial
 * @returns {T}
 */
export function perSession(initial) {
  const state = { ...initial };
  resets.push(() => Object.assign(state, initial));
  return state;
}

export function endSession() {
  token.set("");
  leftAt.set("");
  for (const reset of resets) reset();
}
