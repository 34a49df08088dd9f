import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { live } from "../core/live.js";
import { link, param } from "../core/route.js";
import { playerLink, verbatim } from "../parts/elements.js";
import { empty, heading, notice, panel, show } from "../parts/panel.js";
import { searchField } from "../parts/search.js";
import { playerDetails } from "./playerdetails.js";
import { offenders, showHistory } from "./verdicts.js";

/** @param {Api<"WhoamiResponse">} caller */
export function playerView(caller) {
  const player = param("id");
  const field = searchField("Identity or alias", { name: "id", value: player, enterkeyhint: "search" });
  const form = h(
    "form.tools",
    { role: "search", on: { submit } },
    field,
    h("button.button.primary", { type: "submit" }, "Find"),
  );
  return [
    heading("Player", { lead: "Where a player is, and why they were refused", tools: form }),
    player ? show(live("/v1/players/get", { player }, { everyMs: 2000 }), (found) => results(found, caller)) : start(),
  ];
}

/** @param {SubmitEvent} event */
function submit(event) {
  event.preventDefault();
  const id = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("id")).trim();
  location.hash = link("player", { id });
}

function start() {
  const top = live("/v1/verdicts/top", { window_seconds: 3600 }, { everyMs: 15_000 });
  return [
    h(
      "div.panel",
      empty("player", "Find a player", "Type an identity, or an alias such as a Steam id or a display name."),
    ),
    panel("Refused most", { note: "In the last hour" }, showHistory(top, offenders)),
  ];
}

/** @param {Api<"GetPlayerResponse">} found @param {Api<"WhoamiResponse">} caller */
function results({ players: [player, ...others], now, retention_seconds }, caller) {
  if (!player) {
    const reach = retention_seconds
      ? `The history reaches back ${duration(retention_seconds * 1000)}.`
      : "The history is turned off.";
    const advice = ["Nothing is known of “", verbatim(param("id")), `”. An identity must be spelled exactly. ${reach}`];
    return h("div.panel", empty("search", "No such player", advice));
  }
  const links = others.flatMap(({ identity }, i) => [i > 0 && ", ", playerLink(identity)]);
  return [
    others.length > 0 && notice("warning", "Other players go by this name too:", links),
    playerDetails(player, {
      now: Date.parse(now),
      retentionMs: retention_seconds * 1000,
      mayLift: caller.role === "admin",
    }),
  ];
}
