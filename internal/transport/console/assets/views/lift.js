/** @import { Content } from "../core/dom.js" */

import { call, Failure } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { refreshAll } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { perSession } from "../core/session.js";
import { verbatim } from "../parts/elements.js";
import { notice, sentence } from "../parts/panel.js";

/** @typedef {Fields<"/v1/players/clear"> & {identity: string}} Request */

/** The request whose button has been pressed once. */
let armed = "";

/** The latest lift. Its result stays until it is dismissed, or the view changes. */
const latest = perSession({
  request: /** @type {Request | undefined} */ (undefined),
  result: /** @type {Content} */ (""),
});

/** @param {string} request */
function arm(request) {
  armed = request;
  redraw();
}

addEventListener("hashchange", () => {
  arm("");
  report("");
});

/** @param {Content} result */
function report(result) {
  latest.result = result;
  redraw();
}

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
  latest.request = request;
  report(notice("warning", "Lifting…"));
  const result = await call("/v1/players/clear", request).then(lifted, failed);
  if (latest.request === request) report(result);
  refreshAll();
}

/** @param {Api<"ClearPlayerResponse">} reply */
function lifted({ intervals, marks, holder, audited }) {
  const parts = [intervals > 0 && count(intervals, "interval"), marks > 0 && count(marks, "mark")].filter(Boolean);
  if (parts.length === 0 && !holder) return notice("warning", "Nothing was lifted.", "It was already gone.");
  return notice(
    audited ? "good" : "warning",
    parts.length > 0 ? `Lifted ${parts.join(" and ")}.` : "The store had nothing to lift.",
    holder && [verbatim(holder), " was told to lift its own. "],
    audited ? "The audit trail has it." : "The audit trail could not be written, so see the node's log.",
  );
}

/** @param {unknown} thrown */
function failed(thrown) {
  const { code, message } = Failure.from(thrown);
  const uncertain = code === "unreachable" || code === "unavailable";
  return notice(
    "bad",
    uncertain ? "The lift may not have happened. Repeat it." : "Nothing was lifted.",
    sentence(message),
  );
}

/** It stays in sight, wherever the button was. A screen reader announces only a region that was there before. */
export function liftResult() {
  const dismiss = h("button.button.small", { type: "button", on: { click: () => report("") } }, "Dismiss");
  return h("div.toast", { "aria-live": "polite" }, latest.result, latest.result && dismiss);
}
