import { h } from "../core/dom.js";
import { ago, date } from "../core/format.js";
import { playerLink, quiet, shardLink } from "../parts/elements.js";
import { onlyLatest } from "../parts/more.js";
import { table } from "../parts/table.js";
import { presence } from "./playerdetails.js";
import { nameList } from "./verdicts.js";

/** As in internal/store/history. */
const keptPerAlias = 16;

/** Where and when the cluster last heard of a player. @param {Api<"PlayerInfo">} player */
function lastSeen({ holder, since, moves: [move], refusals: [refusal] }) {
  const [latest] = [
    { shard: holder, at: since },
    { shard: move?.shard, at: move?.at },
    { shard: refusal?.shard, at: refusal?.last_at },
  ]
    .flatMap(({ shard, at }) => (shard && at ? [{ shard, at }] : []))
    .sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  return latest && { shard: holder || latest.shard, at: latest.at };
}

/** Players who share a name, with what tells them apart. @param {Api<"PlayerInfo">[]} players @param {number} now */
export function namesakes(players, now) {
  const rows = players.map((player) => ({ player, seen: lastSeen(player) }));
  return [
    table(rows, ({ player }) => player.identity, [
      {
        title: "Player",
        kind: "main",
        cell: ({ player }) => [playerLink(player.identity), h("small", nameList(player.aliases))],
      },
      { title: "State", cell: ({ player }) => presence(player) },
      { title: "Shard", cell: ({ seen }) => (seen ? shardLink(seen.shard) : quiet("Unknown")) },
      {
        title: "Last activity",
        kind: "tight",
        cell: ({ seen }) =>
          seen ? h("div", ago(now - Date.parse(seen.at)), h("small", date(seen.at))) : quiet("Unknown"),
      },
    ]),
    onlyLatest(players, keptPerAlias),
  ];
}
