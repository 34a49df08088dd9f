/** @import { Holding, Module } from "./idspace.js" */

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, number } from "../core/format.js";
import { follow, live } from "../core/live.js";
import { numberParam } from "../core/route.js";
import { badge, moduleLink, mono, quiet, rpcLink, verbatim } from "../parts/bits.js";
import { notice } from "../parts/panel.js";
import { pager, pageSize, table } from "../parts/table.js";
import { holdingsOf } from "./idspace.js";

/** @typedef {{revision: number, fingerprint: string, stale: boolean, modules: Module[], holdings: Holding[]}} Catalogue */

/** All modules. They travel again only when the registry has changed. */
export function catalogue() {
  return follow("modules", { everyMs: 3000 }, async (/** @type {Catalogue | undefined} */ last, signal) => {
    const { unchanged, modules, ...rest } = await call(
      "/v1/modules/list",
      { fingerprint: last?.fingerprint },
      { signal },
    );
    return last && unchanged ? { ...last, ...rest } : { ...rest, modules, holdings: holdingsOf(modules) };
  });
}

/** @param {{stale: boolean}} reply */
export function staleNotice({ stale }) {
  return (
    stale &&
    notice("warning", "This may be behind.", "The node cannot reach the leader, and answers from its own copy.")
  );
}

/** The page that the address asks for. @param {{query?: string, module?: string}} filter */
export function definitions(filter) {
  const fields = { ...filter, offset: numberParam("skip", 0), limit: pageSize };
  return live("/v1/rpcs/search", fields, { everyMs: 5000, family: `search ${filter.module}` });
}

/** @param {Api<"SearchRPCsResponse">} page @param {{withModules: boolean}} options */
export function definitionTable({ rpcs, total }, { withModules }) {
  return [
    table(rpcs, ({ id }) => id, [
      { title: "Name", kind: "main", cell: ({ id, name }) => rpcLink(id, name) },
      withModules && { title: "Module", cell: ({ module }) => moduleLink(module) },
      { title: "Id", cell: ({ id }) => mono(id) },
      { title: "Direction", cell: ({ direction }) => h("span.unbroken", directionOf(direction)) },
      { title: "Rules", kind: "wide", cell: (rpc) => h("span.row.close", ruleBadges(rpc)) },
    ]),
    pager(numberParam("skip", 0), total),
  ];
}

/** @param {string} direction */
export const directionOf = (direction) => direction.replace("_to_", " → ").replace("_", " ");

/** @param {Api<"Definition">} rpc */
function ruleBadges(rpc) {
  const badges = [
    rpc.retired && badge("bad", "retired"),
    rpc.shadow && badge("shadow", "shadow"),
    rpc.min_interval_ms > 0 &&
      badge("accent", `every ${duration(rpc.min_interval_ms)}`, rpc.burst > 1 && `, burst ${rpc.burst}`),
    rpc.tolerance_ms > 0 && badge("accent", `tolerance ${duration(rpc.tolerance_ms)}`),
    rpc.max_distance > 0 && badge("accent", `within ${number(rpc.max_distance)}`),
    rpc.target_type && badge("quiet", verbatim(rpc.target_type)),
    rpc.require_authenticated_sender && badge("quiet", "authenticated"),
    rpc.require_alive_sender && badge("quiet", "alive"),
    rpc.require_target_ownership && badge("quiet", "owner"),
    rpc.authority === "cluster" && badge("quiet", "cluster decides"),
    rpc.survives_disconnect && badge("quiet", "survives disconnect"),
    rpc.relay && badge("quiet", "relay"),
  ];
  return badges.some(Boolean) ? badges : quiet("No rules");
}
