// The lists of nodes, pods and sessions, each of which narrows the diagram.

const MAX_FILTERS = 500; // in each list; the oldest are removed
const SESSION_METHODS = ["Exec", "Attach", "PortForward"];

const filters = { nodes: new Map(), pods: new Map(), sessions: new Map() };

// A reboot or the kubelet's restart explains what happens to any pod or session.
const concernsAll = event => ["node", "process"].includes(event.kind);

function addFiltersFor(event) {
  const key = podKey(event), { call, method } = event;
  if (event.node && !filters.nodes.has(event.node)) {
    addFilterButton("nodes", event.node, [event.node], other => other.node === event.node);
    byId("nodes").hidden = byId("nodes-title").hidden = filters.nodes.size < 2;
  }
  if (key) addFilterButton("pods", key, [podOf(event), event.namespace], other => concernsAll(other) || podKey(other) === key);
  if (!SESSION_METHODS.includes(method)) return;
  addFilterButton("sessions", call, [`${method} #${call}`, subjectOf(event)], other => concernsAll(other) || other.call === call);
  if (event.upgrade?.transport) filters.sessions.get(call).firstChild.data = escapeControls(`${method} #${call} · ${event.upgrade.transport}`);
}

function addFilterButton(list, key, [name, note], passes) {
  const buttons = filters[list];
  if (buttons.has(key)) return;
  const button = element("button", "", name, note && element("small", "", note));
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

const showEverything = () => filterBy(byId("everything"), () => true);
