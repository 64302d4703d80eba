// The controls, and where the events come from.

const timeline = new Timeline();
const diagram = new Diagram(timeline, row => {
  showDetail(row);
  byId("detail").scrollTop = 0;
});
const lives = new Lives();
let state = "Connecting", problem = "", hasSecrets = false, drawPending = false, chartPending = false;

function receive(batch) {
  for (const event of batch) {
    addFiltersFor(event);
    lives.add(event);
    hasSecrets ||= Boolean(event.secrets);
    if (event.from === "api" || event.to === "api") document.body.classList.add("has-api");
  }
  if (timeline.add(batch)) diagram.redraw();
  drawChartSoon();
  if (drawPending) return;
  drawPending = true;
  requestAnimationFrame(() => {
    drawPending = false;
    diagram.draw();
    showState();
  });
}

function showView(view) {
  document.body.dataset.view = view;
  for (const name of ["events", "lives"]) byId(`show-${name}`).ariaPressed = name === view;
  if (view === "lives") drawChart(lives, openEvent);
  else diagram.draw();
}

// drawChartSoon draws the whole picture again, so it does that only once a second, and not under a held button.
function drawChartSoon() {
  if (chartPending) return;
  chartPending = true;
  setTimeout(() => {
    chartPending = false;
    if (byId("chart").matches(":active")) drawChartSoon();
    else if (document.body.dataset.view === "lives" && timeline.pausedAt === null) drawChart(lives, openEvent);
  }, 1000);
}

// openEvent goes from the picture to the diagram of one pod.
function openEvent(event, pod) {
  showView("events");
  (filters.pods.get(pod?.key) ?? byId("everything")).click();
  diagram.select(timeline.indexAt(event.serial));
}

// save writes what "crib trace -o json" would have.
function save() {
  const lines = timeline.events.map(({ serial, chars, ...event }) => JSON.stringify(event) + "\n");
  const dropped = timeline.received - lines.length;
  if (dropped > 0) {
    lines.unshift(JSON.stringify({ v: 1, time: timeline.events[0].time, kind: "missed", missed: dropped, text: "were dropped by the page" }) + "\n");
  }
  const link = Object.assign(element("a"), { href: URL.createObjectURL(new Blob(lines)), download: "trace.jsonl" });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function changeView(change) {
  Object.assign(timeline.view, change);
  timeline.rebuild();
  diagram.redraw();
  showState();
}

function togglePause() {
  if (state !== "Live" && timeline.pausedAt === null) return;
  timeline.pausedAt = timeline.pausedAt === null ? timeline.received : null;
  changeView({});
  if (timeline.pausedAt === null) diagram.showLatest();
}

function showState() {
  const { pausedAt, received, missed, events } = timeline, paused = pausedAt !== null, dropped = received - events.length;
  // Set only text that has changed, or screen readers would read it out again.
  const setText = (id, text) => byId(id).textContent !== text && (byId(id).textContent = text);
  document.body.dataset.state = paused && state === "Live" ? "Paused" : state;
  setText("state", document.body.dataset.state);
  setText("count", joinParts(pluralize(received, "event"), paused && `${(received - pausedAt).toLocaleString("en")} waiting`));
  setText("pause", paused ? "Resume" : "Pause");
  setText("notice", joinParts(
    problem,
    hasSecrets && "This trace is not redacted: it may show secrets",
    missed > 0 && `${pluralize(missed, "event")} missed`,
    dropped > 0 && `${pluralize(dropped, "old event")} dropped from this page, polling and data first`,
  ));
  byId("pause").hidden = state !== "Live" && !paused;
  byId("empty").hidden = received > 0 || state !== "Live";
}

function setState(newState, newProblem = "") {
  [state, problem] = [newState, escapeControls(newProblem)];
  if (state === "Saved trace" && !diagram.selected) diagram.showStart();
  showState();
}

// connect never reconnects, because the server would send the past events a second time.
function connect() {
  const source = new EventSource(`events${location.search}`);
  const end = (...stateAndProblem) => {
    source.close();
    setState(...stateAndProblem);
  };
  source.onopen = () => setState("Live");
  source.onerror = () => end("Ended", "crib trace is no longer running. Start it again, and open its new URL");
  source.addEventListener("batch", ({ data }) => receive(JSON.parse(data)));
  source.addEventListener("complete", () => end("Saved trace"));
  source.addEventListener("gone", ({ data }) => end("Ended", `Nothing more will come: ${JSON.parse(data)}`));
}

function load() {
  for (const script of document.querySelectorAll("script.batch")) {
    receive(JSON.parse(script.textContent));
    script.remove();
  }
  setState("Saved trace");
}

const keys = {
  ArrowDown: () => diagram.move(1),
  ArrowUp: () => diagram.move(-1),
  PageDown: () => diagram.movePages(1),
  PageUp: () => diagram.movePages(-1),
  Home: () => diagram.select(0),
  End: () => {
    diagram.select(Infinity);
    diagram.showLatest();
  },
  Escape: showEverything,
  " ": togglePause,
};

document.addEventListener("keydown", press => {
  // Leave the key to an element that has its own use for it.
  const taken = press.key === " " ? press.target.closest("button, input")
    : press.key !== "Escape" && (press.target.closest("aside") || document.body.dataset.view === "lives");
  if (taken || press.ctrlKey || press.altKey || press.metaKey || !Object.hasOwn(keys, press.key)) return;
  press.preventDefault();
  keys[press.key]();
});
// A control that was clicked would keep the focus, and with it the space bar. One that the keyboard reached is :focus-visible.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(":is(button, input):not(:focus-visible)")) target.blur();
});
byId("show-events").onclick = () => showView("events");
byId("show-lives").onclick = () => showView("lives");
byId("save").onclick = save;
byId("everything").onclick = showEverything;
byId("pause").onclick = togglePause;
byId("latest").onclick = () => diagram.showLatest();
byId("fold").onchange = ({ target }) => changeView({ fold: target.checked });
byId("sum").onchange = ({ target }) => changeView({ sum: target.checked });

showView("events");
showEverything();
if (document.body.dataset.served === "true") connect();
else load();
