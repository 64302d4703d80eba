// The sequence diagram. Only the rows in sight exist as elements.

const ROW_HEIGHT = 38; // as --row in style.css
const PARTIES = ["client", "server", "streams", "container"];

class Diagram {
  selected = null;
  held = false; // keeps new events from scrolling the selection away

  #box = byId("diagram");
  #sheet = byId("rows");
  #drawn = new Map(); // by row

  constructor(timeline, onSelect) {
    this.timeline = timeline;
    this.onSelect = onSelect;
    this.#box.addEventListener("scroll", () => this.#drawRows());
    this.#box.addEventListener("wheel", () => (this.held = false), { passive: true });
    new ResizeObserver(() => this.#drawRows()).observe(this.#box);
  }

  get #sight() {
    return this.#box.clientHeight - this.#sheet.offsetTop;
  }

  get following() {
    return !this.held && this.#box.scrollTop + this.#sight >= this.#sheet.offsetHeight - ROW_HEIGHT / 2;
  }

  draw(follow = this.following) {
    this.#sheet.style.height = `${this.timeline.rows.length * ROW_HEIGHT}px`;
    if (follow) this.#box.scrollTop = this.#box.scrollHeight;
    this.#drawRows();
  }

  // redraw is for rows that were made anew. It keeps the reader's place.
  redraw() {
    const { timeline, following } = this, top = Math.floor(this.#box.scrollTop / ROW_HEIGHT);
    const inSight = [...this.#drawn].map(([row, { index }]) => ({ row, index }));
    const anchor = inSight.find(({ row }) => row === this.selected) ?? inSight.find(({ index }) => index === top);
    this.selected &&= timeline.rows.find(row => row.event === this.selected.event) ?? this.selected;
    this.#sheet.style.height = `${timeline.rows.length * ROW_HEIGHT}px`;
    if (anchor) this.#box.scrollTop = (timeline.indexAt(anchor.row.event.serial) - anchor.index + top) * ROW_HEIGHT;
    this.draw(following);
  }

  showStart() {
    this.draw(false);
    this.#box.scrollTop = 0;
  }

  showLatest() {
    this.held = false;
    this.draw(true);
  }

  // move selects another row, starting from the top of what is in sight.
  move(rows) {
    const index = this.timeline.rows.indexOf(this.selected);
    this.select(index < 0 ? Math.ceil(this.#box.scrollTop / ROW_HEIGHT) : index + rows);
  }

  movePages(pages) {
    this.move(pages * Math.floor(this.#sight / ROW_HEIGHT));
  }

  select(index) {
    const { rows } = this.timeline;
    if (rows.length === 0) return;
    index = Math.max(0, Math.min(index, rows.length - 1));
    this.selected = rows[index];
    this.held = true;
    this.draw();
    const top = index * ROW_HEIGHT;
    this.#box.scrollTop = Math.min(top, Math.max(this.#box.scrollTop, top + ROW_HEIGHT - this.#sight));
    this.#box.setAttribute("aria-activedescendant", `event-${this.selected.event.serial}`);
    this.#drawRows();
    this.onSelect(this.selected);
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.#box.scrollTop / ROW_HEIGHT) - 4);
    const rows = this.timeline.rows.slice(first, first + Math.ceil(this.#sight / ROW_HEIGHT) + 8);
    const before = this.#drawn;
    this.#drawn = new Map(rows.map((row, i) => {
      const old = before.get(row), index = first + i;
      const node = old?.count === row.count ? old.node : this.#rowElement(row, index);
      node.ariaSelected = row === this.selected;
      node.classList.toggle("related", Boolean(row.event.call) && !row.polls && row.event.call === this.selected?.event.call);
      return [row, { node, index, count: row.count }];
    }));
    this.#sheet.replaceChildren(...[...this.#drawn.values()].map(({ node }) => node));
  }

  #rowElement(row, index) {
    const { event } = row, [name, rest] = headline(row);
    const label = element("span", "label", element("b", "", name), name && rest && " ", rest?.slice(0, 300));
    const node = element("div", "row", element("time", "", clock(event)), label);
    Object.assign(node, { id: `event-${event.serial}`, role: "option", onpointerdown: () => this.select(index) });
    node.dataset.kind = row.polls ? "polling" : event.kind;
    node.classList.toggle("failed", Boolean(failed(event)));
    node.classList.toggle("summed", !row.polls && row.count > 1);
    node.style.top = `${index * ROW_HEIGHT}px`;

    const from = PARTIES.indexOf(event.from), to = PARTIES.indexOf(event.to);
    if (from < 0 || to < 0 || from === to) {
      node.classList.add("note");
    } else {
      node.style.setProperty("--left", Math.min(from, to));
      node.style.setProperty("--span", Math.abs(to - from));
      node.append(element("i", from < to ? "arrow rightward" : "arrow leftward"));
    }
    return node;
  }
}
