// The events that the page keeps, and the rows that they fold into.

const MAX_EVENTS = 100_000;
const MAX_CHARS = 128 << 20; // characters of messages and payloads
const BULK_BYTES = 1024;
// A stream's first few small frames get their own rows, so that typed input and its output stay in order.
const SMALL_FRAMES = 4;

const isPassedProbe = event => event.probe && ["call", "reply"].includes(event.kind) && !failed(event) && !event.faulted;
const isPolling = event => event.polling || isPassedProbe(event) || ["ping", "pong"].includes(event.frame?.type);
const isData = event => event.frame?.type === "data";

class Timeline {
  events = []; // each gains a serial number and a size in characters
  received = 0;
  missed = 0;
  chars = 0;

  // A row has its first event, and the count, bytes and lost bytes of all that are folded into it.
  rows = [];
  view = { fold: true, sum: true, passes: () => true };
  pausedAt = null; // the last serial number that is shown

  #runs = new Map(); // the polling and data rows that later events may be added to; any other event ends them

  // add reports whether it rebuilt the rows.
  add(batch) {
    for (const event of batch) {
      event.serial = ++this.received;
      event.chars = JSON.stringify(event.message ?? "").length + (event.payload?.length ?? 0) + (event.text?.length ?? 0);
      this.chars += event.chars;
      this.missed += event.missed ?? 0;
      this.events.push(event);
      this.#place(event);
    }
    if (this.events.length <= MAX_EVENTS && this.chars <= MAX_CHARS) return false;
    this.#drop(event => isPolling(event) || isData(event));
    this.#drop(() => true);
    if (this.pausedAt === null) this.rebuild();
    return this.pausedAt === null;
  }

  // #drop removes the oldest expendable events, down to 90% of the limits, so that rebuilding is rare.
  #drop(expendable) {
    let count = this.events.length;
    this.events = this.events.filter(event => {
      if ((count <= MAX_EVENTS * 0.9 && this.chars <= MAX_CHARS * 0.9) || !expendable(event)) return true;
      count--;
      this.chars -= event.chars;
      return false;
    });
  }

  rebuild() {
    this.rows = [];
    this.#runs.clear();
    for (const event of this.events) this.#place(event);
  }

  // indexAt finds the row of an event, or the nearest before it.
  indexAt(serial) {
    return Math.max(0, this.rows.findLastIndex(row => row.event.serial <= serial));
  }

  #place(event) {
    if (event.serial > (this.pausedAt ?? Infinity) || !(event.kind === "missed" || this.view.passes(event))) return;
    if (this.view.fold && isPolling(event)) return this.#fold(event);
    if (this.view.sum && isData(event)) return this.#sum(event);
    this.#runs.clear();
    Object.assign(this.#newRow(event), { count: 1, lost: event.frame?.lost ?? 0 });
  }

  #newRow(event) {
    const row = { event, count: 0, bytes: 0, lost: 0 };
    this.rows.push(row);
    return row;
  }

  #fold(event) {
    if (event.kind === "reply" || event.frame?.type === "pong") return;
    if (!this.#runs.has("polling")) this.#runs.set("polling", Object.assign(this.#newRow(event), { polls: new Map() }));
    const row = this.#runs.get("polling"), name = event.probe ? "exec probe" : event.frame?.type ?? event.method;
    row.polls.set(name, (row.polls.get(name) ?? 0) + 1);
    row.count++;
  }

  #sum(event) {
    const { stream, streamId, channel, size } = event.frame;
    const key = [event.call, event.from, stream, streamId, channel].join();
    const run = this.#runs.get(key) ?? { frames: 0 };
    this.#runs.set(key, run);
    if (!run.summing) run.row = this.#newRow(event);
    run.summing ||= size >= BULK_BYTES || ++run.frames > SMALL_FRAMES;
    run.row.count++;
    run.row.bytes += size;
    run.row.lost += event.frame.lost ?? 0;
  }
}
