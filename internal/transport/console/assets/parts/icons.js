import { h } from "../core/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const strokes = {
  cluster: `${circle(12, 5.5, 2.5)}${circle(5.5, 17.5, 2.5)}${circle(18.5, 17.5, 2.5)}M10.8 7.8l-4 7.4M13.2 7.8l4 7.4M8 17.5h8`,
  registry: "M4 4h9v6H4zM16.5 4H20v6h-3.5zM4 14h3.5v6H4zM11 14h9v6h-9z",
  traffic: "M3 13h4l2.5-8 5 14 2.5-6h4",
  player: `${circle(12, 8, 3.8)}M4.5 20c1-4 4-5.5 7.5-5.5s6.5 1.5 7.5 5.5`,
  shards: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h.1M7.5 16.5h.1",
  search: `${circle(10.5, 10.5, 6)}M15 15l5 5`,
  good: `${circle(12, 12, 9)}M8 12.5l2.7 2.7L16 9.5`,
  warning: "M12 4l9 15.5H3zM12 10v4M12 16.8v.1",
  bad: `${circle(12, 12, 9)}M9 9l6 6M15 9l-6 6`,
  lock: "M5.5 11h13v9h-13zM8.5 11V7.5a3.5 3.5 0 0 1 7 0V11",
  offline: "M3 9.5a13 13 0 0 1 18 0M6.5 13a8 8 0 0 1 11 0M9.7 16.2a3.5 3.5 0 0 1 4.6 0M12 19.5v.1M5 3.5l14 17",
  crown: "M5 18h14l1.5-10.5-5 4L12 5l-3.5 6.5-5-4z",
  diff: "M6 3h8l4.5 4.5V21H6zM9.5 11h5M12 8.5v5M9.5 17h5",
  clock: `${circle(12, 12, 9)}M12 7v5l3.5 2`,
  system: `${circle(12, 12, 8)}M12 4v16M14 4.5v15M15.5 5v14M17 6v12M18.5 8v8`,
  light: `${circle(12, 12, 3.8)}M12 3v2M12 19v2M3 12h2M19 12h2M5.6 5.6L7 7M17 17l1.4 1.4M5.6 18.4L7 17M17 7l1.4-1.4`,
  dark: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof typeof strokes} Icon */

/** @param {Icon} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: strokes[name] }));
}
