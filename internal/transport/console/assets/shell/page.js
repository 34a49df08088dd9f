import { h } from "../core/dom.js";
import { anyFailure, live } from "../core/live.js";
import { token } from "../core/session.js";
import { failed, notice, sentence } from "../parts/panel.js";
import { brand, frame } from "./frame.js";
import { signInForm, signOut, wantsToken } from "./signin.js";

/** Shows the console to an authenticated caller, and the sign-in form to others. */
export function page() {
  const refusal = anyFailure("unauthenticated");
  if (refusal) signOut(token.get() && sentence(refusal.message));
  if (wantsToken()) return standalone(signInForm());

  const { data, failure } = live("/v1/tokens/whoami", {}, { everyMs: 30_000 });
  if (data) return frame(data);
  if (failure?.code === "permission_denied") return standalone(notice("bad", sentence(failure.message)));
  return failure ? standalone(failed(failure)) : h("main.standalone", { "aria-busy": "true" }, brand());
}

/** @param {import("../core/dom.js").Content} content */
function standalone(content) {
  return h("main.standalone", brand(), h("div.panel", content));
}
