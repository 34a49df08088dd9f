import { token } from "../core/api.js";
import { h } from "../core/dom.js";
import { anyFailure, live } from "../core/live.js";
import { failed, notice, sentence } from "../parts/panel.js";
import { brand, frame } from "./frame.js";
import { signInForm, signOut, wantsToken } from "./signin.js";

/** Shows the console to a caller whom the node knows, and the way in to others. */
export function gate() {
  const refusal = anyFailure("unauthenticated");
  if (refusal) signOut(token.get() && sentence(refusal.message));
  if (wantsToken()) return porch(signInForm());

  const { data, failure } = live("/v1/tokens/whoami", {}, { everyMs: 30_000 });
  if (data) return frame(data);
  if (failure?.code === "permission_denied") return porch(notice("bad", sentence(failure.message)));
  return failure ? porch(failed(failure)) : h("main.porch", { "aria-busy": "true" }, brand());
}

/** @param {import("../core/dom.js").Content} content */
function porch(content) {
  return h("main.porch", brand(), h("div.panel", content));
}
