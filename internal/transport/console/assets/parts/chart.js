import { h } from "../core/dom.js";
import { clock, duration, number, roughly, sum } from "../core/format.js";
import { redraw } from "../core/redraw.js";

/**
 * @typedef {{name: string, colour: string, counts: number[]}} Series
 * @typedef {{starts: string[], seconds: number}} Steps
 */

/** The start of the step that is pointed at. All charts share it, and it stays with its step as they move. */
let cursor = "";

/** @param {string | undefined} start */
function pointAt(start = "") {
  if (cursor === start) return;
  cursor = start;
  redraw();
}

// A chart that is removed gets no pointerleave event.
addEventListener("hashchange", () => pointAt(""));

/**
 * Stacked bars of calls a second. The legend gives the counts of the step that
 * the pointer or the arrow keys are at, or else of the whole window.
 * @param {string} label @param {Steps} steps @param {Series[]} series from the bottom up
 */
export function chart(label, { starts, seconds }, series) {
  const heights = starts.map((_, step) => sum(series, ({ counts }) => counts[step] ?? 0));
  const top = roundUp(Math.max(...heights) / seconds);
  const at = starts.indexOf(cursor);
  const readout = series.map(({ name, colour, counts }) => ({
    name,
    colour,
    count: counts[at] ?? sum(counts, Number),
  }));
  const period = at < 0 ? "Whole window" : `${duration(seconds * 1000)} from ${clock(cursor)}`;

  /** @param {string} start @param {number} step */
  const bar = (start, step) =>
    h(
      "div.step",
      { key: start, class: step === at ? "pointed" : "", on: { pointerenter: () => pointAt(start) } },
      series.map(({ name, colour, counts }) => {
        const share = (counts[step] ?? 0) / seconds / top;
        return share > 0 && h("i", { key: name, vars: { colour, share } });
      }),
    );
  const slider = {
    role: "slider",
    tabindex: 0,
    "aria-label": label,
    "aria-valuemin": 0,
    "aria-valuemax": starts.length - 1,
    "aria-valuenow": at < 0 ? starts.length - 1 : at,
    "aria-valuetext": `${period}: ${readout.map(({ name, count }) => `${number(count)} ${name}`).join(", ")}`,
  };
  const leave = () => pointAt();
  return h(
    "figure.chart",
    h(
      "div.levels",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((level) => h("span", level ? `${roughly(level)}/s` : "0")),
    ),
    h(
      "div.plot",
      { ...slider, on: { pointerleave: leave, blur: leave, keydown: (event) => move(event, starts) } },
      starts.map(bar),
    ),
    h(
      "div.times",
      { "aria-hidden": "true" },
      at < 0 ? times(starts, seconds) : h("span.period", { vars: { share: (at + 0.5) / starts.length } }, period),
    ),
    h(
      "figcaption",
      readout.map(({ name, colour, count }) =>
        h("span.keyed", { key: name, vars: { colour } }, name, h("b", number(count))),
      ),
    ),
  );
}

/** @param {KeyboardEvent} event @param {string[]} starts */
function move(event, starts) {
  const at = starts.includes(cursor) ? starts.indexOf(cursor) : starts.length;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: starts.length }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return; // with those, an arrow goes back or forward
  event.preventDefault();
  pointAt(starts[Math.max(0, Math.min(to, starts.length - 1))]);
}

/** Marks the steps that start at a round time. @param {string[]} starts @param {number} seconds */
function times(starts, seconds) {
  const spacing = [60, 300, 900, 3600, 7200, 21_600].find((gap) => (starts.length * seconds) / gap <= 6.2) ?? 21_600;
  return starts.map((start, step) => {
    const round = (Date.parse(start) / 1000) % spacing < seconds;
    return round && h("span", { key: start, vars: { share: step / starts.length } }, clock(start).slice(0, 5));
  });
}

/** The next number whose half is round too. @param {number} rate */
function roundUp(rate) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rate, 0.1)));
  return ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((factor) => factor * power >= rate) ?? 10) * power;
}
