// The heatmap: time runs to the right, and each row holds waits twice as long as the row below.

const COLUMNS = 60, ROWS = 22, ROW_PX = 9, LEFT_PX = 50, TOP_PX = 8, BOTTOM_PX = TOP_PX + ROWS * ROW_PX;
const SLOW_ROW = 13, SHADES = 16;
const HEATMAP_HINT = "Click a column, or use the arrow keys, to see who waited then.";

/** @type {Record<string, {label: string, parts: WaitKind[]}>} */
const WAIT_KINDS = {
  all: {label: "All waits", parts: ["wakeup", "preempted"]},
  wakeup: {label: "After a wakeup", parts: ["wakeup"]},
  preempted: {label: "After preemption", parts: ["preempted"]},
  low_priority: {label: "Low priority", parts: ["low_priority"]},
  throttled: {label: "Throttled", parts: ["throttled"]},
};

/** @typedef {Period & {counts: number[]}} HeatColumn */

/** What was drawn last, to tell what the pointer is on. */
let plot = {columns: /** @type {HeatColumn[]} */ ([]), now: 0, seconds: COLUMNS, width: 1};

/** @type {(row: number) => number} */
const rowBound = row => 2 ** (row - 20);

/** @type {(row: number) => number} */
const rowTop = row => BOTTOM_PX - (row + 1) * ROW_PX;

/** @type {(unix: number) => number} */
const xOf = unix => Math.round(LEFT_PX + plot.width * Math.min(1, Math.max(0, 1 - (plot.now - unix) / plot.seconds)));

/** @type {(period: Period, top: number, height: number) => string} */
const boxPath = ({from_unix, to_unix}, top, height) =>
  `M${xOf(from_unix)} ${top}H${xOf(to_unix)}v${height}H${xOf(from_unix)}z`;

/** @type {(column: HeatColumn, row: number) => number} */
const cellRate = (column, row) => column.counts[row] / (column.to_unix - column.from_unix);

/** @type {(share: number) => string} */
const heatColor = share => `color-mix(in oklch, var(--hot) ${Math.round(100 * share)}%, var(--cold))`;

/**
 * Joins records into columns that are wide enough to click. The top row takes all waits over a second.
 * @type {(records: WaitRecord[], parts: WaitKind[], columnSeconds: number) => HeatColumn[]}
 */
function columnsOf(records, parts, columnSeconds) {
  /** @type {Map<number, HeatColumn>} */
  const columns = new Map();
  for (const record of records) {
    const slot = columnSeconds > 1 ? Math.floor(record.from_unix / columnSeconds) : record.from_unix;
    const column = columns.get(slot) ?? {from_unix: record.from_unix, to_unix: 0, counts: Array(ROWS).fill(0)};
    column.to_unix = record.to_unix;
    for (const part of parts) record[part].forEach((count, i) => column.counts[Math.min(i, ROWS - 1)] += count);
    columns.set(slot, column);
  }
  return [...columns.values()];
}

/**
 * One path for each shade, which is far cheaper than an element for each cell.
 * @type {(decades: number) => Element[]}
 */
function heatCells(decades) {
  const paths = Array(SHADES + 1).fill("");
  for (const column of plot.columns) {
    column.counts.forEach((count, row) => {
      const share = Math.min(1, Math.max(0, Math.log10(cellRate(column, row)) / decades));
      if (count) paths[Math.round(SHADES * share)] += boxPath(column, rowTop(row), ROW_PX);
    });
  }
  return paths.map((d, shade) => shape("path", {class: "cells", d, fill: heatColor(shade / SHADES)}));
}

/** @type {() => Element[]} */
function heatAxes() {
  const marks = [0, 3, 7, 10, SLOW_ROW, 16, 20].flatMap(row => [
    shape("path", {d: `M${LEFT_PX - 3} ${rowTop(row)}h${plot.width + 3}`, ...row == SLOW_ROW
      ? {stroke: "var(--bad)", "stroke-dasharray": "5 3"} : {stroke: "var(--dim)", opacity: 0.2}}),
    shape("text", {x: LEFT_PX - 6, y: rowTop(row) + 4, "text-anchor": "end"},
          duration(+rowBound(row).toPrecision(2))),
  ]);
  const step = plot.seconds / (plot.width < 420 ? 3 : 5);
  const tick = [15, 20, 60, 120, 180, 300].find(s => s >= step) ?? step;
  for (let unix = Math.ceil((plot.now - plot.seconds) / tick) * tick; plot.now && unix <= plot.now; unix += tick) {
    const x = xOf(unix), middle = Math.min(x, LEFT_PX + plot.width - 26);
    marks.push(shape("path", {d: `M${x} ${BOTTOM_PX}v4`, stroke: "var(--dim)"}),
               shape("text", {x: middle, y: BOTTOM_PX + 17, "text-anchor": "middle"}, clock(unix)));
  }
  return marks;
}

/** @type {(kept: KeptHistory | null, marked: Period | null) => void} */
function drawHeatmap(kept, marked) {
  const seconds = kept?.seconds ?? COLUMNS, fullWidth = $("heatmap").clientWidth;
  const columns = columnsOf(kept?.records ?? [], WAIT_KINDS[valueOf("kind")].parts, seconds / COLUMNS);
  plot = {columns, now: kept?.now_unix ?? 0, seconds, width: fullWidth - LEFT_PX - 2};
  // The newest record is up to a tick old. Only a longer gap is worth showing.
  const newest = columns.at(-1)?.to_unix ?? 0;
  if (plot.now - newest < 2) plot.now = newest;

  const rates = columns.flatMap(column => column.counts.map((_, row) => cellRate(column, row))).filter(isFinite);
  const decades = Math.ceil(Math.log10(Math.max(100, ...rates))), height = ROWS * ROW_PX;
  $("heatmap").setAttribute("viewBox", `0 0 ${fullWidth} ${$("heatmap").getAttribute("height")}`);
  patch($("heatmap"),
    shape("rect", {x: LEFT_PX, y: TOP_PX, width: plot.width, height, fill: "var(--line)"}),
    shape("path", {d: columns.map(column => boxPath(column, TOP_PX, height)).join(""), fill: "var(--card)"}),
    shape("g", {}, ...heatCells(decades)), shape("g", {}, ...heatAxes()),
    marked ? shape("path", {id: "marked", d: boxPath(marked, TOP_PX - 2, height + 4), fill: "none",
                            stroke: "var(--accent)", "stroke-width": 2}) : "");
  patch($("scale"), "Waits per second",
    ...Array.from({length: decades + 1}, (_, i) => swatch(heatColor(i / decades), round(10 ** i))),
    swatch("var(--line)", "no data"));
}

/** @type {(event: MouseEvent) => HeatColumn | undefined} */
function columnAt(event) {
  const x = event.clientX - $("heatmap").getBoundingClientRect().left;
  return plot.columns.find(column => xOf(column.from_unix) <= x && x < xOf(column.to_unix));
}

/** @type {(event: MouseEvent) => string} */
function describeCell(event) {
  const column = columnAt(event);
  const row = Math.floor((BOTTOM_PX - event.clientY + $("heatmap").getBoundingClientRect().top) / ROW_PX);
  if (!column || row < 0 || row >= ROWS) return HEATMAP_HINT;
  const range = row == ROWS - 1 ? "over 1 s" : `of ${duration(row && rowBound(row - 1))} to ${duration(rowBound(row))}`;
  const count = column.counts[row];
  return `${clockRange(column)}: ${count.toLocaleString("en")} wait${count == 1 ? "" : "s"} ${range}`;
}

/**
 * The column that a key leads to. From live, both arrows lead to the newest.
 * @type {(key: string, chosen: Period | null) => HeatColumn | undefined}
 */
function columnFor(key, chosen) {
  const {columns} = plot;
  if (key == "Home") return columns[0];
  if (key == "End" || !chosen) return columns.at(-1);
  return key == "ArrowLeft" ? columns.filter(column => column.to_unix < chosen.from_unix + 0.1).at(-1)
    : columns.find(column => column.from_unix > chosen.to_unix - 0.1);
}
