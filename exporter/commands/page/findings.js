// The top of the page: the exporter's findings and cures as it words them, and the key figures.

const FEW_FINDINGS = 2;

/** @type {(finding: Finding) => Element} */
function findingCard({cgroup, cause, level, text, cure}) {
  const commands = cure.commands.join("\n");
  return el("div", {class: `finding ${level}`, "data-key": `${cause} ${cgroup}`},
    el("p", {}, text),
    cure.advice && el("p", {}, el("b", {}, "What to do: "), cure.advice),
    commands && el("div", {class: "commands"}, el("pre", {}, commands),
      el("button", {"data-action": "copy", value: commands, "aria-label": "Copy the commands"},
         copyLabel(commands, "Copy"))));
}

/** @type {(summary: Summary) => void} */
function drawFindings({findings, more_findings}) {
  const shown = shortened("findings", findings, FEW_FINDINGS);
  const isCut = more_findings > 0 && shown.length == findings.length;
  patch($("findings"), ...shown.map(findingCard),
    el("div", {class: "more"}, ...expander("findings", findings.length, FEW_FINDINGS),
       isCut ? el("p", {class: "dim"}, `The exporter left out ${more_findings} more.`) : ""));
}

/** @type {(summary: Summary) => void} */
function drawTiles({waits: [all, wakeups], seconds, cpus, longest_wait_seconds, oldest_wait_seconds}) {
  patch($("tiles"), ...[
    [wakeups.count ? percent(wakeups.slow_share) : NONE, "of wakeups wait over 7.8\u00a0ms"],
    [duration(wakeups.p99), "p99 wait after a wakeup"],
    [duration(Math.max(longest_wait_seconds, oldest_wait_seconds) || null),
     oldest_wait_seconds > longest_wait_seconds ? "longest wait, and not over" : "longest wait"],
    [seconds ? (all.seconds / seconds).toFixed(2) : NONE,
     `threads waiting, on\u00a0${cpus}\u00a0CPU${cpus == 1 ? "" : "s"}`],
  ].map(([value, label]) => el("p", {}, el("b", {}, value), " ", small(label))));
}
