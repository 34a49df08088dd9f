/** @import { Module } from "./idspace.js" */

import { h } from "../core/dom.js";
import { count, number, percent, span } from "../core/format.js";
import { link, param } from "../core/route.js";
import { mono, quiet, stat, stats, verbatim } from "../parts/elements.js";
import { firstOf } from "../parts/more.js";
import { empty, heading, panel, show } from "../parts/panel.js";
import { filterField } from "../parts/search.js";
import { catalogue, definitions, definitionTable, staleNotice } from "./catalogue.js";
import { historyPanel } from "./changes.js";
import { sizeOf } from "./idspace.js";

/** More reserved ids than this get a panel. */
const fewReserved = 4;
const reservedLength = { name: "reserved", first: 100 };

export function moduleView() {
  const name = param("name");
  return [
    heading(verbatim(name || "Module"), {
      parent: [h("a", { href: link("registry") }, "Registry"), " / Module"],
      tools: filterField("Name or id in this module"),
    }),
    show(catalogue(), (all) => {
      const module = all.modules.find((candidate) => candidate.name === name);
      if (!module) return h("div.panel", empty("search", "No such module", "Names are case-sensitive."));
      return [
        staleNotice(all),
        figures(module),
        definitionPanel(name),
        reservedPanel(module),
        historyPanel({ module: name }),
      ];
    }),
  ];
}

/** @param {Module} module */
function figures({ range, version, rpc_count, retired_count, reserved_ids }) {
  const reserved = reserved_ids.length > fewReserved ? "Listed below" : reserved_ids.join(", ");
  return stats(
    stat("Range", range ? mono(span(range)) : quiet("None"), range && count(sizeOf(range), "id")),
    stat(
      "Definitions",
      number(rpc_count),
      retired_count ? `${number(retired_count)} retired` : range && `${percent(rpc_count, sizeOf(range))} of the range`,
    ),
    stat("Version", version || quiet("None"), version ? "Only a higher one changes it" : "Manifests add to it"),
    stat("Reserved ids", number(reserved_ids.length), reserved),
  );
}

/** @param {Module} module */
function reservedPanel({ reserved_ids }) {
  if (reserved_ids.length <= fewReserved) return undefined;
  return panel(
    "Reserved ids",
    {},
    firstOf(reservedLength, reserved_ids, (ids) => h("p.reserved-ids.mono", ids.join(", "))),
  );
}

/** @param {string} module */
function definitionPanel(module) {
  const query = param("q").trim();
  const nothing = query
    ? empty("search", "No definition matches")
    : empty("registry", "This module defines nothing yet");
  return panel(
    "Definitions",
    {},
    show(definitions({ module, query }), (page) =>
      page.total ? definitionTable(page, { withModules: false }) : nothing,
    ),
  );
}
