/** @import { Content } from "../core/dom.js" */
/** @import { Failure } from "../core/api.js" */
/** @import { Query } from "../core/live.js" */
/** @import { Icon } from "./icons.js" */

import { h } from "../core/dom.js";
import { clock } from "../core/format.js";
import { icon } from "./icons.js";

/**
 * @param {Content} title
 * @param {{lead?: Content, tools?: Content, parent?: Content}} [more]
 */
export function heading(title, { lead, tools, parent } = {}) {
  return h(
    "header.heading",
    h("div", parent && h("p.parent", parent), h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead)),
    tools && h("div.tools", tools),
  );
}

/** @param {string} title @param {{note?: Content, tools?: Content}} more @param {...Content} content */
export function panel(title, { note, tools }, ...content) {
  return h(
    "section.panel",
    { key: title, "aria-label": title },
    h("header", h("h2", title), note && h("p.note", note), tools && h("div.tools", tools)),
    ...content,
  );
}

/** @param {Icon} picture @param {string} title @param {...Content} advice */
export function empty(picture, title, ...advice) {
  return h("div.empty", icon(picture), h("strong", title), advice.length > 0 && h("p", ...advice));
}

/** @param {"good" | "warning" | "bad"} tone @param {Content} title @param {...Content} detail */
export function notice(tone, title, ...detail) {
  return h("div.notice", { class: tone, role: "status" }, icon(tone), h("p", h("strong", title), " ", ...detail));
}

/**
 * Draws a query in whichever state it is: loading, failed, fresh, or kept from
 * before a failure.
 * @template T
 * @param {Query<T>} query
 * @param {(data: T) => Content} draw
 */
export function show({ data, failure, at, placeholder }, draw) {
  if (data === undefined) return failure ? failed(failure) : skeleton();
  // The banner already says that the node is gone.
  const mark = failure && failure.code !== "unreachable";
  return h(
    "div.query",
    { class: failure ? "outdated" : "", "aria-busy": placeholder && "true" },
    mark && notice("warning", `Last updated at ${clock(at)}.`, sentence(failure.message)),
    draw(data),
  );
}

function skeleton() {
  return h("div.skeleton", { role: "status", "aria-label": "Loading", "aria-busy": "true" }, h("i"), h("i"), h("i"));
}

/** @param {Failure} failure */
export function failed({ code, message }) {
  switch (code) {
    case "permission_denied":
      return empty(
        "lock",
        "This token may not see that",
        `${sentence(message)} For a token that sees every view, run `,
        h("code", "shardwarden token create NAME --role read"),
      );
    case "unreachable":
      return empty("offline", "Waiting for the node", "This fills in as soon as it answers.");
    case "unavailable":
      return empty("clock", "Not available just now", `${sentence(message)} The console keeps trying.`);
    default:
      return empty("warning", "The node refused the request", sentence(message));
  }
}

/** The API's messages are phrases. @param {string} message */
export function sentence(message) {
  return message.charAt(0).toUpperCase() + message.slice(1) + (message.endsWith(".") ? "" : ".");
}
