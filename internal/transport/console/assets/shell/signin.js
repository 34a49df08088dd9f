import { call, Failure } from "../core/api.js";
import { h } from "../core/dom.js";
import { forgetAll } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { endSession, token } from "../core/session.js";
import { notice, sentence } from "../parts/panel.js";

const form = { open: false, busy: false, problem: "" };

export const wantsToken = () => form.open;

/** @param {string} reason why the token was refused, or "" if the user signed out */
export function signOut(reason) {
  endSession();
  Object.assign(form, { open: true, problem: reason });
  forgetAll();
}

// The browser may keep a page that is left, and show it again as it was.
addEventListener("pagehide", ({ persisted }) => {
  if (persisted && token.get()) signOut("");
});

/** @param {SubmitEvent} event */
async function submit(event) {
  event.preventDefault();
  if (form.busy) return;
  const bearer = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim();
  Object.assign(form, { busy: true, problem: "" });
  redraw();
  try {
    // A header cannot carry other characters, and fetch would not say so.
    if (!/^[!-~]+$/.test(bearer)) throw new Failure("unauthenticated", "that is not a token: they start with swt_");
    await call("/v1/tokens/whoami", {}, { bearer });
    token.set(bearer);
    form.open = false;
  } catch (thrown) {
    form.problem = sentence(Failure.from(thrown).message);
  }
  form.busy = false;
  redraw();
}

export function signInForm() {
  const field = { type: "password", name: "token", placeholder: "swt_…", autocomplete: "current-password" };
  return h(
    "form.signin",
    { on: { submit } },
    h("h1", { tabindex: -1 }, "Sign in"),
    h("p.lead", "This cluster asks for a token. It stays in this tab, until you leave the console or sign out."),
    !isSecureContext && notice("warning", "This connection is not encrypted.", "Others on the way can read the token."),
    h("label", "Token", h("input", { ...field, required: true, autofocus: true })),
    form.problem && notice("bad", form.problem),
    h("button.button.primary", { type: "submit", "aria-disabled": form.busy && "true" }, "Sign in"),
    h("p.faint", "An admin can make one with", h("code", "shardwarden token create NAME --role read")),
  );
}
