// The table of pairs. Its order and its filters also decide where the arrow keys lead.
"use strict";

const reviewState = (pair) => (reviews.of(pair).whole ? "reviewed" : reviews.has(pair) ? "in part" : "");
const field = (name) => (pair) => pair[name];

const COLUMNS = [
  { title: "Pair", value: field("name") },
  { title: "Changed", value: field("changed"), text: percent },
  { title: "Objects", value: field("objects"), text: String },
  ...["appeared", "vanished"].map((kind) => ({ title: kind, value: field(kind), text: String, minor: true })),
  report.labelled && { title: "F1", value: field("f1"), text: (f1) => f1.toFixed(3) },
  { title: "Compared", value: field("compared"), text: percent, minor: true },
  { title: "Alignment", value: field("move"), minor: true },
  report.review && { title: "Review", value: reviewState },
].filter(Boolean);

const FILTERS = {
  "All pairs": () => true,
  "With objects": (pair) => pair.objects > 0,
  "Without objects": (pair) => pair.objects === 0,
  "Something appeared": (pair) => pair.appeared > 0,
  "Something vanished": (pair) => pair.vanished > 0,
  "With a fault or a doubt": (pair) => pair.fault || pair.doubt,
  ...(report.review && {
    "Not yet reviewed": (pair) => !pair.fault && !reviews.of(pair).whole,
    "With labels": (pair) => reviews.has(pair),
  }),
};

const addressOf = (pair) => `#${pair.key}`;

function rowOf(pair) {
  const cells = COLUMNS.map(({ value, text, minor }) => {
    const content = value(pair) == null ? "" : (text ?? String)(value(pair));
    return element("td", { className: `${text ? "number" : ""} ${minor ? "minor" : ""}` }, content);
  });
  const problem = pair.fault ?? pair.doubt;
  const label = element("span", {}, pair.name, problem ? element("small", { className: "fault" }, problem) : "");
  const picture = pair.thumbnail ? element("img", { loading: "lazy", src: pair.thumbnail, alt: "" }) : "";
  cells[0].replaceChildren(element("a", { href: addressOf(pair) }, picture, label));
  return element("tr", { onclick: (event) => event.target.closest("a") || (location.hash = addressOf(pair)) }, ...cells);
}

const table = {
  list: new GrowingList($("rows"), rowOf),
  column: COLUMNS[1],
  descending: true,
  collator: new Intl.Collator(undefined, { numeric: true }),

  get pairs() {
    return this.list.items;
  },

  /** Faults come first in every order, so that they are not overlooked. */
  compare(a, b) {
    const [x, y] = [a, b].map(this.column.value);
    const order = this.column.text ? x - y : this.collator.compare(x, y);
    return !a.fault - !b.fault || (x == null) - (y == null) || (this.descending ? -order : order);
  },

  update() {
    const words = $("search").value.normalize().toLowerCase();
    const least = $("least").value / 100;
    const wanted = (pair) => pair.name.toLowerCase().includes(words) && (pair.changed ?? 0) >= least;
    this.list.show(report.pairs.filter(FILTERS[$("filter").value]).filter(wanted).sort((a, b) => this.compare(a, b)));
    const part = this.pairs.length < report.pairs.length ? `${this.pairs.length.toLocaleString("en")} of ` : "";
    $("count").value = part + counted(report.pairs.length, "pair");
    for (const column of COLUMNS) {
      column.header.ariaSort = column !== this.column ? "none" : this.descending ? "descending" : "ascending";
    }
  },

  sortBy(column) {
    this.descending = column === this.column ? !this.descending : Boolean(column.text);
    this.column = column;
    this.update();
  },
};

for (const column of COLUMNS) {
  const properties = { className: `${column.text ? "number" : ""} ${column.minor ? "minor" : ""}` };
  column.header = element("th", properties, element("button", {}, column.title));
  column.header.onclick = () => table.sortBy(column);
  $("columns").append(column.header);
}
$("filter").append(...Object.keys(FILTERS).map((name) => new Option(name)));
for (const id of ["search", "filter", "least"]) $(id).oninput = () => table.update();
