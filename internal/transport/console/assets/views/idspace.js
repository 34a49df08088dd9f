// Lays out the id space. Ranges are a few hundred ids among two thousand million,
// so no scale shows them all: the map keeps their order, and zooms by groups.

/**
 * @typedef {Api<"ModuleSummary">} Module
 * @typedef {{min: number, max: number}} Span
 * @typedef {Span & {kind: "range" | "reserved", module: Module}} Holding
 * @typedef {Span & {kind: "group", modules: number, free: number}} Group
 * @typedef {Holding | Group | (Span & {kind: "gap"})} Tile
 */

export const allIds = { min: 1, max: 2 ** 31 - 1 };
const maxGroups = 15;

/** @param {Span} span */
export const sizeOf = ({ min, max }) => max - min + 1;

/** Every range, and every run of reserved ids outside its owner's range, in order. @param {Module[]} modules */
export function holdingsOf(modules) {
  /** @type {Holding[]} */
  const holdings = [];
  for (const module of modules) {
    const { range } = module;
    if (range) holdings.push({ kind: "range", min: range.min, max: range.max, module });
    /** @type {Holding | undefined} */
    let run;
    for (const id of module.reserved_ids) {
      if (id < allIds.min || (range && id >= range.min && id <= range.max)) continue;
      if (run?.max === id - 1) {
        run.max = id;
      } else {
        run = { kind: "reserved", min: id, max: id, module };
        holdings.push(run);
      }
    }
  }
  return holdings.sort((a, b) => a.min - b.min);
}

/** The holdings within a span, in groups if they are many, and the gaps around them. @param {Holding[]} holdings @param {Span} span */
export function tilesOf(holdings, span) {
  const inside = holdings.filter(({ min, max }) => max >= span.min && min <= span.max);
  const perTile = inside.length > 2 * maxGroups ? Math.ceil(inside.length / maxGroups) : 1;
  /** @type {Tile[]} */
  const tiles = [];
  let next = span.min;
  for (let i = 0; i < inside.length; i += perTile) {
    const tile = joined(/** @type {[Holding, ...Holding[]]} */ (inside.slice(i, i + perTile)));
    if (tile.min > next) tiles.push({ kind: "gap", min: next, max: tile.min - 1 });
    tiles.push(tile);
    next = tile.max + 1;
  }
  if (next <= span.max) tiles.push({ kind: "gap", min: next, max: span.max });
  return tiles;
}

/** @param {[Holding, ...Holding[]]} holdings @returns {Holding | Group} */
function joined(holdings) {
  const [first] = holdings;
  if (holdings.length === 1) return first;
  const span = { min: first.min, max: (holdings.at(-1) ?? first).max };
  const free = holdings.reduce((left, holding) => left - sizeOf(holding), sizeOf(span));
  return {
    kind: "group",
    ...span,

    modules: new Set(holdings.map(({ module }) => module)).size,
    free,
  };
}
