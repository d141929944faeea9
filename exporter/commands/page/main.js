// What the page shows and when it asks. The exporter keeps the history and makes the diagnosis, so the page can stop
// asking at any time and lose nothing. The build joins all scripts into one scope, with this one last.

const POLL_MS = 1000;

const view = {
  /** @type {Summary | null} */
  summary: null,
  /** @type {KeptHistory | null} */
  history: null,
  /** @type {Period | null} The column that the user chose. */
  chosen: null,
  /** @type {Period | null} The choice that `summary` answers. */
  answered: null,
  /** Why the last request failed. */
  problem: "",
  isFrozen: false,
  /** Whether polling stopped since `summary` came. */
  isBehind: true,
  /** Whether a newer summary was put aside, because new text would undo the user's selection. */
  isHeld: false,
};

/** @type {AbortController | null} */
let request = null;
let pollTimer = 0;

/** @type {() => boolean} */
const wantsLive = () => !view.chosen && !view.isFrozen && !document.hidden;

/** @type {() => boolean} */
function hasSelection() {
  const selection = getSelection();
  return !!selection && `${selection}` != "" && selection.containsNode($("view"), true);
}

/**
 * The state's name, and for all but a live view the reason.
 * @type {() => [state: string, reason: string]}
 */
function pageState() {
  const {summary, chosen, answered, problem} = view;
  const shown = summary ? clockRange(periodOf(summary)) : "", age = shown && ` The figures are from ${shown}.`;
  if (problem) return ["unreachable", `${problem}${wantsLive() ? " Still trying." : ""}${age}`];
  if (chosen && chosen != answered) return ["loading", `Loading ${clockRange(chosen)}…`];
  if (chosen) return ["past", `Showing ${shown}.`];
  if (view.isFrozen) return ["frozen", `Frozen.${age}`];
  if (document.hidden) return ["hidden", ""];
  if (!summary || view.isBehind) return ["loading", ""];
  if (view.isHeld) return ["held", `Held while text is selected.${age}`];
  return [summary.state == "measuring" ? "live" : summary.state, ""];
}

/** @type {() => void} */
function drawState() {
  const {summary} = view, [state, reason] = pageState();
  document.body.dataset.state = state;
  document.body.classList.toggle("outdated", ["unreachable", "hidden", "loading"].includes(state));
  $("status").className = state == "live" ? "ok" : "warn";
  patch($("status"), summary && state == "live" ? `● Live, ${clock(summary.to_unix)}` : "Not live");
  patch($("freeze"), view.isFrozen || view.chosen ? "Go live" : "Freeze");
  patch($("copy"), copyLabel("", "Copy as text"));
  for (const id of ["copy", "save"]) $(id).toggleAttribute("disabled", !summary);
  patch($("reason"), reason);
  $("banner").hidden = !reason;
  $("back").hidden = wantsLive() && state != "held";

  const [level, headline] = view.problem && !hasSelection() ? ["bad", "No data from the exporter"]
    : summary ? [summary.level, summary.headline] : ["", "Loading…"];
  $("headline").className = state == "loading" || state == "hidden" ? "" : level;
  patch($("headline"), headline);
  document.title = summary ? `${summary.host}: ${state == "hidden" ? "sched_exporter" : headline}` : "sched_exporter";
}

/** @type {(summary: Summary) => void} */
function drawSummary(summary) {
  // The state is that of the exporter now, which says nothing about a window in the past.
  const state = view.answered ? "measuring" : summary.state;
  for (const node of document.querySelectorAll("[data-needs]")) {
    const isOtherCollector = node.getAttribute("data-needs") != "sched" && (state == "off" || state == "down");
    node.toggleAttribute("hidden", state != "measuring" && !isOtherCollector);
  }
  patch($("host"), summary.host);
  patch($("window"), `${datedRange(periodOf(summary))} (${Math.round(summary.seconds)} s)`);
  patch($("notes"), ...summary.notes.map(note => el("li", {}, note)));
  for (const part of [drawFindings, drawTiles, drawWaits, drawCgroups, drawStalls, drawDetails]) part(summary);
}

/** @type {() => void} */
function draw() {
  const {summary, chosen} = view;
  if (summary) drawSummary(summary);
  drawState();
  drawHeatmap(view.history, chosen ?? (summary && (view.isFrozen || view.isHeld) ? periodOf(summary) : null));
}

/**
 * Fetches what the view lacks. Only a live view does so again and again.
 * @type {() => Promise<void>}
 */
async function refresh() {
  const mine = request = new AbortController(), began = performance.now();
  const deadline = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const {chosen} = view, isLive = wantsLive(), seconds = +valueOf("range");
  const [summary, history] = await Promise.allSettled([
    isLive || chosen != view.answered ? getSummary(chosen, mine.signal) : null,
    isLive || seconds != view.history?.seconds ? getHistory(view.history, seconds, mine.signal) : view.history,
  ]);
  clearTimeout(deadline);
  if (request != mine) return;

  view.problem = summary.status == "rejected" ? summary.reason.message
    : history.status == "rejected" ? history.reason.message : "";
  if (history.status == "fulfilled") view.history = history.value;
  if (summary.status == "fulfilled" && summary.value) {
    view.isHeld = isLive && !!view.summary && !view.answered && hasSelection();
    view.isBehind = !isLive;
    if (!view.isHeld) [view.summary, view.answered] = [summary.value, chosen];
  }
  // A slow exporter gets a rest between polls.
  const took = performance.now() - began;
  if (isLive) pollTimer = setTimeout(refresh, Math.max(POLL_MS - took, Math.min(took, POLL_MS)));
  draw();
}

/**
 * Drops the request under way, and starts over with what the user wants now.
 * @type {(change?: Partial<typeof view>) => void}
 */
function restart(change = {}) {
  clearTimeout(pollTimer);
  request?.abort();
  request = null;
  Object.assign(view, change);
  if (!wantsLive()) view.isBehind = true;
  draw();
  const isComplete = view.isFrozen && !view.chosen && +valueOf("range") == view.history?.seconds;
  if (!document.hidden && !isComplete) refresh();
}

/** @type {() => void} */
function goLive() {
  getSelection()?.removeAllRanges();
  restart({chosen: null, isFrozen: false, problem: ""});
}

/** @type {(column: Period | undefined) => void} */
function choose(column) {
  if (column) restart({chosen: column, isHeld: false, problem: ""});
}

/** @type {Record<string, (value: string) => void>} */
const ACTIONS = {
  sort: sortBy,
  expand: list => expanded.delete(list) || expanded.add(list),
  copy: commands => copyText(commands, commands, draw),
};

/** @type {() => void} */
function listen() {
  $("freeze").onclick = () => view.isFrozen || view.chosen ? goLive() : restart({isFrozen: true});
  $("back").onclick = goLive;
  $("copy").onclick = () => view.summary && copyText("", viewAsText(view.summary), draw);
  $("save").onclick = () => view.summary && saveView(view.summary);
  $("kind").onchange = $("search").oninput = window.onresize = draw;
  $("range").onchange = document.onvisibilitychange = () => restart();
  $("heatmap").onclick = event => choose(columnAt(event));
  $("heatmap").onmousemove = event => patch($("pointed"), describeCell(event));
  $("heatmap").onmouseleave = () => patch($("pointed"), HEATMAP_HINT);
  $("heatmap").onkeydown = event => {
    if (event.altKey || event.metaKey || !["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) return;
    event.preventDefault();
    choose(columnFor(event.key, view.chosen));
  };
  document.onkeydown = event => {
    if (event.key == "Escape" && event.target != $("search") && (!wantsLive() || view.isHeld)) goLive();
  };
  document.addEventListener("click", ({target}) => {
    if (!(target instanceof HTMLButtonElement) || !target.dataset.action) return;
    ACTIONS[target.dataset.action](target.value);
    draw();
  });
}

$("metrics").setAttribute("href", ROOT + $("metrics").getAttribute("href"));
patch($("kind"), ...Object.entries(WAIT_KINDS).map(([value, {label}]) => el("option", {value}, label)));
patch($("causes"), ...Object.entries(CAUSES).map(([cause, [color, meaning]]) => swatch(color, `${cause}: ${meaning}`)));
patch($("pointed"), HEATMAP_HINT);
listen();
restart();
