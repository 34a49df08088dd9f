import { call, Failure } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { refreshAll } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { notice, sentence } from "../parts/panel.js";

/** @typedef {Fields<"/v1/players/clear"> & {identity: string}} Request */

const noticeMs = 10_000;

/** The request whose button has been pressed once. */
let armed = "";
let outcome = { identity: "", at: 0, ok: true, text: "" };

/** @param {string} request */
function arm(request) {
  armed = request;
  redraw();
}

addEventListener("hashchange", () => arm(""));

/** A button that clears some of a player's state at its second press. @param {string} words @param {Request} request */
export function liftButton(words, request) {
  const key = JSON.stringify(request);
  /** @param {MouseEvent} event */
  const click = ({ detail: clicks }) => {
    if (clicks > 1) return; // a double click confirms nothing
    if (armed === key) lift(request);
    arm(armed === key ? "" : key);
  };
  const on = { click, keydown: ignoreRepeat, blur: () => arm("") };
  const props = { type: "button", class: armed === key ? "danger" : "", on };
  return h("button.button.small", props, armed === key ? "Confirm" : words);
}

/** Enter, if held down, would press a button again. @param {KeyboardEvent} event */
function ignoreRepeat(event) {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

/** @param {Request} request */
async function lift(request) {
  const result = await call("/v1/players/clear", request).then(
    (reply) => ({ ok: true, text: lifted(reply) }),
    (thrown) => ({ ok: false, text: sentence(Failure.from(thrown).message) }),
  );
  outcome = { identity: request.identity, at: Date.now(), ...result };
  redraw(); // if the node hangs, the notice would expire before a refresh redraws
  refreshAll();
}

/** @param {Api<"ClearPlayerResponse">} reply */
function lifted({ intervals, marks, holder }) {
  const counts = `Lifted ${count(intervals, "interval")} and ${count(marks, "mark")}`;
  return holder ? `${counts} in the store. The holder was told to lift its own too.` : `${counts}.`;
}

/** @param {string} identity */
export function liftNotice(identity) {
  if (outcome.identity !== identity || Date.now() - outcome.at > noticeMs) return undefined;
  return outcome.ok ? notice("good", outcome.text, "The audit trail has it.") : notice("bad", outcome.text);
}
