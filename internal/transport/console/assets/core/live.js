// A query polls the node for one piece of data. A view asks for its queries each time it is
// drawn. A query keeps polling while some view asks for it and the page is visible.

import { call, Failure } from "./api.js";
import { redraw } from "./redraw.js";

const retryMs = 2000;

/** @template T */
export class Query {
  /** The last answer. It is kept after a failure. @type {T | undefined} */
  data;
  /** Set if the last attempt failed. @type {Failure | undefined} */
  failure;
  /** When data arrived. */
  at = 0;
  /** Whether data comes from an earlier query, and is shown only until this one has an answer. */
  placeholder = false;

  #step;
  #everyMs;
  #lateMs;
  #timer = 0;
  #attempt = new AbortController();

  /** @param {Step<T>} step @param {Options} options */
  constructor(step, { everyMs, lateMs }) {
    this.#step = step;
    this.#everyMs = everyMs;
    this.#lateMs = lateMs;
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
    const own = this.placeholder ? undefined : this.data;
    if (this.#lateMs) this.#timer = setTimeout(() => this.#reportLate(), this.#lateMs);
    const outcome = await this.#step(own, signal).then(
      (data) => ({ data, failure: undefined, at: Date.now() }),
      (thrown) => ({ data: own, failure: Failure.from(thrown) }),
    );
    if (signal.aborted) return;
    clearTimeout(this.#timer);
    Object.assign(this, outcome, { placeholder: false });
    redraw();
    const waitMs = this.#nextWait();
    if (Number.isFinite(waitMs)) this.#timer = setTimeout(() => this.refresh(), waitMs);
  }

  #reportLate() {
    this.failure = Failure.unreachable();
    redraw();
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
/**
 * @typedef {object} Options
 * @property {number} everyMs
 * @property {string} [family] a new query starts with its family's last data
 * @property {number} [lateMs] after this long the node counts as unreachable, though its answer is still awaited
 */

/** @type {Map<string, {query: Query<unknown>, family?: string, used: boolean}>} */
const open = new Map();

/**
 * A query with its own step function, which is given the previous answer.
 * @template T
 * @param {string} key
 * @param {Options} options
 * @param {Step<T>} step
 * @returns {Query<T>}
 */
export function follow(key, options, step) {
  const { family } = options;
  let entry = open.get(key);
  if (!entry) {
    const query = /** @type {Query<unknown>} */ (new Query(step, options));
    query.data = [...open.values()].find((other) => family && other.family === family)?.query.data;
    query.placeholder = query.data !== undefined;
    entry = { query, family, used: true };
    open.set(key, entry);
    query.refresh();
  }
  entry.used = true;
  return /** @type {Query<T>} */ (entry.query);
}

/**
 * @template {Route} R
 * @param {R} route
 * @param {Fields<R>} fields
 * @param {Options} options
 * @returns {Query<Reply<R>>}
 */
export function live(route, fields, options) {
  return follow(route + JSON.stringify(fields), options, (_, signal) => call(route, fields, { signal }));
}

/** Draws, and then drops the queries that nothing asked for. @template T @param {() => T} draw */
export function withQueries(draw) {
  for (const entry of open.values()) entry.used = false;
  const content = draw();
  for (const [key, { query, used }] of open) {
    if (used) continue;
    query.stop();
    open.delete(key);
  }
  return content;
}

export function refreshAll() {
  for (const { query } of open.values()) query.refresh();
}

/** Drops all data, so that the next token sees nothing that the last one read. */
export function forgetAll() {
  withQueries(redraw);
}

/** The failure of any open query that has this code. @param {string} code */
export function anyFailure(code) {
  return [...open.values()].find(({ query }) => query.failure?.code === code)?.query.failure;
}

document.addEventListener("visibilitychange", refreshAll);
addEventListener("online", refreshAll);
