// The sequence diagram. Only the visible rows exist as elements.

const ROW_HEIGHT = 38; // as --row in style.css
const PARTIES = ["api", "client", "server", "streams", "container"];

class Diagram {
  selected = null;
  pinned = false; // keeps new events from scrolling the selection away

  #scroller = byId("diagram");
  #content = byId("rows");
  #atEnd = true;
  #lastTop = 0;
  #drawn = new Map(); // the element, index and count of each visible row

  constructor(timeline, onSelect) {
    this.timeline = timeline;
    this.onSelect = onSelect;
    this.#scroller.addEventListener("scroll", () => this.#drawRows());
    this.#scroller.addEventListener("wheel", () => this.#unpin(), { passive: true });
    new ResizeObserver(() => this.draw()).observe(this.#scroller);
  }

  #unpin() {
    if (this.pinned) this.pinned = this.#atEnd = false; // new events may have left the view far above the bottom
  }

  get #viewportHeight() {
    return this.#scroller.clientHeight - this.#content.offsetTop;
  }

  // following is true while the view scrolls along with new events. Only scrolling up ends that,
  // and not a window that has become shorter, which also leaves the view above the bottom.
  get following() {
    const top = this.#scroller.scrollTop, hidden = this.#scroller.clientHeight === 0;
    if (hidden) return this.#atEnd && !this.pinned;
    const atBottom = top + this.#viewportHeight >= this.#content.offsetHeight - ROW_HEIGHT / 2;
    this.#atEnd = atBottom || (this.#atEnd && top >= this.#lastTop);
    this.#lastTop = top;
    return this.#atEnd && !this.pinned;
  }

  draw(follow = this.following) {
    this.#content.style.height = `${this.timeline.rows.length * ROW_HEIGHT}px`;
    if (follow) {
      this.#scroller.scrollTop = this.#scroller.scrollHeight;
      [this.#atEnd, this.#lastTop] = [true, this.#scroller.scrollTop];
    }
    this.#drawRows();
  }

  // redraw follows a rebuild of the timeline's rows. It keeps the selection and the scroll position.
  redraw() {
    const { timeline, following } = this, top = Math.floor(this.#scroller.scrollTop / ROW_HEIGHT);
    const onScreen = [...this.#drawn].map(([row, { index }]) => ({ row, index }));
    const anchor = onScreen.find(({ row }) => row === this.selected) ?? onScreen.find(({ index }) => index === top);
    this.selected &&= timeline.rows.find(row => row.event === this.selected.event) ?? this.selected;
    this.#content.style.height = `${timeline.rows.length * ROW_HEIGHT}px`;
    if (anchor) this.#scroller.scrollTop = (timeline.indexAt(anchor.row.event.serial) - anchor.index + top) * ROW_HEIGHT;
    this.draw(following);
  }

  showStart() {
    this.draw(false);
    this.#scroller.scrollTop = 0;
    this.#atEnd = false;
  }

  showLatest() {
    this.pinned = false;
    this.draw(true);
  }

  // move moves the selection by some rows. With no selection, it selects the top visible row.
  move(rows) {
    const index = this.timeline.rows.indexOf(this.selected);
    this.select(index < 0 ? Math.ceil(this.#scroller.scrollTop / ROW_HEIGHT) : index + rows);
  }

  movePages(pages) {
    this.move(pages * Math.floor(this.#viewportHeight / ROW_HEIGHT));
  }

  select(index) {
    const { rows } = this.timeline;
    if (rows.length === 0) return;
    index = Math.max(0, Math.min(index, rows.length - 1));
    this.selected = rows[index];
    this.pinned = true;
    this.draw();
    const top = index * ROW_HEIGHT;
    this.#scroller.scrollTop = Math.min(top, Math.max(this.#scroller.scrollTop, top + ROW_HEIGHT - this.#viewportHeight));
    this.#scroller.setAttribute("aria-activedescendant", `event-${this.selected.event.serial}`);
    this.#drawRows();
    this.onSelect(this.selected);
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.#scroller.scrollTop / ROW_HEIGHT) - 4);
    const rows = this.timeline.rows.slice(first, first + Math.ceil(this.#viewportHeight / ROW_HEIGHT) + 8);
    const before = this.#drawn;
    this.#drawn = new Map(rows.map((row, i) => {
      const old = before.get(row), index = first + i;
      const node = old?.count === row.count ? old.node : this.#rowElement(row, index);
      node.ariaSelected = row === this.selected;
      node.classList.toggle("related", Boolean(row.event.call) && !row.polls && row.event.call === this.selected?.event.call);
      return [row, { node, index, count: row.count }];
    }));
    this.#content.replaceChildren(...[...this.#drawn.values()].map(({ node }) => node));
  }

  #rowElement(row, index) {
    const { event } = row, [name, said] = headline(row);
    const rest = joinParts(filters.nodes.size > 1 && !row.polls && event.node, said);
    const label = element("span", "label", element("b", "", name), name && rest && " ", rest?.slice(0, 300));
    const node = element("div", "row", element("time", "", formatTime(event)), label);
    Object.assign(node, { id: `event-${event.serial}`, role: "option", onpointerdown: () => this.select(index) });
    node.dataset.kind = row.polls ? "polling" : event.kind;
    node.classList.toggle("failed", Boolean(failed(event) || row.lost));
    node.classList.toggle("summed", !row.polls && row.count > 1);
    node.style.top = `${index * ROW_HEIGHT}px`;

    const from = PARTIES.indexOf(event.from), to = PARTIES.indexOf(event.to);
    if (from < 0 || to < 0 || from === to) {
      node.classList.add("note");
      node.style.setProperty("--left", "var(--shift)");
    } else {
      node.style.setProperty("--left", Math.min(from, to));
      node.style.setProperty("--span", Math.abs(to - from));
      node.append(element("i", from < to ? "arrow rightward" : "arrow leftward"));
    }
    return node;
  }
}
