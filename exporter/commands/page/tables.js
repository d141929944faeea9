// The tables of stalls and of distributions.

const FEW_STALLS = 5;

/** @type {Record<string, string>} */
const HOLDERS = {interrupt: "interrupts", steal: "the hypervisor", idle: "nothing: the CPU was idle"};

/** @type {(task: Task) => Child[]} */
const taskCell = ({comm, cgroup, tid, is_realtime}) => [
  el("b", {}, isolated(comm)), " ", isolated(cgroupWords(cgroup)), " ",
  small(`tid ${tid}${is_realtime ? ", real-time" : ""}`),
];

/** @type {(stall: Stall) => Row} */
const stallRow = ({wait_seconds, is_ongoing, at_unix, cpu, task, held_by, held_seconds, ran}) => ({
  key: `${task.tid}`,
  cells: [
    duration(wait_seconds), is_ongoing ? el("b", {}, "ongoing") : clock(at_unix), `${cpu}`, taskCell(task),
    [...held_by == "task" && ran ? taskCell(ran) : [HOLDERS[held_by] ?? "not traced"],
     held_seconds ? small(`, for ${duration(held_seconds)}`) : ""],
  ],
});

/** @type {(summary: Summary) => void} */
function drawStalls({stalls}) {
  patch($("stalls"), ...tableParts(
    [...["Wait", "When", "CPU"].map(label => ({label, style: "number"})),
     {label: "Who waited"}, {label: "What held the CPU longest"}],
    shortened("stalls", stalls, FEW_STALLS).map(stallRow)));
  patch($("more-stalls"), ...expander("stalls", stalls.length, FEW_STALLS),
        stalls.length ? "" : el("p", {class: "dim"}, "No long wait in this window."));
}

/** @type {(heading: string, distributions: Distribution[], windowSeconds: number) => Element[]} */
function distributionTable(heading, distributions, windowSeconds) {
  const columns = ["Count/s", "Time/s", "Mean", "p50", "p99", "p99.9"].map(label =>
    ({label, style: ["Mean", "p99.9"].includes(label) ? "number optional" : "number"}));
  const rows = distributions.map(({name, count, seconds, p50, p99, p999, oldest_call_seconds}) => ({key: name, cells: [
    [isolated(name), oldest_call_seconds ? line(small(`a call has run for ${duration(oldest_call_seconds)}`)) : ""],
    countRate(count, windowSeconds),
    duration(count && windowSeconds ? seconds / windowSeconds : null),
    ...[count ? seconds / count : null, p50, p99, p999].map(duration),
  ]}));
  return tableParts([{label: heading}, ...columns], rows);
}

/** @type {(summary: Summary) => void} */
function drawWaits({waits, seconds, dropped}) {
  const labeled = waits.map(one => ({...one, name: WAIT_KINDS[one.name]?.label ?? one.name}));
  patch($("waits"), ...distributionTable("Waits", labeled, seconds));
  const counts = dropped.filter(({count}) => count).map(({name, count}) => `${count.toLocaleString("en")} ${name}`);
  patch($("dropped"), counts.length ? `Samples left out: ${counts.join(", ")}.` : "");
}

/** @type {(summary: Summary) => void} */
function drawDetails({oncpu, offcpu, softirqs, functions, hits, seconds}) {
  const hitRows = hits.map(({name, count}) =>
    ({key: name, cells: [isolated(name), countRate(count, seconds), count.toLocaleString("en")]}));
  /** @type {[id: string, title: string, parts: Element[]][]} */
  const tables = [
    ["oncpu", "How long do threads stay on a CPU?", distributionTable("Until", oncpu, seconds)],
    ["offcpu", "How long are they off it?", distributionTable("State", offcpu, seconds)],
    ["softirqs", "Softirqs", distributionTable("Vector", softirqs, seconds)],
    ["functions", "Probed functions", distributionTable("Function", functions, seconds)],
    ["hits", "Counted hits",
     tableParts([{label: "Target"}, {label: "Count/s", style: "number"}, {label: "Count", style: "number"}], hitRows)],
  ];
  patch($("details"), ...tables.filter(([, , parts]) => parts.length).map(([id, title, parts]) =>
    el("section", {"data-key": id}, el("h2", {}, title), el("table", {id, class: "figures"}, ...parts))));
}
