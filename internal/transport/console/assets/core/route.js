// Everything that selects a view is in the URL's fragment, so every view can be shared as a
// link, and no name reaches a server's log.

import { redraw } from "./redraw.js";

/** @typedef {Record<string, string | number | undefined>} Params */

export function here() {
  const [, place = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { place: place || "cluster", params: new URLSearchParams(query) };
}

/** @param {string} name */
export function param(name) {
  return here().params.get(name) ?? "";
}

/** A whole number from the address, or the fallback if it holds none within bounds. @param {string} name @param {number} fallback */
export function numberParam(name, fallback, least = 0, most = 2 ** 31 - 1) {
  const number = /^-?\d+$/.test(param(name)) ? Number(param(name)) : Number.NaN;
  return number >= least && number <= most ? number : fallback;
}

/** @param {string} place @param {Params} [params] */
export function link(place, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#/${place}${query && `?${query}`}`;
}

/** A link to this view with some parameters changed. @param {Params} changes */
export function linkWith(changes) {
  const { place, params } = here();
  return link(place, { ...Object.fromEntries(params), ...changes });
}

/** Changes parameters without a step in the browser's history. @param {Params} changes */
export function replaceParams(changes) {
  history.replaceState(null, "", linkWith(changes));
  redraw();
}
