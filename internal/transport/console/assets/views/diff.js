import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { follow } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { link } from "../core/route.js";
import { perSession } from "../core/session.js";
import { badge, verbatim } from "../parts/elements.js";
import { firstOf } from "../parts/more.js";
import { empty, heading, notice, panel, show } from "../parts/panel.js";
import { catalogue, staleNotice } from "./catalogue.js";
import { changeList } from "./changes.js";

const pauseMs = 300;
const linesLength = { name: "lines", first: 200 };
const example = `modules:
  - name: MyMod
    range: {min: 24173000, max: 24173099}
    rpcs:
      - name: Interact
        id: 24173002
        direction: client_to_server
        min_interval_ms: 500`;

/** Kept while another view is open. A manifest is too long for the URL. */
const draft = perSession({ manifest: "", replace: false, edition: 0 });
let timer = 0;

/** @param {Partial<typeof draft>} changes */
function edit(changes) {
  Object.assign(draft, changes);
  clearTimeout(timer);
  timer = setTimeout(() => {
    draft.edition++;
    redraw();
  }, pauseMs);
}

export function diffView() {
  /** @param {Event} event */
  const field = (event) => /** @type {HTMLInputElement} */ (event.target);
  const text = h("textarea.manifest", {
    "aria-label": "Manifest",
    placeholder: example,
    spellcheck: "false",
    autocomplete: "off",
    wrap: "off",
    value: draft.manifest,
    on: { input: (event) => edit({ manifest: field(event).value }) },
  });
  const replace = h("input", {
    type: "checkbox",
    checked: draft.replace,
    on: { change: (event) => edit({ replace: field(event).checked }) },
  });
  return [
    heading("Try a manifest", {
      parent: h("a", { href: link("registry") }, "Registry"),
      lead: "See what applying it would do. Nothing is changed.",
    }),
    h(
      "div.columns",
      panel("Manifest", { note: "YAML or JSON", tools: h("label.option", replace, "Replace rules that differ") }, text),
      panel(
        "What would happen",
        {},
        draft.manifest.trim()
          ? outcome()
          : empty("diff", "Paste a manifest", "Its changes and conflicts show up here."),
      ),
    ),
  ];
}

/** The manifest is compared again whenever it or the registry has changed. */
function outcome() {
  const { manifest, replace, edition } = draft;
  return show(catalogue(), (registry) => {
    const key = `diff ${edition} ${registry.fingerprint} ${registry.revision}`;
    const diff = follow(key, { everyMs: Infinity, family: "diff" }, (_, signal) =>
      call("/v1/registry/diff", { manifest, replace }, { signal }),
    );
    return [staleNotice(registry), show(diff, (reply) => (reply.conflicts.length ? conflicts(reply) : changes(reply)))];
  });
}

/** @param {Api<"DiffResponse">} diff */
function conflicts({ conflicts }) {
  /** @param {Api<"Conflict">} conflict */
  const line = ({ code, message }) => h("li", badge("bad", code), verbatim(message));
  // A text with errors is not compared with the registry, and a refused item not with later ones.
  const caution = "More may follow once these are mended, since what is refused is not checked further.";
  return [
    notice("bad", "It would be refused whole,", `for ${count(conflicts.length, "conflict")}. ${caution}`),
    firstOf(linesLength, conflicts, (shown) => h("ul.changes.conflicts", shown.map(line))),
  ];
}

/** @param {Api<"DiffResponse">} diff */
function changes({ changes, revision }) {
  if (changes.length === 0)
    return empty("good", "Nothing would change", `All of it is registered, as of revision ${number(revision)}.`);
  const idle = changes.filter(({ outcome }) => ["differs", "superseded", "unchanged"].includes(outcome)).length;
  const verdict = `It would make ${count(changes.length - idle, "change")} to revision ${number(revision)}.`;
  return [
    notice(idle ? "warning" : "good", verdict, idle > 0 && `It would leave ${count(idle, "item")} as registered.`),
    changeList(changes, linesLength),
  ];
}
