// Lays out the id space. Ranges are a few hundred ids among two thousand million,
// so no scale shows them all: the map keeps their order, and zooms by groups.

/**
 * @typedef {Api<"ModuleSummary">} Module
 * @typedef {{min: number, max: number}} Span
 * @typedef {Span & {kind: "range" | "reserved", module: Module}} Allocation
 * @typedef {Span & {kind: "group", modules: number, free: number}} Group
 * @typedef {Allocation | Group | (Span & {kind: "gap"})} Tile
 */

export const allIds = { min: 1, max: 2 ** 31 - 1 };
const maxGroups = 15;

/** @param {Span} span */
export const sizeOf = ({ min, max }) => max - min + 1;

/** Every range, and every run of reserved ids outside its owner's range, in order. @param {Module[]} modules */
export function allocationsOf(modules) {
  /** @type {Allocation[]} */
  const allocations = [];
  for (const module of modules) {
    const { range } = module;
    if (range) allocations.push({ kind: "range", min: range.min, max: range.max, module });
    /** @type {Allocation | undefined} */
    let run;
    for (const id of module.reserved_ids) {
      if (id < allIds.min || (range && id >= range.min && id <= range.max)) continue;
      if (run?.max === id - 1) {
        run.max = id;
      } else {
        run = { kind: "reserved", min: id, max: id, module };
        allocations.push(run);
      }
    }
  }
  return allocations.sort((a, b) => a.min - b.min);
}

/** The allocations within a span, in groups if they are many, and the gaps around them. @param {Allocation[]} allocations @param {Span} span */
export function tilesOf(allocations, span) {
  const inside = allocations.filter(({ min, max }) => max >= span.min && min <= span.max);
  const perTile = inside.length > 2 * maxGroups ? Math.ceil(inside.length / maxGroups) : 1;
  /** @type {Tile[]} */
  const tiles = [];
  let next = span.min;
  for (let i = 0; i < inside.length; i += perTile) {
    const tile = joined(/** @type {[Allocation, ...Allocation[]]} */ (inside.slice(i, i + perTile)));
    if (tile.min > next) tiles.push({ kind: "gap", min: next, max: tile.min - 1 });
    tiles.push(tile);
    next = tile.max + 1;
  }
  if (next <= span.max) tiles.push({ kind: "gap", min: next, max: span.max });
  return tiles;
}

/** @param {[Allocation, ...Allocation[]]} allocations @returns {Allocation | Group} */
function joined(allocations) {
  const [first] = allocations;
  if (allocations.length === 1) return first;
  const span = { min: first.min, max: (allocations.at(-1) ?? first).max };
  const free = allocations.reduce((left, allocation) => left - sizeOf(allocation), sizeOf(span));
  return {
    kind: "group",
    ...span,
    modules: new Set(allocations.map(({ module }) => module)).size,
    free,
  };
}
