// Where the data comes from: the page itself, or the server of `npe view`.
//
// Rendering calls need() for each answer that the state calls for, and draws what is there. An
// answer is filed under its whole question, so it can never be shown for another. Those that a
// rendering no longer needs are given up.

const MOST_KEPT_ANSWERS = 30;
const WATCH_EVERY_MS = 2000;
const [STILL_WORKING, FILES_CHANGED] = [202, 409]; // HTTP statuses.
const NO_SERVER = "The server does not answer. Is npe view still running, and its SSH tunnel open?";
const OLD_TOKEN = "The server has another token now. Open the address that npe view printed.";

const embedded = JSON.parse(byId("data").textContent);
const isServed = !embedded;
const requests = new Map(); // By question. The one last needed is last.
const stamps = new Map(); // By key: the id of the run or the baseline, and the stamp of its files.
const server = { whyLost: null, changedRun: null };
let needed = new Set();

// The token leaves the address, so that a link can be shown to others.
function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) localStorage.setItem("token", given);
  history.replaceState(history.state, "", location.pathname + location.hash);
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
    throw new Error(
      question.changes.length
        ? "This file cannot simulate that change. Use npe view, or npe whatif --html."
        : "Only the longest ops are drawn in this file. " +
            "Choose this one with --id, or use npe view.",
    );
  }
  const op = await unpack(embedded.ops[index]);
  return kind === "op" ? op : op.advice;
}

async function callApi(method, path, parameters = [], body = undefined) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, {
    method,
    headers,
    body: JSON.stringify(body),
  }).catch(() => null);
  if (!response || response.status === 403) {
    server.whyLost = response ? OLD_TOKEN : NO_SERVER;
    throw new Error(server.whyLost);
  }
  const reply = await response
    .json()
    .catch(() => ({
      error: `The server failed with status ${response.status}; its terminal says why.`,
    }));
  if (reply.error && response.status !== FILES_CHANGED) throw new Error(reply.error);
  return { status: response.status, reply };
}

function idOf({ key, id }) {
  if (id == null) throw new Error(`there is no run '${key}'`);
  return id;
}

// The arguments of callApi() that ask a question.
function apiCall(kind, { run, baseline, position, changes, processors = [], span }) {
  if (kind === "workspace") return ["GET", "runs"];
  const path = `runs/${idOf(run)}`;
  const query = (more = {}) =>
    Object.entries({ wait: "no", ...(run.stamp && { stamp: run.stamp }), ...more });
  if (kind === "run") return ["GET", path, query()];
  if (["plan", "memory", "source"].includes(kind)) return ["GET", `${path}/${kind}`, query()];
  if (kind === "comparison") {
    return ["GET", `${path}/against/${idOf(baseline)}`, query({ summary: "yes" })];
  }
  const part = [
    ...query({ part: kind === "op" ? "result" : kind, ...span }),
    ...processors.map((index) => ["processor", index]),
  ];
  return changes.length
    ? ["POST", `${path}/ops/${position}/whatif`, part, changes]
    : ["GET", `${path}/ops/${position}`, part];
}

async function askServer(kind, question, request) {
  while (request.status === "pending") {
    const { status, reply } = await callApi(...apiCall(kind, question));
    if (status === FILES_CHANGED) await watchFiles().then(renderOnceReleased);
    else if (status !== STILL_WORKING) return reply;
    else if (request.status === "pending") request.onProgress?.(reply);
    else await callApi("DELETE", `jobs/${reply.job}`);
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
      (error) => settle({ status: "failed", error: error.message }),
    );
  }
  requests.set(key, request);
  needed.add(request);
  return request;
}

const isLoading = () => [...needed].some((request) => request.status === "pending");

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
    return html(
      "p",
      { class: "problem", role: "alert" },
      `${what}: ${request.error} `,
      isServed && retry,
    );
  }
  if (request.status === "cancelled") return problem(`${what}: cancelled. `, retry);
  if (request.status === "ready") return null;
  const [bar, text] = [
    html("progress", { "aria-label": what, value: 0 }),
    html("span", {}, `${what}…`),
  ];
  request.onProgress = ({ title, done }) => {
    if (done) bar.value = done;
    const share = done == null ? "waiting its turn" : `${number(100 * done)}%`;
    text.textContent = `${what}. ${title}: ${share}`;
  };
  const cancel = () => {
    request.status = "cancelled";
    render();
  };
  return html(
    "div",
    { class: "controls pending" },
    bar,
    text,
    isServed && button("Cancel", cancel),
  );
}

const watchedRuns = () => [state.run, state.baseline].filter(Boolean);

// A stamp is part of each question about its run, so new files make all of them new questions.
async function readStamps() {
  const runs = watchedRuns();
  const { reply } = await callApi(
    "GET",
    "runs/stamps",
    runs.map((run) => ["key", run]),
  );
  runs.forEach((run, i) => {
    if (stamps.has(run) && stamps.get(run).stamp !== reply[i].stamp) {
      server.changedRun = { run, time: new Date() };
    }
    stamps.set(run, { key: run, ...reply[i] });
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
