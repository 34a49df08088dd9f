import { h } from "../core/dom.js";
import { here, param, replaceParams } from "../core/route.js";
import { icon } from "./icons.js";

const pauseMs = 120;
let timer = 0;

/** A field that copies what is typed to the parameter "q". @param {string} label */
export function filterField(label) {
  /** @param {Event} event */
  const input = ({ target }) => {
    const { place } = here();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (place === here().place) replaceParams({ q: /** @type {HTMLInputElement} */ (target).value, skip: "" });
    }, pauseMs);
  };
  return searchField(label, { value: param("q"), on: { input } });
}

/** The field that the key "/" focuses. @param {string} label @param {import("../core/dom.js").Props} props */
export function searchField(label, props) {
  const plainText = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", maxlength: 256 };
  return h(
    "label.search",
    icon("search"),
    h("input", { type: "search", placeholder: label, "aria-label": label, ...plainText, ...props }),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}
