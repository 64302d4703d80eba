// The pane that explains the selected row.

const DUMP_WIDTH = 8;
const SPDY_CONTROL = { 1: "SYN_STREAM", 2: "SYN_REPLY", 3: "RST_STREAM", 4: "SETTINGS", 6: "PING", 7: "GOAWAY", 8: "HEADERS", 9: "WINDOW_UPDATE" };

function showDetail(row) {
  const { event } = row, { frame } = event;
  const title = event.kind === "reply" ? `${event.method}: ${headline(row)[0]}` : headline(row)[0] || event.kind;
  const parts = [element("h2", failed(event) ? "failed" : "", title), element("p", "purpose", purpose(row))];
  if (row.polls) {
    parts.push(facts([...row.polls]), element("p", "hint", "Untick “Fold polling” to see each one."));
  } else {
    parts.push(
      row.count > 1 && element("p", "hint", `${headline(row)[1]}, of which this is the first. Untick “Sum data” to see each one.`),
      !event.message && !event.changes && frame?.type !== "data" && event.text && element("pre", "text", event.text),
      row.lost > 0 && element("p", "hint", "A fault cut the connection before all of this had been sent."),
      ...section("Changes", event.changes && facts(event.changes.map(({ field, from, to }) => [field, `${from ?? "none"} → ${to ?? "none"}`]))),
      ...bytesOf(event),
      ...section({ call: "Request", reply: "Response" }[event.kind] ?? "Message", event.message && element("pre", "message", JSON.stringify(event.message, null, 1))),
      ...section("Details", facts(factsOf(event))),
      ...section("The stream", frame?.type !== "data" && paragraph(explain("streams", frame?.stream))),
      ...section("The transport", paragraph(explain("transports", (frame ?? event.upgrade)?.transport))),
    );
  }
  byId("detail").replaceChildren(...parts.filter(Boolean));
}

const paragraph = text => text && element("p", "", text);
const section = (title, body) => (body ? [element("h3", "", title), body] : []);

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined);
  return element("dl", "", ...known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", String(value))]));
}

function factsOf(event) {
  const { frame = {}, upgrade = {} } = event;
  return [
    ["offered", upgrade.offered?.join("\n")],
    ["chosen", upgrade.chosen],
    ["transport", frame.transport || upgrade.transport || undefined],
    ["stream id", frame.streamId],
    ["channel", frame.channel],
    ["size", event.frame && pluralize(frame.size, "byte")],
    ["port", frame.port],
    ["request id", frame.requestId],
    ["call", event.call && `${event.method} #${event.call}`],
    ["node", event.node],
    ["caller", event.caller],
    ["plugin", event.plugin],
    ["pod", podKey(event)],
    ["container", containerOf(event)],
    ["image", event.image],
    ["action", event.action],
    ["took", event.tookMs && formatDuration(event.tookMs)],
    ["time", formatTime(event)],
  ];
}

function bytesOf({ frame, payload }) {
  const header = decodeBase64(frame?.header), data = decodeBase64(payload);
  const truncated = data.length < frame?.size;
  return [
    ...section("Header", header.length > 0 && hexDump(header)),
    frame?.transport !== "websocket" && header.length === 8 && element("p", "hint", spdyHeader(header)),
    ...section(truncated ? `Payload, the first ${pluralize(data.length, "byte")}` : "Payload", data.length > 0 && hexDump(data)),
    truncated && data.length === 0 && frame.type === "data" && element("p", "hint", "The data is captured only while a crib trace --payloads runs."),
  ];
}

function spdyHeader(bytes) {
  const view = new DataView(bytes.buffer), control = bytes[0] & 0x80, type = view.getUint16(2);
  const what = control ? `${SPDY_CONTROL[type] ?? `control frame ${type}`}, version ${bytes[1]}` : `DATA on stream ${view.getUint32(0)}`;
  return `${what}, flags ${bytes[4] === 1 ? "FIN" : bytes[4]}, length ${view.getUint32(4) & 0xffffff}`;
}

function hexDump(bytes) {
  const hex = (number, digits) => number.toString(16).padStart(digits, "0"), lines = [];
  for (let offset = 0; offset < bytes.length; offset += DUMP_WIDTH) {
    const line = [...bytes.subarray(offset, offset + DUMP_WIDTH)];
    const text = line.map(byte => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".")).join("");
    lines.push(`${hex(offset, 3)}  ${line.map(byte => hex(byte, 2)).join(" ").padEnd(DUMP_WIDTH * 3)} ${text}`);
  }
  return element("pre", "dump", lines.join("\n"));
}
