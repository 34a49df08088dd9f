/** @import { Tone } from "../parts/elements.js" */

import { h } from "../core/dom.js";
import { ago, count, number, sum } from "../core/format.js";
import { live } from "../core/live.js";
import { numberParam, param } from "../core/route.js";
import { meter, mono, quiet, stat, state, stats, verbatim } from "../parts/elements.js";
import { empty, heading, panel, show } from "../parts/panel.js";
import { filterField } from "../parts/search.js";
import { pager, pageSize, table } from "../parts/table.js";
import { activityTable } from "./activity.js";
import { showHistory } from "./verdicts.js";

/** @type {Record<string, [Tone, string]>} */
const states = {
  alive: ["good", "Alive"],
  overdue: ["warning", "Overdue"],
  timed_out: ["bad", "Timed out"],
  no_heartbeat: ["quiet", "Sends no heartbeat"],
};
const maxEvents = 10;

export function shardsView() {
  const list = live("/v1/shards/list", {}, { everyMs: 3000 });
  const shard = list.data?.shards.find(({ shard }) => shard === param("q"))?.shard;
  const kinds = "connect,move,missed_handover,disconnect,mission_finish,abuse";
  const tail = live("/v1/activity/tail", { backlog: 2 * maxEvents, kinds, shard }, { everyMs: 3000 });
  return [
    heading("Shards", {
      lead: "The game servers that use this cluster",
      tools: filterField("Filter by name or mission"),
    }),
    show(list, (data) => [totals(data.shards), panel("Shards", {}, shardTable(data))]),
    panel("Latest events", { note: shard && ["On ", verbatim(shard)] }, showHistory(tail, events)),
  ];
}

/** @param {Api<"TailResponse">} tail */
function events({ entries }) {
  // Hide the disconnect of a hand-off: the move that follows it has the same information.
  const latest = entries
    .filter(({ transfer }) => !transfer)
    .slice(-maxEvents)
    .reverse();
  if (latest.length === 0)
    return empty(
      "clock",
      "No events lately",
      "Connects, moves, missed hand-overs, disconnects and abuse show up here.",
    );
  return activityTable(latest, { withPlayers: true });
}

/** @param {Api<"ShardInfo">[]} shards */
function totals(shards) {
  /** @param {string} wanted */
  const inState = (wanted) => number(shards.filter((shard) => shard.state === wanted).length);
  return stats(
    stat("Players", number(sum(shards, ({ players }) => players)), `On ${count(shards.length, "shard")}`),
    stat("Alive", inState("alive"), "Their heartbeats arrive"),
    stat("Overdue", inState("overdue"), "Silent, but not timed out yet"),
    stat("Timed out", inState("timed_out"), "In the last hour"),
  );
}

/** @param {Api<"ListShardsResponse">} list */
function shardTable({ shards, truncated }) {
  if (shards.length === 0) {
    return empty(
      "shards",
      "No shard has called yet",
      "A shard shows up once it sends a heartbeat or connects a player.",
    );
  }
  const words = param("q").trim().toLowerCase();
  const found = shards.filter(({ shard, mission }) => `${shard}\n${mission}`.toLowerCase().includes(words));
  if (found.length === 0) return empty("search", "No shard matches");
  const skip = numberParam("skip", 0);
  const most = Math.max(...shards.map(({ players }) => players));
  return [
    table(found.slice(skip, skip + pageSize), ({ shard }) => shard, [
      { title: "Shard", kind: "main", cell: ({ shard }) => h("b", verbatim(shard)) },
      { title: "State", cell: (shard) => state(...(states[shard.state] ?? ["quiet", shard.state])) },
      {
        title: "Players",
        kind: "bar",
        cell: ({ players }) => h("span.gauge", meter("accent", players, most), number(players)),
      },
      { title: "Mission", cell: ({ mission }) => (mission ? mono(verbatim(mission)) : quiet("None")) },
      {
        title: "Last heartbeat",
        kind: "tight",
        cell: (shard) => (shard.state === "no_heartbeat" ? quiet("Never") : ago(shard.silent_ms)),
      },
    ]),
    pager(skip, found.length),
    truncated && h("p.footnote", `The node lists only the first ${number(shards.length)} shards.`),
  ];
}
