/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { linkWith } from "../core/route.js";

/**
 * On a phone, a row becomes a card under its "main" cell, and a "wide" one gets a line.
 * @template Row
 * @typedef {{title: string, kind?: "main" | "wide" | "number" | "tight" | "bar" | "action", cell: (row: Row) => Content}} Column
 */

/**
 * @template Row
 * @param {readonly Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {(Column<Row> | false)[]} wanted
 */
export function table(rows, key, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ title, kind, cell }) => h("td", { class: kind, "data-title": title }, cell(row)));
  const body = rows.map((row) => h("tr", { key: key(row) }, cells(row)));
  return h("div.scroller", h("table", h("thead", h("tr", titles)), h("tbody", body)));
}

export const pageSize = 50;

/** Pages by the parameter "skip". @param {number} skip @param {number} total */
export function pager(skip, total) {
  if (skip === 0 && total <= pageSize) return undefined;
  /** @param {string} words @param {number} to @param {boolean} possible */
  const step = (words, to, possible) =>
    h(
      "a.button",
      { href: linkWith({ skip: (possible ? to : skip) || "" }), "aria-disabled": !possible && "true" },
      words,
    );
  const shown = skip < total ? `${number(skip + 1)}–${number(Math.min(total, skip + pageSize))}` : "None";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${shown} of ${number(total)}`),
    step("Previous", Math.max(0, Math.min(skip, total) - pageSize), skip > 0),
    step("Next", skip + pageSize, skip + pageSize < total),
  );
}
