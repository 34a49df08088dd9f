/** @import { Tone } from "../parts/elements.js" */

import { h } from "../core/dom.js";
import { ago, date, duration, number } from "../core/format.js";
import { badge, facts, mono, quiet, shardLink, state, verbatim } from "../parts/elements.js";
import { empty, notice, panel } from "../parts/panel.js";
import { reasonTag } from "../parts/reasons.js";
import { table } from "../parts/table.js";
import { activityTable } from "./activity.js";
import { liftButton, liftNotice } from "./lift.js";
import { nameList, rpcOf } from "./verdicts.js";

/**
 * @typedef {Api<"PlayerInfo">} Player
 * @typedef {{now: number, retentionMs: number, mayLift: boolean}} Context now is by the store's clock
 */

/** @type {Record<string, [Tone, string]>} */
const states = {
  connected: ["good", "Connected"],
  in_transit: ["accent", "In transit"],
  held: ["quiet", "Held, never connected"],
  offline: ["quiet", "Offline"],
};
const maxIntervals = 50;

/** All that is known of one player. @param {Player} player @param {Context} context */
export function playerDetails(player, context) {
  const { identity, abuse_at, moves } = player;
  const { now, mayLift } = context;
  // A holder may have intervals that the list lacks.
  const mayHaveSeveral = player.local || player.intervals.length > 1;
  const liftAll = mayLift && mayHaveSeveral && liftButton("Lift all", { identity, all_intervals: true });
  return [
    card(player, now),
    abuse_at && notice("bad", `Reported for abuse on ${date(abuse_at)}.`, "Whether to kick is the game's choice."),
    liftNotice(identity),
    panel("Refusals", { note: "From every node and shard, the latest first" }, refusals(player, context)),
    h(
      "div.columns",
      h(
        "div.stack",
        panel("Open intervals", { tools: liftAll }, intervals(player, mayLift), player.local && localNote()),
        panel("Marks", { note: "One-time data that was sent" }, marks(player, mayLift)),
      ),
      panel(
        "Moves",
        {},
        moves.length ? activityTable(moves, { withPlayers: false }) : empty("shards", "No recent moves"),
      ),
    ),
  ];
}

/** @param {Player} player @param {number} now */
function card({ identity, aliases, holder, connection, mission, since, ...player }, now) {
  return h(
    "section.panel.subject",
    h(
      "header",
      h("div", h("h2", verbatim(identity)), h("p.lead", aliases.length ? nameList(aliases) : "No aliases")),
      state(...(states[player.state] ?? ["quiet", player.state])),
    ),
    holder &&
      facts([
        [player.state === "in_transit" ? "Left" : "Holder", shardLink(holder)],
        ["Since", since && h("time", { datetime: since, title: date(since) }, ago(now - Date.parse(since)))],
        ["Connection", connection && mono(verbatim(connection))],
        ["Mission", mission && mono(verbatim(mission))],
      ]),
  );
}

/** @param {Player} player @param {Context} context */
function refusals(player, { now, retentionMs }) {
  if (retentionMs === 0) return empty("clock", "This node keeps no history");
  if (player.refusals.length === 0) return empty("good", `Not refused in the last ${duration(retentionMs)}`);
  return table(player.refusals, ({ shard, rpc_id, reason, shadow }) => `${rpc_id} ${reason} ${shadow} ${shard}`, [
    { title: "RPC", kind: "main", cell: rpcOf },
    {
      title: "Reason",
      kind: "wide",
      cell: ({ rpc, reason, shadow, message }) =>
        h(
          "div",
          reasonTag(reason),
          shadow && [" ", badge("shadow", "shadow")],
          h("small", verbatim(message.startsWith(`${rpc}: `) ? message.slice(rpc.length + 2) : message)),
        ),
    },
    { title: "Shard", cell: ({ shard }) => shardLink(shard) },
    { title: "Count", kind: "number", cell: ({ count }) => h("b", number(count)) },
    {
      title: "Last",
      kind: "tight",
      cell: ({ count, first_at, last_at }) =>
        h("div", ago(now - Date.parse(last_at)), count > 1 && h("small", `first ${ago(now - Date.parse(first_at))}`)),
    },
  ]);
}

const localNote = () =>
  h("p.footnote", quiet("The holder decides this player's intervals. Those of two seconds or less are not listed."));

/** What distinguishes an interval from others of its RPC. @param {Api<"OpenInterval">} open */
const scopeOf = ({ method, target_id, shard }) => [method, target_id, shard].filter(Boolean);

/** @param {Player} player @param {boolean} mayLift */
function intervals({ identity, intervals, local }, mayLift) {
  if (intervals.length === 0)
    return empty("clock", local ? "No long rate limit is running" : "No rate limit is running");
  return [
    table(intervals.slice(0, maxIntervals), (open) => [open.rpc_id, ...scopeOf(open)].join(" "), [
      {
        title: "RPC",
        kind: "main",
        cell: (open) => [rpcOf(open), h("small", nameList(scopeOf(open)))],
      },
      {
        title: "Time left",
        kind: "number",
        cell: (open) =>
          h("div", duration(open.left_ms), open.survives_disconnect && h("small", "survives a disconnect")),
      },
      mayLift && {
        title: "Action",
        kind: "action",
        cell: ({ rpc_id, target_id }) => liftButton("Lift", { identity, rpc: String(rpc_id), target_id }),
      },
    ]),
    intervals.length > maxIntervals &&
      h("p.footnote", quiet(`And ${number(intervals.length - maxIntervals)} that close sooner.`)),
  ];
}

/** @param {Player} player @param {boolean} mayLift */
function marks({ identity, marks }, mayLift) {
  if (marks.length === 0) return empty("diff", "No marks");
  return table(marks, String, [
    { title: "Module", kind: "main", cell: (mark) => verbatim(mark) },
    mayLift && { title: "Action", kind: "action", cell: (mark) => liftButton("Take back", { identity, mark }) },
  ]);
}
