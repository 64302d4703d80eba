// The controls, and where the events come from.

const MAX_FILTERS = 500; // in each list; the oldest are removed
const SESSION_METHODS = ["Exec", "Attach", "PortForward"];

const timeline = new Timeline();
const diagram = new Diagram(timeline, row => {
  showDetail(row);
  byId("detail").scrollTop = 0;
});
const filters = { pods: new Map(), sessions: new Map() };
let state = "Connecting", problem = "", drawPending = false;

function receive(batch) {
  for (const event of batch) {
    const pod = podOf(event), { call, method } = event;
    if (pod) addFilterButton("pods", pod, [pod], other => podOf(other) === pod);
    if (SESSION_METHODS.includes(method)) {
      addFilterButton("sessions", call, [`${method} #${call}`, containerOf(event) || pod], other => other.call === call);
    }
  }
  if (timeline.add(batch)) diagram.redraw();
  if (drawPending) return;
  drawPending = true;
  requestAnimationFrame(() => {
    drawPending = false;
    diagram.draw();
    showState();
  });
}

function addFilterButton(list, key, [name, note], passes) {
  const buttons = filters[list];
  if (buttons.has(key)) return;
  const button = element("button", "", name, note && element("small", "", note));
  button.title = button.firstChild.data;
  button.onclick = () => filterBy(button, passes);
  buttons.set(key, button);
  byId(list).append(button);
  if (buttons.size > MAX_FILTERS) {
    const [oldest] = [...buttons].find(([, other]) => other.ariaCurrent !== "true");
    buttons.get(oldest).remove();
    buttons.delete(oldest);
  }
}

function filterBy(button, passes) {
  document.querySelector("nav [aria-current]")?.removeAttribute("aria-current");
  button.ariaCurrent = "true";
  changeView({ passes });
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
  source.addEventListener("gone", ({ data }) => end("Ended", `The sandbox has gone: ${JSON.parse(data)}`));
}

function load() {
  for (const script of document.querySelectorAll("script.batch")) {
    receive(JSON.parse(script.textContent));
    script.remove();
  }
  setState("Saved trace");
}

const showEverything = () => filterBy(byId("everything"), () => true);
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
  const taken = press.target.closest(press.key === " " ? "button, input, aside" : "aside");
  if (taken || press.ctrlKey || press.altKey || press.metaKey || !Object.hasOwn(keys, press.key)) return;
  press.preventDefault();
  keys[press.key]();
});
byId("everything").onclick = showEverything;
byId("pause").onclick = togglePause;
byId("latest").onclick = () => diagram.showLatest();
byId("fold").onchange = ({ target }) => changeView({ fold: target.checked });
byId("sum").onchange = ({ target }) => changeView({ sum: target.checked });

showEverything();
if (document.body.dataset.served === "true") connect();
else load();
