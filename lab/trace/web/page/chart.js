// The picture of the pods' lives: a row for each pod, with a bar for each sandbox and container.

const MARK_NAMES = {
  crash: "crash", exit: "exit", probe: "failed probe", backoff: "back-off", error: "failed call", fault: "fault", node: "node event",
};
const FEW_PODS = 12; // with more, rows are thin, and containers are not named
const SLOTS = 400; // marks of one kind that fall into the same part of a lane are drawn once

// drawChart calls open with the event of whatever is clicked, and its pod if it has one.
function drawChart(lives, open) {
  const pods = [...lives.pods.values()].filter(pod => pod.spans.length + pod.marks.length > 0);
  const length = Math.max(lives.end - lives.start, 1), share = at => (at - lives.start) / length;

  const place = (className, { event }, at, title, pod) => {
    const node = element("button", className);
    node.style.left = `${share(at) * 100}%`;
    node.title = node.ariaLabel = escapeControls(joinParts(title, formatTime(event), event.text?.slice(0, 200)));
    node.onclick = () => open(event, pod);
    return node;
  };
  const drawMarks = (marks, pod) =>
    [...new Map(marks.map(mark => [`${mark.type} ${Math.round(share(mark.at) * SLOTS)}`, mark])).values()]
      .map(mark => place(`mark ${mark.type}`, mark, mark.at, MARK_NAMES[mark.type], pod));

  const drawLane = (pod, lane) => {
    const inLane = item => item.lane === lane, name = lane || "sandbox";
    const bars = pod.spans.filter(inLane).map(span => {
      const bar = place(lane ? "bar" : "bar sandbox", span, span.from, name, pod);
      bar.style.width = `${(share(span.to ?? lives.end) - share(span.from)) * 100}%`;
      return bar;
    });
    return element("div", "lane", element("small", "", name), ...bars, ...drawMarks(pod.marks.filter(inLane), pod));
  };
  const nameOf = pod => (pods.some(other => other !== pod && other.name === pod.name) ? pod.key : pod.name);
  const drawPod = pod => {
    const lanes = new Set(["", ...[...pod.spans, ...pod.marks].map(item => item.lane)]);
    const label = element("button", "name", shorten(nameOf(pod), 26));
    label.title = escapeControls(pod.key);
    label.onclick = () => open((pod.marks.find(mark => mark.type === "crash") ?? pod.spans[0] ?? pod.marks[0]).event, pod);
    return element("div", pod.crashes ? "life crashed" : "life", label, element("div", "lanes", ...[...lanes].map(lane => drawLane(pod, lane))));
  };

  const crashed = pods.filter(pod => pod.crashes).map(nameOf);
  const names = crashed.slice(0, 3).join(", ") + (crashed.length > 3 ? " and more" : "");
  const quarters = pods.length ? [0, 1, 2, 3] : [];
  const clock = at => clockFormat.format(at).slice(0, length < 8000 ? undefined : -4); // milliseconds only in a short trace
  const ticks = quarters.map(i => element("time", "", clock(lives.start + (length * i) / 4)));
  byId("chart").classList.toggle("many", pods.length > FEW_PODS);
  byId("chart").replaceChildren(
    element("p", "summary",
      element("b", crashed.length ? "failed" : "", joinParts(pluralize(pods.length, "pod"), crashed.length ? `crashed: ${names}` : "none has crashed")),
      ...Object.entries(MARK_NAMES).map(([type, name]) => element("span", "", element("i", `mark ${type}`), name))),
    element("div", "plot", element("div", "axis", ...ticks), ...pods.map(drawPod), element("div", "across", ...drawMarks(lives.node))),
  );
}
