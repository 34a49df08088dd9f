/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { linkWith, param, replaceParams } from "../core/route.js";

/**
 * On a phone, a row becomes a card under its "main" cell, and a "wide" one gets a line.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"main" | "wide" | "number" | "tight" | "bar" | "action"} [kind]
 * @property {(row: Row) => Content} cell
 * @property {string} [sort] the name of the order that its title selects
 */

/**
 * @template Row
 * @param {readonly Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {(Column<Row> | false)[]} wanted
 * @param {Order} [order] that of the rows, from sorted
 */
export function table(rows, key, wanted, order) {
  const columns = wanted.filter((column) => column !== false);
  const titles = columns.map((column) => columnTitle(column, order));
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ title, kind, cell }) => h("td", { class: kind, "data-title": title }, cell(row)));
  const body = rows.map((row) => h("tr", { key: key(row) }, cells(row)));
  return h("div.scroller", h("table", h("thead", h("tr", titles)), h("tbody", body)));
}

/** @typedef {{by: string, descending: boolean, reversed: boolean}} Order */

/** @template Row @param {Column<Row>} column @param {Order} [order] */
function columnTitle({ title, kind, sort }, order) {
  if (!sort || !order) return h("th", { scope: "col", class: kind }, title);
  const current = order.by === sort;
  const click = () => replaceParams({ sort, reverse: current && !order.reversed ? 1 : "" });
  return h(
    "th",
    { scope: "col", class: kind, "aria-sort": current && (order.descending ? "descending" : "ascending") },
    h("button.sort", { type: "button", on: { click } }, title),
  );
}

/**
 * Sorts as the parameters "sort" and "reverse" say: numbers from the highest, and names from A.
 * @template Row
 * @param {readonly Row[]} rows
 * @param {Record<string, (row: Row) => number | string>} values what each order compares. The first is the default
 * @returns {[Row[], Order]}
 */
export function sorted(rows, values) {
  const orders = Object.entries(values);
  const [by = "", value = () => 0] = orders.find(([name]) => name === param("sort")) ?? orders[0] ?? [];
  const reversed = param("reverse") !== "";
  /** @param {Row} first @param {Row} second */
  const compare = (first, second) => {
    const [a, b] = [value(first), value(second)];
    return (reversed ? -1 : 1) * (typeof a === "string" ? a.localeCompare(String(b)) : Number(b) - a);
  };
  const numeric = rows.some((row) => typeof value(row) === "number");
  return [rows.toSorted(compare), { by, descending: numeric !== reversed, reversed }];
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
