/** @import { Allocation, Tile } from "./idspace.js" */

import { h } from "../core/dom.js";
import { count, number, span } from "../core/format.js";
import { link, linkWith, numberParam } from "../core/route.js";
import { meter, verbatim } from "../parts/elements.js";
import { panel } from "../parts/panel.js";
import { allIds, sizeOf, tilesOf } from "./idspace.js";

const hues = [175, 205, 240, 275, 320, 20, 60, 135];

/** A module's range and its reserved ids have one colour. @param {string} name */
function hueOf(name) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65_521, 0);
  return hues[hash % hues.length] ?? 0;
}

/** @param {Allocation[]} allocations */
export function idMap(allocations) {
  const min = numberParam("from", allIds.min, allIds.min);
  const shown = { min, max: numberParam("to", allIds.max, min) };
  const zoomed = sizeOf(shown) < sizeOf(allIds);
  const tiles = tilesOf(allocations, shown);
  return panel(
    "Id space",
    {
      note: `${span(shown)}, in order and not to scale`,
      tools: zoomed && h("a.button.small", { href: linkWith({ from: "", to: "" }) }, "Show all ids"),
    },
    h("ol.map", tiles.map(item)),
  );
}

/** @param {Tile} tile */
function item(tile) {
  const vars = { digits: Math.log10(sizeOf(tile)).toFixed(2), hue: "module" in tile ? hueOf(tile.module.name) : 240 };
  return h("li", { key: `${tile.kind} ${tile.min}`, class: tile.kind, vars }, tileContent(tile));
}

/** @param {Tile} tile */
function tileContent(tile) {
  const ids = h("span.ids", span(tile));
  const size = sizeOf(tile);
  switch (tile.kind) {
    case "gap":
      return h("div.tile", h("span", `${number(size)} free`), h("span.ids", `from ${tile.min}`));
    case "group":
      return h(
        "a.tile",
        { href: linkWith({ from: tile.min, to: tile.max }) },
        h("b", count(tile.modules, "module")),
        ids,
        h("span.use", meter("accent", size - tile.free, size), `${number(tile.free)} free`),
      );
    default: {
      const { name, rpc_count: rpcs } = tile.module;
      const use =
        tile.kind === "range" ? [meter("accent", rpcs, size), `${number(rpcs)} of ${number(size)}`] : "Reserved";
      return h(
        "a.tile",
        { href: link("registry/module", { name }), title: name },
        h("b", verbatim(name)),
        ids,
        h("span.use", use),
      );
    }
  }
}
