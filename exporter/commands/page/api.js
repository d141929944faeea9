// Requests to the exporter.

const TIMEOUT_MS = 5000, OVERLAP_SECONDS = 3, MOST_HISTORY_SECONDS = 900;

// The exporter serves this page at its root, so any path in the address is a proxy's prefix.
const ROOT = location.origin + location.pathname.replace(/\/$/, "");

/** @type {(route: string, parameters: Record<string, string>) => string} */
const urlOf = (route, parameters) => `${ROOT}${route}?${new URLSearchParams(parameters)}`;

/**
 * What came in place of the JSON, which is often a proxy's error or its sign-in page.
 * @type {(route: string, response: Response, body: string) => string}
 */
function describeAnswer(route, response, body) {
  if (response.type == "opaqueredirect") return `${route} answered with a redirect. Reload if you need to sign in.`;
  const type = response.headers.get("Content-Type")?.split(";")[0] ?? "no content type";
  const gist = (/<title[^>]*>([^<]*)/i.exec(body)?.[1] ?? body).trim().replace(/\s+/g, " ").slice(0, 160);
  const what = response.ok ? `${type} that is not the exporter's JSON` : `status ${response.status}`;
  return `${route} answered with ${what}${gist ? `: “${gist}”` : "."}`;
}

/**
 * Throws an Error whose message is for the user. `list` names an array that every true answer has.
 * @type {(route: string, parameters: Record<string, string>, list: string, signal: AbortSignal) => Promise<any>}
 */
async function getJson(route, parameters, list, signal) {
  let response, body;
  try {
    response = await fetch(urlOf(route, parameters), {signal, cache: "no-store", redirect: "manual"});
    body = await response.text();
  } catch {
    throw new Error(signal.aborted ? `No answer in ${TIMEOUT_MS / 1000} s.` : "The connection failed.");
  }
  try {
    const answer = JSON.parse(body);
    if (response.ok && Array.isArray(answer[list])) return answer;
  } catch {
    // Described below.
  }
  throw new Error(describeAnswer(route, response, body));
}

/**
 * Without a period, the last ten seconds.
 * @type {(period: Period | null, signal: AbortSignal) => Promise<Summary>}
 */
function getSummary(period, signal) {
  if (!period) return getJson("/summary", {seconds: "10"}, "findings", signal);
  const seconds = Math.max(1, period.to_unix - period.from_unix);
  return getJson("/summary", {to: period.to_unix.toFixed(3), seconds: seconds.toFixed(3)}, "findings", signal);
}

/** @typedef {WaitHistory & {seconds: number, askedMs: number}} KeptHistory */

/**
 * The last `seconds` of history. Asks only for what `kept` lacks, unless the answer does not join up with that, as
 * after a restart or a step of the clock.
 * @type {(kept: KeptHistory | null, seconds: number, signal: AbortSignal) => Promise<KeptHistory>}
 */
async function getHistory(kept, seconds, signal) {
  const askedMs = Date.now();
  /** @type {(last: number) => Promise<WaitHistory>} */
  const get = last => getJson("/history", {seconds: `${last}`}, "records", signal);
  const missing = kept ? Math.ceil(Math.abs(askedMs - kept.askedMs) / 1000) + OVERLAP_SECONDS : MOST_HISTORY_SECONDS;

  if (kept && kept.seconds >= seconds && missing < seconds) {
    const {now_unix, records} = await get(missing);
    const joint = kept.records.findIndex(record => Math.abs(record.from_unix - records[0]?.from_unix) < 0.05);
    if (joint >= 0) {
      const older = kept.records.slice(0, joint).filter(record => record.to_unix > now_unix - seconds);
      return {now_unix, records: [...older, ...records], seconds, askedMs};
    }
  }
  return {...await get(seconds), seconds, askedMs};
}
