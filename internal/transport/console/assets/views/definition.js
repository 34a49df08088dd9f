import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { link, numberParam } from "../core/route.js";
import { moduleLink, mono, verbatim } from "../parts/elements.js";
import { empty, heading, notice, panel, show } from "../parts/panel.js";
import { directionOf, ruleTable } from "../parts/rules.js";
import { staleNotice } from "./catalogue.js";
import { historyPanel } from "./changes.js";
import { showHistory, verdictChart } from "./verdicts.js";

export function definitionView() {
  const id = numberParam("id", 0, -(2 ** 31));
  const query = live("/v1/rpcs/get", { id }, { everyMs: 5000 });
  const rpc = query.data?.rpc;
  return [
    heading(rpc ? verbatim(rpc.name) : `Id ${id}`, {
      parent: [h("a", { href: link("registry") }, "Registry"), rpc && [" / ", moduleLink(rpc.module)]],
      lead: rpc && ["Id ", mono(id), ` · ${directionOf(rpc.direction)}`],
    }),
    show(query, (reply) => [staleNotice(reply), reply.rpc ? details(reply.rpc) : unregistered(id)]),
  ];
}

/** @param {number} id */
function unregistered(id) {
  const owner = h("a", { href: link("registry", { q: id }) }, "See whether a module owns it");
  return h("div.panel", empty("search", "This id has no definition", "Its calls are refused as unregistered. ", owner));
}

/** @param {Api<"Definition">} rpc */
function details(rpc) {
  const traffic = live("/v1/verdicts/traffic", { rpc: String(rpc.id) }, { everyMs: 2000 });
  const more = h("a.button.small", { href: link("traffic", { rpc: rpc.id }) }, "More");
  return [
    rpc.retired && notice("bad", "Retired.", "The id stays taken, and its calls are refused."),
    rpc.shadow && notice("warning", "In shadow.", "The rules are judged and counted, but refuse nothing."),
    h(
      "div.columns",
      panel("Rules", { note: "In the order in which they are judged" }, ruleTable(rpc)),
      panel("Calls", { note: "The last five minutes", tools: more }, showHistory(traffic, verdictChart)),
    ),
    historyPanel({ module: rpc.module, id: rpc.id }),
  ];
}
