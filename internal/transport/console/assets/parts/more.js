// A long list shows its first items, says so, and has a button for more. How many it shows
// is a parameter of the address.

/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { numberParam, replaceParams } from "../core/route.js";

/**
 * @typedef {object} Length
 * @property {string} name of the parameter
 * @property {number} first how many items are shown at first
 * @property {number} [most] how many the node gives at most, for a list that is fetched in part
 * @property {Content} [beyond] where to find those after most
 */

const growth = 5;

/** @param {Length} length */
const shownOf = ({ name, first, most }) => numberParam(name, first, first, most);

/** How many items to ask the node for. The extra one tells whether there are more. @param {Length} length */
export const toFetch = (length) => Math.min(shownOf(length) + 1, length.most ?? Infinity);

/**
 * @template Item
 * @param {Length} length
 * @param {readonly Item[]} items
 * @param {(shown: Item[]) => Content} draw
 */
export function firstOf(length, items, draw) {
  const { name, first, most, beyond } = length;
  const shown = items.slice(0, shownOf(length));
  const hasMore = items.length > shown.length;
  if (!hasMore && shown.length <= first) return h("div.list", draw(shown));

  let words = `All ${number(shown.length)}. `;
  if (hasMore || shown.length === most) {
    words = `The first ${number(shown.length)}${most ? "" : ` of ${number(items.length)}`}. `;
  }
  const click = () => replaceParams({ [name]: hasMore ? Math.min(growth * shown.length, most ?? Infinity) : "" });
  return h(
    "div.list",
    draw(shown),
    h(
      "div.footnote.more",
      h("p.faint", words, shown.length === most && beyond),
      h("button.button.small", { type: "button", on: { click } }, hasMore ? "Show more" : "Show fewer"),
    ),
  );
}

/** Says that the node keeps no more of a list than it has given. @param {readonly unknown[]} items @param {number} kept */
export function onlyLatest(items, kept) {
  return items.length >= kept && h("p.footnote.faint", `Only the latest ${number(kept)} are kept.`);
}
