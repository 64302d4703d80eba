// How events are put into words. page.go joins the scripts into one module, this one first.

const byId = id => document.getElementById(id);
const glossary = JSON.parse(byId("glossary").textContent);
const explain = (group, name) => (Object.hasOwn(glossary[group], name) ? glossary[group][name] : "");

// Control characters, and those that reorder text, are shown as escapes.
const escapeControls = text =>
  text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, c => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

// All traced text enters the page here, and only ever as text nodes.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean).map(child => (child instanceof Node ? child : escapeControls(String(child)))));
  return node;
}

const joinParts = (...parts) => parts.filter(Boolean).join(" · ");
const pluralize = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const formatDuration = ms => (ms < 1000 ? `${ms.toFixed(ms < 1 ? 2 : 1)} ms` : `${(ms / 1000).toFixed(2)} s`);
const decodeBase64 = base64 => Uint8Array.from(atob(base64 ?? ""), c => c.charCodeAt(0));

function formatBytes(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB` : pluralize(bytes, "byte");
}

const clockFormat = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3,
});
const formatTime = event => clockFormat.format(new Date(event.time));

const podOf = event => event.podName || event.pod?.slice(0, 13);
const containerOf = event => event.containerName || event.container?.slice(0, 13);
const podKey = event => podOf(event) && (event.namespace ? `${event.namespace}/` : "") + podOf(event);
const failed = event => event.failed || (event.code && event.code !== "OK") || event.upgrade?.status >= 400;

// shorten cuts out the middle of a name, since those that Kubernetes generates differ at their ends.
const shorten = (name, width) => (name.length <= width ? name : `${name.slice(0, width / 2 - 1)}…${name.slice(-width / 2)}`);
const subjectOf = event => [podOf(event), containerOf(event)].filter(Boolean).map(name => shorten(name, 30)).join("/");

const portOf = frame => frame.port && `port ${frame.port} #${frame.requestId ?? ""}`;

function frameName({ type, stream }) {
  if (!stream || type === "status" || type === "resize") return type;
  return type === "data" ? stream : `${type} ${stream}`;
}

// headline returns a row's name, and the rest of its label.
function headline(row) {
  const { event } = row, { frame, upgrade } = event;
  const lost = row.lost > 0 && `about ${formatBytes(row.lost)} of it cut off`;
  if (row.polls) return [`polling × ${row.count.toLocaleString("en")}`, [...row.polls.keys()].join(", ")];
  if (row.count > 1) return [frameName(frame), joinParts(`${formatBytes(row.bytes)} in ${pluralize(row.count, "frame")}`, lost, portOf(frame))];
  if (frame) return [frameName(frame), joinParts(event.text || (frame.size && formatBytes(frame.size)), lost, portOf(frame))];
  if (upgrade?.status) return [`HTTP ${upgrade.status}`, upgrade.chosen || event.text?.replace(/^\d+ /, "")];
  if (upgrade?.transport) return [`${upgrade.httpMethod ?? ""} upgrade to ${upgrade.transport}`.trim(), upgrade.offered?.join(", ")];
  switch (event.kind) {
    case "call":
      return [event.method, joinParts(event.plugin || subjectOf(event), event.text)];
    case "reply":
      if (event.exitCode) return [`exit code ${event.exitCode}`, joinParts(event.probe ? "exec probe" : event.method, subjectOf(event))];
      return [event.code, joinParts(event.method, event.faulted && "after a fault", formatDuration(event.tookMs ?? 0), event.text)];
    case "missed":
      return [`${pluralize(event.missed ?? 0, "event")} missed`, event.text ?? "the reader was too slow"];
    case "fault":
      return ["fault", event.text?.replace(/^fault /, "")];
    case "step":
      return ["", joinParts(event.text, event.from === "container" && subjectOf(event))];
    case "message":
      return [event.method, joinParts(event.plugin || subjectOf(event), event.text)];
    case "object":
      return [`${podOf(event) ? "pod" : "node"} ${event.action}`, joinParts(subjectOf(event), event.text)];
    case "event":
      return [event.action, joinParts(subjectOf(event), event.text)];
    default:
      return [event.kind, event.text];
  }
}

// purpose returns the glossary's explanation of a row.
function purpose({ event, polls }) {
  const { kind, frame, upgrade } = event;
  if (polls) return explain("others", "polling");
  if (frame) return (frame.type === "data" && explain("streams", frame.stream)) || explain("frames", frame.type);
  if (upgrade) return explain("others", upgrade.status ? "answer" : "offer");
  if (["call", "reply"].includes(kind) && [event.from, event.to].includes("api")) return explain("others", "request");
  if (["call", "reply", "message"].includes(kind)) return explain("methods", event.method);
  return (kind !== "event" && explain("actions", event.action)) || explain("others", kind);
}
