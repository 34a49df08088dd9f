// The types Route, Fields, Reply and Api come from api/openapi.yaml: see browser/api.d.ts.

import { token } from "./session.js";

const timeoutMs = 10_000;

export class Failure extends Error {
  /**
   * @param {string} code one of the API's, or "unreachable" if the node gave no answer
   * @param {string} message
   * @param {Api<"Conflict">[]} [conflicts]
   */
  constructor(code, message, conflicts = []) {
    super(message);
    this.code = code;
    this.conflicts = conflicts;
  }

  static unreachable() {
    return new Failure("unreachable", "The node does not answer.");
  }

  /** @param {unknown} thrown */
  static from(thrown) {
    return thrown instanceof Failure ? thrown : new Failure("failed", String(thrown));
  }
}

/**
 * @template {Route} R
 * @param {R} route
 * @param {Fields<R>} fields
 * @param {{signal?: AbortSignal, bearer?: string}} [options]
 * @returns {Promise<Reply<R>>}
 */
export async function call(route, fields, { signal, bearer = token.get() } = {}) {
  const timeout = AbortSignal.timeout(timeoutMs);
  // The address is relative, so that a proxy may put the node under a path. With
  // always_200, any other status comes from something in between.
  const reply = await fetch(`.${route}?always_200=1`, {
    method: "POST",
    body: JSON.stringify(fields),
    headers: { "Content-Type": "application/json", ...(bearer && { Authorization: `Bearer ${bearer}` }) },
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  })
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  if (reply?.ok) return reply;
  if (reply?.error?.code) throw new Failure(reply.error.code, reply.error.message, reply.error.conflicts);
  throw Failure.unreachable();
}
