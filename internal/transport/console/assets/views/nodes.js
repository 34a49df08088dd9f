import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { badge, facts, mono, quiet, state, verbatim } from "../parts/elements.js";
import { icon } from "../parts/icons.js";

/** How many of a node's last answers its card shows. */
export const healthSamples = 48;

/** This view on another node. @param {Api<"Member">} member */
export function consoleOf(member) {
  return `${location.protocol}//${member.address}/${location.hash}`;
}

/**
 * @param {Api<"Member">} member
 * @param {boolean} own whether it serves this page
 * @param {boolean[]} pulse whether it was healthy, oldest first
 */
export function nodeCard(member, own, pulse) {
  const { id, role, healthy, lag } = member;
  const beats = Array.from({ length: healthSamples }, (_, i) => pulse[pulse.length - healthSamples + i]);
  const summary = `Healthy in ${pulse.filter(Boolean).length} of the last ${count(pulse.length, "look")}`;
  return h(
    "article.node",
    { key: id, class: healthy ? role : "down", "aria-label": `Node ${id}` },
    h(
      "header",
      h("h2", verbatim(id)),
      role === "leader" ? badge("accent", icon("crown"), role) : badge("quiet", role),
      healthy ? state("good", "Healthy") : state("bad", "Down"),
    ),
    h(
      "div.pulse",
      { role: "img", "aria-label": summary, title: summary },
      beats.map((beat) => h("i", { class: beat === undefined ? "" : beat ? "good" : "bad" })),
    ),
    facts([
      ["Lag", healthy || lag ? count(lag, "entry", "entries") : quiet("unknown")],
      ["HTTP", own || !healthy ? mono(member.address) : h("a.mono", { href: consoleOf(member) }, member.address)],
      ["gRPC", mono(member.grpc_address)],
      ["Version", member.version],
    ]),
  );
}
