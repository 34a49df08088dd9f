import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { stored } from "../core/stored.js";
import { icon } from "../parts/icons.js";

const themes = /** @type {const} */ (["system", "light", "dark"]);
const choice = stored("localStorage", "theme");
const current = () => themes.find((theme) => theme === choice.get()) ?? "system";

function apply() {
  document.documentElement.setAttribute("data-theme", current());
}
apply();

export function themeButton() {
  const next = themes[themes.indexOf(current()) + 1] ?? "system";
  const label = `Theme: ${current()}. Switch to ${next}`;
  const click = () => {
    choice.set(next);
    apply();
    redraw();
  };
  return h("button.round", { type: "button", title: label, "aria-label": label, on: { click } }, icon(current()));
}
