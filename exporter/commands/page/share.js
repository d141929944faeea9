// Handing a view to someone else. Both forms are made from what is on the page, so they cannot differ from it.

const COPIED_MS = 2000;

/** @type {{key: string, label: string} | null} */
let lastCopy = null;

/** @type {(key: string, usual: string) => string} */
const copyLabel = (key, usual) => lastCopy?.key == key ? lastCopy.label : usual;

/**
 * For plain HTTP, where browsers withhold navigator.clipboard.
 * @type {(text: string) => boolean}
 */
function copyBySelecting(text) {
  const focused = document.activeElement, area = document.createElement("textarea");
  area.value = text;
  area.style.cssText = "position: fixed; top: 0; opacity: 0";
  document.body.append(area);
  area.select();
  const isCopied = document.execCommand("copy");
  area.remove();
  if (focused instanceof HTMLElement) focused.focus({preventScroll: true});
  return isCopied;
}

/**
 * For a moment afterwards, copyLabel() of the same key tells how it went.
 * @type {(key: string, text: string, redraw: () => void) => Promise<void>}
 */
async function copyText(key, text, redraw) {
  const isCopied = navigator.clipboard
    ? await navigator.clipboard.writeText(text).then(() => true, () => copyBySelecting(text)) : copyBySelecting(text);
  const mine = lastCopy = {key, label: isCopied ? "Copied" : "Copy failed"};
  redraw();
  setTimeout(() => {
    if (lastCopy == mine) lastCopy = null;
    redraw();
  }, COPIED_MS);
}

/**
 * A copy of the document without what is hidden, and without what works only beside the exporter.
 * @type {() => HTMLElement}
 */
function stillCopy() {
  const copy = /** @type {HTMLElement} */ (document.documentElement.cloneNode(true));
  for (const button of copy.querySelectorAll("th button")) button.replaceWith(button.textContent ?? "");
  for (const select of copy.querySelectorAll("select"))
    select.replaceWith(small(/** @type {HTMLSelectElement} */ ($(select.id)).selectedOptions[0].text));
  for (const node of copy.querySelectorAll("script, noscript, button, input, .control, [hidden]")) node.remove();
  return copy;
}

/**
 * On one line and without control characters, which a name may have and a terminal would obey.
 * @type {(node: Element) => string}
 */
const plainText = node => (node.textContent ?? "").replace(/[\s\p{Cc}]+/gu, " ").trim();

/** @type {(table: HTMLTableElement) => string} */
function tableAsText(table) {
  for (const node of table.querySelectorAll("td > div")) {
    if (node.previousSibling?.textContent && plainText(node)) node.prepend("; ");
  }
  const rows = [...table.rows].map(row => [...row.cells].map(plainText));
  /** @type {(column: number) => number} */
  const width = column => Math.max(...rows.map(cells => cells[column].length));
  const widths = rows[0]?.map((_, column) => width(column));
  return rows.map(cells => cells.map((cell, i) => cell.padEnd(widths[i])).join("  ").trimEnd()).join("\n");
}

/** @type {(summary: Summary) => string} */
function viewAsText({host, version}) {
  const blocks = [...stillCopy().querySelectorAll("main :is(h2, p, li, pre, table)")].map(node => {
    if (node instanceof HTMLTableElement) return tableAsText(node);
    if (node.tagName == "PRE") return (node.textContent ?? "").replace(/^/gm, "    ");
    return (node.matches("h2, .finding > :first-child, #tiles > :first-child") ? "\n" : "") + plainText(node);
  });
  return `${[`${host}, sched_exporter ${version}`, ...blocks.filter(Boolean)].join("\n")}\n`;
}

/** @type {(summary: Summary) => void} */
function saveView({host, to_unix}) {
  const link = document.createElement("a"), stamp = new Date(to_unix * 1000).toISOString().replace(/[-:]|\.\d+/g, "");
  link.href = URL.createObjectURL(new Blob(["<!doctype html>\n", stillCopy().outerHTML], {type: "text/html"}));
  link.download = `sched-${host}-${stamp}.html`;
  link.click();
  URL.revokeObjectURL(link.href);
}
