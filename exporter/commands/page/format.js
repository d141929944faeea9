// Figures, times and names as text.

const NONE = "–";

/** @type {(values: number[]) => number} */
const sum = values => values.reduce((a, b) => a + b, 0);

/** @type {(value: number) => string} */
const round = value => (+value.toPrecision(3)).toLocaleString("en", {maximumSignificantDigits: 3});

/** @type {(share: number) => string} */
const percent = share => share > 0 && share < 0.001 ? "< 0.1%"
  : `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;

/** @type {(seconds: number | null) => string} */
function duration(seconds) {
  if (seconds === null) return NONE;
  const rounded = +seconds.toPrecision(3);
  if (!rounded || rounded >= 1) return `${round(rounded)} s`;
  return rounded < 1e-3 ? `${round(rounded * 1e6)} µs` : `${round(rounded * 1e3)} ms`;
}

/**
 * Thread time for each second of a window.
 * @type {(seconds: number, windowSeconds: number) => string}
 */
const timeRate = (seconds, windowSeconds) => seconds && windowSeconds ? `${duration(seconds / windowSeconds)}/s` : NONE;

/** @type {(count: number, windowSeconds: number) => string} */
const countRate = (count, windowSeconds) => windowSeconds ? round(count / windowSeconds) : NONE;

/** @type {(unix: number) => string} */
const clock = unix => new Date(unix * 1000).toLocaleTimeString("en-GB");

/** @type {(unix: number) => string} */
function day(unix) {
  const date = new Date(unix * 1000);
  return [date.getFullYear(), date.getMonth() + 1, date.getDate()].map(n => `${n}`.padStart(2, "0")).join("-");
}

/** @type {(unix: number) => string} */
function zone(unix) {
  const east = -new Date(unix * 1000).getTimezoneOffset();
  const parts = [Math.floor(Math.abs(east) / 60), Math.abs(east) % 60].map(n => `${n}`.padStart(2, "0"));
  return east ? `UTC${east < 0 ? "-" : "+"}${parts.join(":")}` : "UTC";
}

/** @type {(summary: Summary) => Period} */
const periodOf = ({to_unix, seconds}) => ({from_unix: to_unix - seconds, to_unix});

/** @type {(period: Period) => string} */
const clockRange = ({from_unix, to_unix}) => `${clock(from_unix)} to ${clock(to_unix)}`;

/** @type {(period: Period) => string} */
const datedRange = period => `${day(period.from_unix)} ${clockRange(period)} ${zone(period.to_unix)}`;

/** @type {(cgroup: string) => string} */
const cgroupWords = cgroup => cgroup == "/" ? "the root cgroup" : cgroup;
