// Building and updating elements. Any user can name a task or a cgroup, so strings only ever become text nodes.

/** @typedef {Node | string} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

/** @type {(id: string) => HTMLElement} */
const $ = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => string} */
const valueOf = id => /** @type {HTMLInputElement} */ ($(id)).value;

/** @type {(node: Element, attributes: Attributes, children: Child[]) => Element} */
function furnish(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(key, `${value}`);
  node.append(...children.filter(child => child !== ""));
  return node;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
const el = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => Element} */
const shape = (tag, attributes, ...children) =>
  furnish(document.createElementNS($("heatmap").namespaceURI, tag), attributes, children);

/**
 * A name cannot turn the direction of the text around it.
 * @type {(text: string) => Element}
 */
const isolated = text => el("bdi", {}, text);

/** @type {(...children: Child[]) => Element} */
const small = (...children) => el("small", {}, ...children);

/** @type {(...children: Child[]) => Element} */
const line = (...children) => el("div", {}, ...children);

/** @type {(color: string, text: string) => Element} */
const swatch = (color, text) => el("span", {}, el("i", {style: `background: ${color}`}), text);

/** @type {(node: Node) => string} */
const keyOf = node => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** @type {(old: Node, fresh: Node) => Node} */
function morph(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const {name, value} of fresh.attributes) if (old.getAttribute(name) != value) old.setAttribute(name, value);
    patch(old, ...fresh.childNodes);
  } else if (old.nodeValue != fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/**
 * Like replaceChildren(), but keeps the nodes that are there, matched by tag and data-key, and so keeps focus and
 * scroll position. Listeners are not carried over, so buttons have a data-action for one listener on the document.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
function patch(parent, ...children) {
  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) spare.set(keyOf(node), [...spare.get(keyOf(node)) ?? [], node]);
  const wanted = children.filter(child => child !== "").map(child => {
    const fresh = typeof child == "string" ? new Text(child) : child, old = spare.get(keyOf(fresh))?.shift();
    return old ? morph(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) parent.removeChild(node);

  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of wanted) {
    // Moving a node takes the focus from it. Those that are passed over here move behind it in their turn.
    if (node == next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @typedef {{label: string, style?: string, sort?: string, order?: string}} Column */
/** @typedef {{key: string, cells: (Child | Child[])[]}} Row */

/**
 * The children of a table, which has none without rows.
 * @type {(columns: Column[], rows: Row[]) => Element[]}
 */
function tableParts(columns, rows) {
  const heads = columns.map(({label, style, sort, order}) => el("th", {class: style, "aria-sort": order},
    sort ? el("button", {"data-action": "sort", value: sort}, label) : label));
  const body = rows.map(({key, cells}) => el("tr", {"data-key": key}, ...cells.map((cell, i) =>
    el("td", {class: columns[i].style, "data-label": columns[i].label}, ...[cell].flat()))));
  return rows.length ? [el("thead", {}, el("tr", {}, ...heads)), el("tbody", {}, ...body)] : [];
}

/** The lists that the user has asked to see in full. */
const expanded = new Set();

/** @type {<T>(list: string, items: T[], few: number) => T[]} */
const shortened = (list, items, few) => expanded.has(list) ? items : items.slice(0, few);

/** @type {(list: string, count: number, few: number) => Child[]} */
const expander = (list, count, few) => count <= few ? [] : [
  el("button", {"data-action": "expand", value: list}, expanded.has(list) ? "Show fewer" : `Show all ${count}`),
  expanded.has(list) ? "" : el("p", {class: "dim"}, `${count - few} more not shown.`),
];
