// The answers of /summary and /history, as far as the page reads them. Only the type checker reads this file.

type Level = "ok" | "warn" | "bad";
type WaitKind = "wakeup" | "preempted" | "low_priority" | "throttled";

interface Distribution {
  name: string;
  count: number;
  seconds: number;
  slow_share: number;
  p50: number | null;
  p90: number | null;
  p99: number | null;
  p999: number | null;
  oldest_call_seconds?: number;
}

interface Finding {
  cgroup: string;
  cause: string;
  level: Level;
  text: string;
  cure: {advice: string, commands: string[]};
}

interface Cgroup {
  cgroup: string;
  path: string;
  command: string;
  alias: string;
  title: string;
  oncpu_seconds: number;
  wait_seconds: number;
  throttled_seconds: number;
  lost_share: number;
  causes: Record<string, number>;
  interrupted: Record<string, number>;
  blocked: Record<string, number>;
  culprits: {name: string, seconds: number}[];
  kernel_threads: {name: string, seconds: number}[];
  threads: {name: string, share: number}[];
  waits: Distribution;
}

interface Task {
  comm: string;
  tid: number;
  cgroup: string;
  is_realtime: boolean;
}

interface Stall {
  wait_seconds: number;
  at_unix: number;
  is_ongoing: boolean;
  cpu: number;
  task: Task;
  held_by: string;
  held_seconds: number;
  ran: Task | null;
}

interface Summary {
  host: string;
  version: string;
  to_unix: number;
  seconds: number;
  state: "measuring" | "paused" | "stale" | "off" | "down";
  level: Level;
  headline: string;
  notes: string[];
  cpus: number;
  has_cgroups: boolean;
  has_profiles: boolean;
  findings: Finding[];
  more_findings: number;
  waits: Distribution[];
  oncpu: Distribution[];
  offcpu: Distribution[];
  softirqs: Distribution[];
  functions: Distribution[];
  hits: {name: string, count: number}[];
  dropped: {name: string, count: number}[];
  longest_wait_seconds: number;
  oldest_wait_seconds: number;
  cgroups: Cgroup[];
  idle_cgroups: string[];
  stalls: Stall[];
}

interface Period {
  from_unix: number;
  to_unix: number;
}

/** Entry i of a list counts the waits of up to 2^(i-20) s that are too long for the entry before. */
type WaitRecord = Period & Record<WaitKind, number[]>;

interface WaitHistory {
  now_unix: number;
  records: WaitRecord[];
}
