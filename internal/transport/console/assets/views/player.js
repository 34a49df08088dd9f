import { h } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { live } from "../core/live.js";
import { link, param } from "../core/route.js";
import { verbatim } from "../parts/elements.js";
import { toFetch } from "../parts/more.js";
import { empty, heading, panel, show } from "../parts/panel.js";
import { searchField } from "../parts/search.js";
import { namesakes } from "./namesakes.js";
import { playerDetails } from "./playerdetails.js";
import { offenders, offendersLength, showHistory } from "./verdicts.js";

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
  const id = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("id"));
  location.hash = link("player", { id: id.trim() && id });
}

function start() {
  const fields = { window_seconds: 3600, limit: toFetch(offendersLength) };
  const top = live("/v1/verdicts/top", fields, { everyMs: 15_000, family: "top" });
  return [
    h(
      "div.panel",
      empty("player", "Find a player", "Type an identity, or an alias such as a Steam id or a display name."),
    ),
    panel(
      "Refused most",
      { note: "In the last hour" },
      showHistory(top, ({ players, dropped }) => offenders(players, dropped)),
    ),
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
  // Players choose their names, so a shared one does not pick whose limits are on show.
  const isIdentity = [param("id"), param("id").trim()].includes(player.identity);
  if (others.length > 0 && !isIdentity) {
    const note = `${count(others.length + 1, "player")} go by this name`;
    return panel("Choose a player", { note }, namesakes([player, ...others], Date.parse(now)));
  }
  return [
    others.length > 0 && panel("Other players go by this name too", {}, namesakes(others, Date.parse(now))),
    playerDetails(player, {
      now: Date.parse(now),
      retentionMs: retention_seconds * 1000,
      mayLift: caller.role === "admin",
    }),
  ];
}
