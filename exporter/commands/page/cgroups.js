// The table of cgroups: who waited, why, and because of whom.

const FEW_CGROUPS = 10, FEW_CULPRITS = 3, PROFILE_SECONDS = 10;

/**
 * The dashboards use the same colors.
 * @type {Record<string, [color: string, meaning: string]>}
 */
const CAUSES = {
  neighbor: ["#d55e00", "another cgroup"],
  self: ["#0072b2", "its own threads"],
  kernel: ["#cc79a7", "kernel threads"],
  interrupt: ["#e6b800", "soft and hard interrupts"],
  steal: ["#56b4e9", "the hypervisor"],
  idle: ["#009e73", "the CPU was waking up"],
  unknown: ["#8a939e", "not traced"],
};

/** @type {Record<string, {label: string, of: (cgroup: Cgroup) => number}>} */
const CGROUP_FIGURES = {
  lost: {label: "Lost", of: cgroup => cgroup.lost_share},
  waiting: {label: "Waiting", of: cgroup => cgroup.wait_seconds},
  running: {label: "Running", of: cgroup => cgroup.oncpu_seconds},
  throttled: {label: "Throttled", of: cgroup => cgroup.throttled_seconds},
  p99: {label: "p99 wait", of: cgroup => cgroup.waits.p99 ?? 0},
};

/** With an empty `by`, the exporter's order: most lost time first. */
let sorting = {by: "", isReversed: false};

/** @type {(by: string) => void} */
function sortBy(by) {
  sorting = by != sorting.by ? {by, isReversed: false} : {by: sorting.isReversed ? "" : by, isReversed: true};
}

/** @typedef {{name: string, active?: Cgroup}} Listed */

/** @type {(listed: Listed[]) => Listed[]} */
function sorted(listed) {
  const {by, isReversed} = sorting;
  /** @type {(one: Listed) => number} */
  const figure = ({active}) => active ? CGROUP_FIGURES[by].of(active) : -1;
  /** @type {(a: Listed, b: Listed) => number} */
  const compare = (a, b) => by == "name" ? a.name.localeCompare(b.name, "en", {numeric: true}) : figure(b) - figure(a);
  return by ? [...listed].sort((a, b) => isReversed ? compare(b, a) : compare(a, b)) : listed;
}

/** @type {(one: Listed, words: string[]) => boolean} */
function isMatch({name, active}, words) {
  const more = active
    ? [active.path, active.title, active.alias, active.command, ...active.threads.map(t => t.name)] : [];
  const text = [cgroupWords(name), name, ...more].join(" ").toLowerCase();
  return words.every(word => text.includes(word));
}

/** @type {(cgroup: Cgroup, hasProfiles: boolean) => Child[]} */
function nameCell({cgroup, path, alias, command, threads}, hasProfiles) {
  const known = new Set([alias, command, ...threads.slice(0, 2).map(thread => thread.name)].filter(Boolean));
  const stalls = el("a", {href: urlOf("/stalls", {cgroup}), title: "Its longest waits now, as JSON"}, "stalls");
  const profile = hasProfiles && path.startsWith("/") ? el("a", {
    href: urlOf("/debug/pprof/offcpu", {seconds: `${PROFILE_SECONDS}`, cgroup: path}), download: "offcpu.pb.gz",
    title: `Record for ${PROFILE_SECONDS} s where it is off the CPU, for pprof`}, "profile") : "";
  return [line(el("b", {}, isolated(cgroupWords(cgroup)))),
          line(small(known.size ? isolated([...known].join(", ")) : "", " ",
                     el("span", {class: "control"}, stalls, " ", profile)))];
}

/** @type {(cgroup: Cgroup, seconds: number) => Child[]} */
function causesCell({causes, interrupted, blocked, kernel_threads, oncpu_seconds}, seconds) {
  const ranked = Object.entries(causes).filter(([cause, n]) => n > 0 && cause != "low_priority")
    .sort((a, b) => b[1] - a[1]);
  const total = sum(ranked.map(([, n]) => n));
  const families = kernel_threads.slice(0, 2).map(({name}) => name).join(", ");
  const shares = ranked.filter(([, n]) => n >= total / 100).slice(0, 3).map(([cause, n]) =>
    `${cause} ${percent(n / total)}${cause == "kernel" && families ? ` (${families})` : ""}`);
  const bar = ranked.map(([cause, n]) => el("span", {
    title: `${cause}: ${timeRate(n, seconds)}`,
    style: `flex: ${100 * n / total}; background: ${(CAUSES[cause] ?? CAUSES.unknown)[0]}`}));
  const besides = [
    ...causes.low_priority ? [`waits ${timeRate(causes.low_priority, seconds)} at low priority`] : [],
    ...Object.entries(interrupted).filter(([, n]) => oncpu_seconds && n >= oncpu_seconds / 20 && n >= seconds / 1000)
      .map(([by, n]) => `${by} takes ${percent(n / oncpu_seconds)} of its running time`),
    ...Object.entries(blocked).filter(([, n]) => n && n >= seconds / 100)
      .map(([state, n]) => `blocked ${timeRate(n, seconds)} (${state})`),
  ];
  return [...total ? [el("div", {class: "bar"}, ...bar), line(small(shares.join(", ")))] : [],
          ...besides.map(text => line(small(text)))];
}

/**
 * Shares are of all time lost to neighbors, so that what has no name does not count against those that have one.
 * @type {(cgroup: Cgroup) => Child[]}
 */
function culpritsCell({culprits, causes}) {
  const total = Math.max(causes.neighbor, sum(culprits.map(culprit => culprit.seconds)));
  const shown = culprits.filter(({seconds}, i) => seconds > 0 && (i < FEW_CULPRITS || seconds >= total / 20));
  const rest = total - sum(shown.map(culprit => culprit.seconds));
  return [...shown.map(({name, seconds}) => line(`${percent(seconds / total)} `, isolated(cgroupWords(name)))),
          ...rest > total / 100 ? [line(`${percent(rest / total)} `, small("others"))] : []];
}

/** @type {(one: Listed, summary: Summary) => Row} */
function cgroupRow({name, active}, {seconds, has_profiles}) {
  return {key: name, cells: active ? [
    nameCell(active, has_profiles), percent(active.lost_share), timeRate(active.wait_seconds, seconds),
    timeRate(active.oncpu_seconds, seconds), timeRate(active.throttled_seconds, seconds), duration(active.waits.p99),
    causesCell(active, seconds), culpritsCell(active),
  ] : [[line(el("b", {}, isolated(cgroupWords(name)))), line(small("idle: it neither ran nor waited"))],
       "", "", "", "", "", "", ""]};
}

/** @type {(by: string, label: string) => Column} */
const sortable = (by, label) => ({
  label, sort: by, style: by == "name" ? undefined : "number",
  order: by != sorting.by ? undefined : (by == "name") == sorting.isReversed ? "descending" : "ascending",
});

/** @type {(summary: Summary) => void} */
function drawCgroups(summary) {
  const search = valueOf("search").trim(), words = search.toLowerCase().split(/\s+/);
  const matching = sorted([...summary.cgroups.map(active => ({name: active.cgroup, active})),
                           ...summary.idle_cgroups.map(name => ({name}))].filter(one => isMatch(one, words)));
  // The row that has the focus stays, even if it is no longer among the first.
  const focused = document.activeElement?.closest("#cgroups tbody tr")?.getAttribute("data-key");
  const shown = new Set([...shortened("cgroups", matching, FEW_CGROUPS),
                         ...matching.filter(one => one.name == focused)]);

  patch($("cgroups"), ...tableParts(
    [sortable("name", "Cgroup"), ...Object.entries(CGROUP_FIGURES).map(([by, {label}]) => sortable(by, label)),
     {label: "Why it waited"}, {label: "Which neighbors"}],
    [...shown].map(one => cgroupRow(one, summary))));
  const remark = !summary.has_cgroups ? "No cgroup is measured."
    : search ? `${matching.length || "No"} cgroup${matching.length > 1 ? "s match" : " matches"} “${search}”.`
    : matching.length ? "" : "No cgroup ran or waited.";
  patch($("more"), ...expander("cgroups", matching.length, FEW_CGROUPS), remark && el("p", {class: "dim"}, remark));
  $("causes").hidden = !matching.length;
}
