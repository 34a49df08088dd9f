/** @import { Tone } from "../parts/elements.js" */

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, count, date, number } from "../core/format.js";
import { follow, live } from "../core/live.js";
import { link } from "../core/route.js";
import { mono, quiet, stat, state, stats, verbatim } from "../parts/elements.js";
import { firstOf, onlyLatest, toFetch } from "../parts/more.js";
import { empty, heading, notice, panel, sentence, show } from "../parts/panel.js";
import { table } from "../parts/table.js";
import { healthSamples, nodeCard } from "./nodes.js";

/**
 * @typedef {Api<"ClusterStatusResponse">} Status
 * @typedef {{at: number, tone: Tone, text: string}} ClusterEvent
 * @typedef {{status: Status, health: Map<string, boolean[]>, events: ClusterEvent[]}} Watch
 */

const keptEvents = 200;
const eventsLength = { name: "changes", first: 8 };
const auditLength = {
  name: "audit",
  first: 5,
  most: 1000,
  beyond: ["For the rest, run ", h("code", "shardwarden audit --limit N")],
};

/** The members, their health, and what has changed. The frame keeps this going in every view. */
export const watchCluster = () => follow("cluster", { everyMs: 1000 }, poll);

/** @param {Api<"WhoamiResponse">} caller */
export function clusterView(caller) {
  const watch = watchCluster();
  const diagnosis = live("/v1/node/diagnose", {}, { everyMs: 2000 });
  const status = watch.data?.status;
  return [
    heading("Cluster", { lead: status?.cluster_id && [mono(status.cluster_id), `, as ${status.node} sees it`] }),
    show(watch, ({ status, health }) => [
      quorum(status),
      h(
        "div.nodes",
        status.members.map((member) => nodeCard(member, member.id === status.node, health.get(member.id) ?? [])),
      ),
    ]),
    show(diagnosis, (found) => backends(found, status?.members.length ?? 1)),
    h(
      "div.columns",
      panel("Since you opened the console", {}, show(watch, events)),
      caller.role === "admin" && panel("Audit trail", { note: "The last changes" }, auditTrail()),
    ),
  ];
}

/** @param {Watch | undefined} last @param {AbortSignal} signal @returns {Promise<Watch>} */
async function poll(last, signal) {
  const status = await call("/v1/cluster/status", {}, { signal });
  const health = new Map(
    status.members.map(({ id, healthy }) => [id, [...(last?.health.get(id) ?? []), healthy].slice(-healthSamples)]),
  );
  const events = last ? [...changes(last.status, status).reverse(), ...last.events] : [];
  return { status, health, events: events.slice(0, keptEvents) };
}

/** @param {Status} before @param {Status} now */
function changes(before, now) {
  /** @type {ClusterEvent[]} */
  const found = [];
  /** @param {Tone} tone @param {string} text */
  const note = (tone, text) => found.push({ at: Date.now(), tone, text });
  for (const { id, healthy } of now.members) {
    const was = before.members.find((member) => member.id === id);
    if (!was) note("accent", `${id} joined`);
    else if (was.healthy !== healthy) note(healthy ? "good" : "bad", `${id} ${healthy ? "is healthy" : "went down"}`);
  }
  for (const { id } of before.members) {
    if (!now.members.some((member) => member.id === id)) note("quiet", `${id} left the cluster`);
  }
  if (before.leader !== now.leader) {
    note(now.leader ? "accent" : "warning", now.leader ? `${now.leader} became the leader` : "The leader was lost");
  }
  return found;
}

/** @param {Status} status */
function quorum({ members, leader }) {
  const voters = members.filter((member) => member.voter);
  const down = members.filter((member) => !member.healthy).length;
  const margin = voters.filter((member) => member.healthy).length - Math.floor(voters.length / 2) - 1;
  const meanwhile = "Checks go on, and registrations wait.";
  if (members.length === 0) return notice("warning", "This node has not joined a cluster yet.");
  if (margin < 0) return notice("bad", "Too few voters are up to elect a leader.", meanwhile);
  if (!leader) return notice("warning", "The voters are electing a leader.", meanwhile);
  if (members.length === 1)
    return notice("good", "The node is healthy.", "It runs alone, so nothing takes over if it stops.");
  const outlook = margin
    ? `${leader} leads, and the cluster can lose ${count(margin, "voter")}.`
    : `${leader} leads. If another voter fails, registrations stop.`;
  return down
    ? notice("warning", `${down} of ${members.length} nodes ${down === 1 ? "is" : "are"} down.`, outlook)
    : notice("good", `All ${members.length} nodes are healthy.`, outlook);
}

/** @param {Api<"DiagnoseResponse">} found @param {number} members */
function backends(found, members) {
  const silent = found.silent_shards.length;
  return stats(
    storeStat(found),
    busStat(found, members - 1),
    stat(
      "Live shards",
      found.store_error ? quiet("Unknown") : number(found.live_shards),
      h("a", { href: link("shards") }, silent ? `${silent} silent or timed out` : "See all shards"),
    ),
    stat("Applied log entry", number(found.applied_index), ["State ", mono(found.state_hash.slice(0, 12))]),
  );
}

/** @param {Api<"DiagnoseResponse">} found */
function storeStat({ store, store_error, eviction_policy }) {
  if (store === "memory") return stat("Redis", state("quiet", "Not used"), "Player state is in memory");
  if (store_error) return stat("Redis", state("bad", "Down"), sentence(store_error));
  if (eviction_policy && eviction_policy !== "noeviction") {
    return stat("Redis", state("warning", "May evict"), `Its policy is ${eviction_policy}, not noeviction`);
  }
  return stat("Redis", state("good", "Healthy"), eviction_policy ? "It evicts nothing" : "It answers");
}

/** @param {Api<"DiagnoseResponse">} found @param {number} others */
function busStat({ bus_connected, bus_embedded, bus_peers }, others) {
  if (!bus_connected) return stat("NATS", state("bad", "Down"), "Events do not reach this node");
  if (!bus_embedded) return stat("NATS", state("good", "Healthy"), "An outside server");
  const health = bus_peers < others ? state("warning", "Partly linked") : state("good", "Healthy");
  return stat("NATS", health, others > 0 ? `Embedded, ${bus_peers} of ${count(others, "peer")}` : "Embedded");
}

/** @param {Watch} watch */
function events({ events }) {
  if (events.length === 0) return empty("clock", "Nothing has changed", "Elections and failed nodes show up here.");
  return [firstOf(eventsLength, events, eventTable), onlyLatest(events, keptEvents)];
}

/** @param {ClusterEvent[]} events */
function eventTable(events) {
  return table(events, ({ at, text }) => at + text, [
    { title: "Change", kind: "main", cell: ({ tone, text }) => state(tone, text) },
    { title: "Seen", kind: "tight", cell: ({ at }) => quiet(clock(at)) },
  ]);
}

function auditTrail() {
  const trail = live("/v1/audit", { limit: toFetch(auditLength) }, { everyMs: 5000, family: "audit" });
  return show(trail, ({ entries }) =>
    entries.length === 0 ? empty("clock", "Nothing is recorded yet") : firstOf(auditLength, entries, auditTable),
  );
}

/** @param {Api<"AuditEntry">[]} entries */
function auditTable(entries) {
  return table(entries, ({ index }) => index, [
    { title: "Change", kind: "main", cell: ({ action, detail }) => [mono(action), h("small", verbatim(detail))] },
    { title: "By", kind: "tight", cell: ({ by, at }) => [verbatim(by), h("small", at && date(at))] },
  ]);
}
