/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { link, linkWith } from "../core/route.js";

/** @typedef {"good" | "warning" | "bad" | "shadow" | "accent" | "quiet"} Tone */

/**
 * Text that players or mods chose. Its writing direction is isolated, and if it is long it
 * may break anywhere, so that it does not push a table's other columns out of sight.
 * @param {string} text
 */
export const verbatim = (text) => h("bdi", { class: text.length > 32 ? "long" : "" }, text);

/** @param {Tone} tone @param {...Content} content */
export const badge = (tone, ...content) => h("span.badge", { class: tone }, ...content);

/** @param {Tone} tone @param {Content} text */
export const state = (tone, text) => h("span.state", { class: tone }, text);

/** @param {...Content} content */
export const quiet = (...content) => h("span.faint", ...content);

/** @param {Content} text */
export const mono = (text) => h("span.mono", text);

/** @param {string} label @param {Content} value @param {Content} [detail] */
export function stat(label, value, detail) {
  return h("div.stat", { key: label }, h("dt", label), h("dd.figure", value), h("dd.detail", detail));
}

/** @param {...Content} content made by stat */
export const stats = (...content) => h("dl.stats", ...content);

/** Rows without a value are left out. @param {[string, Content][]} rows */
export function facts(rows) {
  const given = rows.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))),
  );
}

/** @param {Tone} tone @param {number} part @param {number} whole */
export function meter(tone, part, whole) {
  const share = part > 0 ? Math.min(1, Math.max(0.015, part / whole)) : 0;
  return h("span.meter", { class: tone, vars: { share }, "aria-hidden": "true" });
}

/**
 * Links that set one parameter of the address.
 * @param {string} label @param {string} name @param {string | number} current
 * @param {[string | number, string][]} choices values and their words
 */
export function switcher(label, name, current, choices) {
  return h(
    "nav.switcher",
    { "aria-label": label },
    choices.map(([value, words]) =>
      h("a", { href: linkWith({ [name]: value }), "aria-current": value === current && "true" }, words),
    ),
  );
}

/** @param {string} name */
export const moduleLink = (name) => h("a", { href: link("registry/module", { name }) }, verbatim(name));

/** @param {number} id @param {string} name empty for an id without a definition */
export const rpcLink = (id, name) => h("a", { href: link("registry/rpc", { id }) }, verbatim(name || `id ${id}`));

/** @param {string} id */
export const playerLink = (id, name = id) => h("a", { href: link("player", { id }) }, verbatim(name));

/** @param {string} name */
export const shardLink = (name) => h("a", { href: link("shards", { q: name }) }, verbatim(name));
