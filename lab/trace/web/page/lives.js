// What became of each pod: its sandboxes and containers as spans of time, and what went wrong as marks.

const MAX_LIVES = 500; // the oldest pods are removed
const MAX_SPANS = 2000; // and the oldest spans and marks of one pod
const NODE_DOWN = ["power-cut", "reboot", "graceful-reboot"];

// exitOf returns the code with which a container's main process ended. Older traces have it only in the text.
function exitOf(event) {
  if (event.kind !== "step" || event.method !== "StartContainer" || event.from !== "container") return undefined;
  return event.exitCode ?? Number(event.text?.match(/code (\d+)/)?.[1] ?? 0);
}

function markOf(event) {
  if (event.kind === "fault") return "fault";
  if (event.kind === "event") return { Unhealthy: "probe", BackOff: "backoff" }[event.action];
  if (event.kind === "reply" && failed(event)) return event.probe ? "probe" : "error";
}

class Lives {
  pods = new Map(); // each has a name, spans, marks and a count of crashes
  node = []; // marks across all pods
  start = Infinity;
  end = 0;

  add(event) {
    const at = Date.parse(event.time), key = podKey(event);
    this.start = Math.min(this.start, at);
    this.end = Math.max(this.end, at);
    if (event.kind === "node" || (event.kind === "process" && !["server-started", "time-jumped"].includes(event.action))) {
      keep(this.node, { type: "node", at, event });
    }
    // A container that dies with its node has not crashed.
    if (event.kind === "node" && NODE_DOWN.includes(event.action)) this.#eachOpen(span => (span.stopping = true));
    if (event.action === "server-ended") this.#eachOpen(span => span.stopping && (span.to = at));
    if (key && !event.polling) this.#addToPod(this.#pod(key, event), event, at);
  }

  #eachOpen(change, pods = this.pods.values()) {
    for (const pod of pods) pod.spans.filter(span => span.to === undefined).forEach(change);
  }

  #pod(key, event) {
    if (!this.pods.has(key)) this.pods.set(key, { key, name: podOf(event), namespace: event.namespace, spans: [], marks: [], crashes: 0 });
    if (this.pods.size > MAX_LIVES) this.pods.delete(this.pods.keys().next().value);
    return this.pods.get(key);
  }

  #addToPod(pod, event, at) {
    const { kind, method } = event, lane = containerOf(event) ?? "", succeeded = kind === "reply" && !failed(event);
    const spanOf = id => pod.spans.findLast(span => span.id === id);
    const code = exitOf(event), mark = markOf(event);
    if (mark) keep(pod.marks, { type: mark, lane, at, event });
    if (succeeded && method === "RunPodSandbox") keep(pod.spans, { id: event.pod, lane: "", from: at, event });
    if (kind === "step" && method === "StartContainer" && event.from === "server" && event.to === "container") {
      keep(pod.spans, { id: event.container, lane, from: at, event });
    }
    if (kind === "call" && /^(Stop|Remove)(Container|PodSandbox)$/.test(method)) {
      const stopped = span => (event.container ? span.id === event.container : span.event.pod === event.pod);
      this.#eachOpen(span => (span.stopping ||= stopped(span)), [pod]);
    }
    if (succeeded && /^(Stop|Remove)PodSandbox$/.test(method) && spanOf(event.pod)) spanOf(event.pod).to ??= at;
    if (code === undefined) return;
    const span = spanOf(event.container) ?? {}, crashed = code !== 0 && !span.stopping;
    span.to = at;
    pod.crashes += crashed;
    keep(pod.marks, { type: crashed ? "crash" : "exit", lane, at, event });
  }
}

function keep(list, item) {
  if (list.push(item) > MAX_SPANS) list.shift();
}
