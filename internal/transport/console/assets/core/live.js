// A view asks for a reading each time it is drawn. A reading is kept fresh for as
// long as some view asks for it and the page can be seen, and then dropped.

import { call, Failure } from "./api.js";
import { redraw } from "./redraw.js";

const retryMs = 2000;

/** @template T */
export class Reading {
  /** The last answer. It outlasts a failure. @type {T | undefined} */
  data;
  /** Set if the last attempt failed. @type {Failure | undefined} */
  failure;
  /** When data arrived. */
  at = 0;
  /** The data answers an earlier question, and stands in until this one's arrives. */
  borrowed = false;

  #step;
  #everyMs;
  #timer = 0;
  #attempt = new AbortController();

  /** @param {Step<T>} step @param {number} everyMs */
  constructor(step, everyMs) {
    this.#step = step;
    this.#everyMs = everyMs;
  }

  stop() {
    clearTimeout(this.#timer);
    this.#attempt.abort();
  }

  async refresh() {
    this.stop();
    if (document.hidden) return;
    this.#attempt = new AbortController();
    const { signal } = this.#attempt;
    const own = this.borrowed ? undefined : this.data;
    const outcome = await this.#step(own, signal).then(
      (data) => ({ data, failure: undefined, at: Date.now() }),
      (thrown) => ({ data: own, failure: Failure.from(thrown) }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { borrowed: false });
    redraw();
    const waitMs = this.#nextWait();
    if (Number.isFinite(waitMs)) this.#timer = setTimeout(() => this.refresh(), waitMs);
  }

  #nextWait() {
    switch (this.failure?.code) {
      case undefined:
        return this.#everyMs;
      case "unauthenticated": // each repeat would count as a failed login
      case "permission_denied":
      case "invalid_argument":
      case "limit_exceeded":
        return Infinity;
      default:
        return retryMs;
    }
  }
}

/** @template T @typedef {(last: T | undefined, signal: AbortSignal) => Promise<T>} Step */
/** @typedef {{everyMs: number, family?: string}} Options A new reading borrows the data of the last of its family. */

/** @type {Map<string, {reading: Reading<unknown>, family?: string, used: boolean}>} */
const open = new Map();

/**
 * A reading whose every answer builds on the last.
 * @template T
 * @param {string} key
 * @param {Options} options
 * @param {Step<T>} step
 * @returns {Reading<T>}
 */
export function follow(key, { everyMs, family }, step) {
  let entry = open.get(key);
  if (!entry) {
    const reading = /** @type {Reading<unknown>} */ (new Reading(step, everyMs));
    reading.data = [...open.values()].find((other) => family && other.family === family)?.reading.data;
    reading.borrowed = reading.data !== undefined;
    entry = { reading, family, used: true };
    open.set(key, entry);
    reading.refresh();
  }
  entry.used = true;
  return /** @type {Reading<T>} */ (entry.reading);
}

/**
 * @template {Route} R
 * @param {R} route
 * @param {Fields<R>} fields
 * @param {Options} options
 * @returns {Reading<Reply<R>>}
 */
export function live(route, fields, options) {
  return follow(route + JSON.stringify(fields), options, (_, signal) => call(route, fields, { signal }));
}

/** Draws, and then drops the readings that nothing asked for. @template T @param {() => T} draw */
export function withReadings(draw) {
  for (const entry of open.values()) entry.used = false;
  const content = draw();
  for (const [key, { reading, used }] of open) {
    if (used) continue;
    reading.stop();
    open.delete(key);
  }
  return content;
}

export function refreshAll() {
  for (const { reading } of open.values()) reading.refresh();
}

/** Leaves nothing that one token read for the next to see. */
export function forgetAll() {
  withReadings(redraw);
}

/** The failure of any open reading that has this code. @param {string} code */
export function anyFailure(code) {
  return [...open.values()].find(({ reading }) => reading.failure?.code === code)?.reading.failure;
}

document.addEventListener("visibilitychange", refreshAll);
addEventListener("online", refreshAll);
