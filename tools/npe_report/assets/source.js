// Where the data comes from: the page itself, or the server of `npe view`.
//
// Rendering calls need() for each answer that the state calls for, and draws what is there. An
// answer is filed under its whole question, so it can never be shown for another. Those that a
// rendering no longer needs are given up.

const MOST_KEPT_ANSWERS = 30;
const WATCH_EVERY_MS = 2000;
const NO_SERVER = "The server does not answer. Is npe view still running, and its SSH tunnel open?";
const OLD_TOKEN = "The server has another token now. Open the address that npe view printed.";

const embedded = JSON.parse(byId("data").textContent);
const isServed = !embedded;
const requests = new Map();  // By question. The one last needed is last.
const stamps = new Map();  // Of the files of the run and the baseline, by name.
const server = { whyLost: null, changedRun: null };
let needed = new Set();

// The token leaves the address, so that a link can be shown to others.
function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
  // Another tab has opened the address of a new server on this port.
  addEventListener("storage", ({ key }) => key === "token" && location.reload());
  return localStorage.getItem("token");
}

const token = isServed && takeToken();

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(unzipped).json();
}

const embeddedOverview = embedded && unpack(embedded.overview);

async function askFile(kind, question) {
  const overview = await embeddedOverview;
  if (kind !== "op" && kind !== "advice") return overview[kind];
  const wanted = JSON.stringify([question.op, question.changes]);
  const index = overview.ops.findIndex((one) => JSON.stringify(one) === wanted);
  if (index < 0) {
    throw new Error(question.changes.length
      ? "This file cannot simulate that change. Use npe view, or npe whatif --html."
      : "Only the longest ops are drawn in this file. Choose this one with --id, or use npe view.");
  }
  const op = await unpack(embedded.ops[index]);
  return kind === "op" ? op : op.advice;
}

async function post(kind, question) {
  const request = { method: "POST", body: JSON.stringify(question),
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` } };
  const response = await fetch(`ask/${kind}`, request).catch(() => null);
  if (!response || response.status === 403) {
    server.whyLost = response ? OLD_TOKEN : NO_SERVER;
    throw new Error(server.whyLost);
  }
  if (!response.ok) {
    throw new Error(`The server failed with status ${response.status}; its terminal says why.`);
  }
  const reply = await response.json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

async function askServer(kind, question, request) {
  while (request.status === "pending") {
    const reply = await post(kind, question);
    if ("answer" in reply) return reply.answer;
    if (reply.is_stale) await watchFiles().then(renderOnceReleased);
    else if (request.status === "pending") request.onProgress?.(reply);
    else await post("cancel", { job: reply.job });
  }
  return null;
}

// The request has a status: pending, ready with a value, failed with an error, or cancelled.
function need(kind, question = {}) {
  const key = JSON.stringify([kind, question]);
  const request = requests.get(key) ?? { key, status: "pending" };
  const settle = (outcome) => {
    if (request.status !== "pending") return;
    Object.assign(request, outcome);
    renderOnceReleased();
  };
  if (!requests.delete(key)) {
    (isServed ? askServer : askFile)(kind, question, request).then(
      (value) => settle({ status: "ready", value }),
      (error) => settle({ status: "failed", error: error.message }));
  }
  requests.set(key, request);
  needed.add(request);
  return request;
}

function dropUnneeded() {
  for (const [key, request] of requests) {
    if (needed.has(request)) continue;
    if (request.status === "pending") request.status = "cancelled";
    if (request.status !== "ready" || requests.size > MOST_KEPT_ANSWERS) requests.delete(key);
  }
  needed = new Set();
}

// What stands in for an answer that is not there.
function notice(request, what) {
  const retry = button("Try again", () => {
    requests.delete(request.key);
    render();
  });
  if (request.status === "failed") {
    return html("p", { class: "problem", role: "alert" }, `${what}: ${request.error} `,
      isServed && retry);
  }
  if (request.status === "cancelled") return problem(`${what}: cancelled. `, retry);
  if (request.status === "ready") return null;
  const [bar, text] = [html("progress", { "aria-label": what }), html("span", {}, `${what}…`)];
  request.onProgress = ({ title, done }) => {
    if (done) bar.value = done;
    text.textContent =
      `${what}. ${title}: ${done == null ? "waiting its turn" : `${number(100 * done)}%`}`;
  };
  const cancel = () => {
    request.status = "cancelled";
    render();
  };
  return html("div", { class: "controls pending" }, bar, text,
    isServed && button("Cancel", cancel));
}

const watchedRuns = () => [state.run, state.baseline].filter(Boolean);

// A stamp is part of each question about its run, so new files make all of them new questions.
async function readStamps() {
  const runs = watchedRuns();
  const { answer } = await post("stamps", { runs });
  runs.forEach((run, i) => {
    if (stamps.has(run) && stamps.get(run) !== answer[i]) {
      server.changedRun = { run, time: new Date() };
    }
    stamps.set(run, answer[i]);
  });
  for (const [key, request] of requests) if (request.error === NO_SERVER) requests.delete(key);
  server.whyLost = null;
}

let watching = null;

// One request at a time, since an older stamp must not arrive after a newer one.
const watchFiles = () => (watching ??= readStamps().finally(() => (watching = null)));
const watchQuietly = () =>
  watchFiles().then(renderOnceReleased, () => server.whyLost && renderOnceReleased());

// The runs' stamps are asked for when they come into view, and then every so often.
function keepStampsCurrent() {
  for (const run of stamps.keys()) if (!watchedRuns().includes(run)) stamps.delete(run);
  if (!server.whyLost && watchedRuns().some((run) => !stamps.has(run))) watchQuietly();
}

if (isServed) setInterval(() => document.hidden || watchQuietly(), WATCH_EVERY_MS);
