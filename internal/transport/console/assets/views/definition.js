/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { duration, number } from "../core/format.js";
import { live } from "../core/live.js";
import { link, numberParam } from "../core/route.js";
import { moduleLink, mono, verbatim } from "../parts/bits.js";
import { empty, heading, notice, panel, show } from "../parts/panel.js";
import { table } from "../parts/table.js";
import { directionOf, staleNotice } from "./catalogue.js";
import { historyPanel } from "./changes.js";
import { showHistory, verdictChart } from "./verdicts.js";

/** @type {Record<string, string>} */
const scopes = { identity: "whatever the target", shard_target: "at each target of each shard" };

export function definitionView() {
  const id = numberParam("id", 0, -(2 ** 31));
  const reading = live("/v1/rpcs/get", { id }, { everyMs: 5000 });
  const rpc = reading.data?.rpc;
  return [
    heading(rpc ? verbatim(rpc.name) : `Id ${id}`, {
      parent: [h("a", { href: link("registry") }, "Registry"), rpc && [" / ", moduleLink(rpc.module)]],
      lead: rpc && ["Id ", mono(id), ` · ${directionOf(rpc.direction)}`],
    }),
    show(reading, (reply) => [staleNotice(reply), reply.rpc ? details(reply.rpc) : unregistered(id)]),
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

/** @param {Api<"Definition">} rpc */
function ruleTable(rpc) {
  const interval = `${duration(rpc.min_interval_ms)} for each player, ${scopes[rpc.rate_scope] ?? "at each target"}`;
  /** @type {[keyof Api<"Definition">, Content][]} */
  const rules = [
    ["direction", `Goes ${directionOf(rpc.direction)}`],
    ["target_type", ["The target is of kind ", h("b", verbatim(rpc.target_type))]],
    ["require_authenticated_sender", "The sender is a connected player"],
    ["require_alive_sender", "The sender is alive"],
    ["require_target_ownership", "The sender owns the target"],
    ["max_distance", `The target is no further away than ${number(rpc.max_distance)}`],
    ["min_interval_ms", `One call in ${interval}`],
    ["burst", `Up to ${number(rpc.burst)} calls may come at once`],
    ["tolerance_ms", `A call may come ${duration(rpc.tolerance_ms)} early, which lengthens the next interval`],
    ["authority", "The cluster decides the interval, never the shard that holds the player"],
    ["survives_disconnect", "Leaving does not reset the interval"],
    ["relay", "An accepted call may be passed on to other players"],
  ];
  return table(
    rules.filter(([field]) => rpc[field]),
    ([field]) => field,
    [
      {
        title: "Rule",
        cell: ([field, words]) => h("div", words, h("small", mono(verbatim(`${field}: ${rpc[field]}`)))),
      },
    ],
  );
}
