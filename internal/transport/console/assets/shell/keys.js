import { link } from "../core/route.js";
import { sections } from "./sections.js";

/** 1 to 5 open a section, "/" leads to the view's search field, and Escape leaves a field. */
export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.target instanceof HTMLElement && event.target.matches("input, textarea")) {
      if (event.key !== "Escape") return;
      event.preventDefault(); // or a search field would be emptied
      event.target.blur();
      return;
    }
    const section = sections[Number(event.key) - 1];
    const field = document.querySelector(".search input");
    if (section) {
      location.hash = link(section.place);
    } else if (event.key === "/" && field instanceof HTMLInputElement) {
      event.preventDefault();
      field.focus();
      field.select();
    }
  });
}
