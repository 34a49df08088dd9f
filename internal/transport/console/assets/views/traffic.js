/** @import { Traffic } from "./verdicts.js" */

import { h } from "../core/dom.js";
import { compact, count, number, percent } from "../core/format.js";
import { live } from "../core/live.js";
import { linkWith, numberParam, param } from "../core/route.js";
import { meter, quiet, stat, stats, switcher, verbatim } from "../parts/elements.js";
import { empty, heading, panel } from "../parts/panel.js";
import { reasonTag } from "../parts/reasons.js";
import { table } from "../parts/table.js";
import { offenders, reasonChart, rpcOf, showHistory, verdictChart } from "./verdicts.js";

/** @type {[number, string][]} */
const windows = [
  [300, "5 min"],
  [3600, "1 hour"],
  [21_600, "6 hours"],
  [86_400, "1 day"],
];
const fewRPCs = 12;

export function trafficView() {
  const window_seconds = numberParam("window", 300, 5, 86_400);
  const rpc = param("rpc");
  const everyMs = window_seconds > 300 ? 15_000 : 2000;
  const traffic = live("/v1/verdicts/traffic", { window_seconds, rpc }, { everyMs, family: `traffic ${rpc}` });
  const top = rpc ? undefined : live("/v1/verdicts/top", { window_seconds, limit: 5 }, { everyMs, family: "top" });
  const scope = [
    "Only ",
    verbatim(traffic.data?.rpcs[0]?.rpc || rpc),
    ". ",
    h("a", { href: linkWith({ rpc: "" }) }, "Show all RPCs"),
  ];
  return [
    heading("Traffic", {
      lead: rpc ? scope : "The verdicts of every node and client library",
      tools: switcher("Window", "window", window_seconds, windows),
    }),
    showHistory(traffic, (data) => [
      totals(data),
      h("div.columns", panel("Calls", {}, verdictChart(data)), panel("Refusals by reason", {}, reasonChart(data))),
      h(
        "div.columns",
        top && panel("Top offenders", {}, showHistory(top, offenders)),
        panel("Shadow results", { note: "Accepted, but the rules would refuse them" }, shadowResults(data)),
      ),
      panel("By RPC", { note: "The busiest first" }, byRPC(data)),
    ]),
  ];
}

/** @param {Traffic} traffic */
function totals({ total, steps, step_seconds }) {
  const { accepted = 0, refused = 0, shadowed = 0, payload_failures = 0 } = total ?? {};
  const whole = steps.at(-2)?.counts; // the last step is still filling
  const rate = (whole?.accepted ?? 0) / step_seconds;
  return stats(
    stat("Accepted", compact(accepted), `${compact(rate < 10 ? rate : Math.round(rate))} a second, lately`),
    stat("Refused", compact(refused), `${percent(refused, accepted + refused)} of all calls`),
    stat("Accepted in shadow", compact(shadowed), "The rules would refuse them"),
    stat("Payload failures", compact(payload_failures), "Accepted, but unreadable"),
  );
}

/** @param {Traffic} traffic */
const rowsOf = ({ rpcs }) => rpcs.flatMap(({ counts, ...rpc }) => (counts ? [{ ...rpc, ...counts }] : []));

/** @param {Traffic} traffic */
function byRPC(traffic) {
  const rows = rowsOf(traffic);
  if (rows.length === 0) return empty("registry", "No RPC was called in this window");
  const all = param("all") !== "";
  /** @param {Api<"TrafficReason">[]} reasons */
  const causes = (reasons) => reasons.filter(({ refused }) => refused > 0).slice(0, 3);
  return [
    table(all ? rows : rows.slice(0, fewRPCs), ({ rpc_id }) => rpc_id, [
      { title: "RPC", kind: "main", cell: rpcOf },
      { title: "Accepted", kind: "number", cell: ({ accepted }) => number(accepted) },
      { title: "Refused", kind: "number", cell: ({ refused }) => (refused ? number(refused) : quiet(0)) },
      {
        title: "Share refused",
        kind: "bar",
        cell: ({ accepted, refused }) =>
          h("span.gauge", meter("bad", refused, accepted + refused), percent(refused, accepted + refused)),
      },
      {
        title: "Reasons",
        kind: "wide",
        cell: ({ reasons }) =>
          causes(reasons).length > 0 &&
          h(
            "span.row",
            causes(reasons).map(({ reason, refused }) => h("span.tally", reasonTag(reason), quiet(compact(refused)))),
          ),
      },
    ]),
    rows.length > fewRPCs &&
      h(
        "p.footnote",
        h("a", { href: linkWith({ all: all ? "" : 1 }) }, all ? "Show fewer" : `Show ${count(rows.length, "RPC")}`),
      ),
  ];
}

/** @param {Traffic} traffic */
function shadowResults(traffic) {
  const rows = rowsOf(traffic)
    .flatMap((rpc) => rpc.reasons.map(({ reason, shadowed }) => ({ ...rpc, reason, shadowed })))
    .filter(({ shadowed }) => shadowed > 0)
    .sort((a, b) => b.shadowed - a.shadowed);
  if (rows.length === 0) {
    const advice = ["Give a definition ", h("code", "shadow: true"), " to try its rules without refusing anyone."];
    return empty("diff", "No shadow results", advice);
  }
  return table(rows, ({ rpc_id, reason }) => `${rpc_id} ${reason}`, [
    { title: "RPC", kind: "main", cell: rpcOf },
    { title: "Reason", cell: ({ reason }) => reasonTag(reason) },
    {
      title: "Would refuse",
      kind: "number",
      cell: ({ shadowed, accepted, refused }) =>
        h("div", h("b", compact(shadowed)), h("small", `${percent(shadowed, accepted + refused)} of its calls`)),
    },
  ]);
}
