// A pair's objects: their outlines, their cards with crops of both photos, and the reader's verdicts on them.
"use strict";

const CROP = [160, 120]; // pixels
const CROP_CONTEXT = 1.5; // times an object's size
const LEAST_CROP = 48; // pixels of the photo across a crop
const WIPE_FOR = { appeared: 0, vanished: 100, changed: 50 }; // the photo that shows such an object

const idOf = (shape) => shape.polygon.join(" ");
const markOf = ({ polygon, holes, kind }, verdict) => ({ polygon, holes, kind, verdict });

/** A canvas may show a photo from disk, though the script may then not read it back. */
function drawCrop(canvas, photo, { polygon, kind }) {
  const [x, y, width, height] = boxOf(polygon);
  const scale = Math.min(CROP[0] / Math.max(CROP_CONTEXT * width, LEAST_CROP), CROP[1] / (CROP_CONTEXT * height));
  [canvas.width, canvas.height] = CROP.map((side) => side * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.translate(canvas.width / 2, canvas.height / 2);
  context.scale(scale * devicePixelRatio, scale * devicePixelRatio);
  const within = (centre, half, side) => (2 * half > side ? side / 2 : clamp(centre, half, side - half));
  context.translate(
    -within(x + width / 2, CROP[0] / scale / 2, viewer.pair.width),
    -within(y + height / 2, CROP[1] / scale / 2, viewer.pair.height),
  );
  context.drawImage(photo, 0, 0, viewer.pair.width, viewer.pair.height);
  Object.assign(context, { strokeStyle: `rgb(${report.colours[kind]})`, lineWidth: 1 / scale });
  context.stroke(new Path2D(`M${polygon.join(" ")}Z`));
}

const cropsInView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    cropsInView.unobserve(target);
    for (const canvas of target.querySelectorAll("canvas")) drawCrop(canvas, $(canvas.ariaLabel), target.item);
  }
});

function cardOf(item) {
  const card = (item.card = Object.assign($("card").content.firstElementChild.cloneNode(true), { item }));
  const part = (name) => card.querySelector(`.${name}`);
  const [amount, unit] = item.area_m2 ? [Number(item.area_m2.toPrecision(3)), "m²"] : [Math.round(item.area), "px"];
  const area = `${amount.toLocaleString("en", { maximumSignificantDigits: 12 })} ${unit}`;
  Object.assign(card.dataset, { kind: item.kind, detected: item.detected });
  part("kind").textContent = item.kind;
  part("measures").textContent = `${area} · ${item.detected ? `score ${item.score.toFixed(2)}` : "your label"}`;
  part("crops").onclick = () => objects.select(item, { zoom: true });
  part("remove").onclick = () => objects.decide([item], undefined);
  for (const verdict of ["accepted", "rejected"]) {
    part(verdict.slice(0, -2)).onclick = () => objects.decide([item], item.verdict === verdict ? undefined : verdict);
  }
  cropsInView.observe(card);
  showState(item);
  return card;
}

function itemOf(shape, detected) {
  const outline = document.createElementNS($("drawing").namespaceURI, "polygon");
  const item = { area: areaOf(shape.polygon), ...shape, id: idOf(shape), detected, outline };
  outline.setAttribute("points", item.id);
  outline.dataset.kind = item.kind;
  return item;
}

function showState(item) {
  for (const node of [item.outline, item.card].filter(Boolean)) {
    node.dataset.verdict = item.verdict ?? "";
    node.classList.toggle("selected", item === objects.selected);
  }
  if (!item.card) return;
  item.card.querySelector(".accept").ariaPressed = item.verdict === "accepted";
  item.card.querySelector(".reject").ariaPressed = item.verdict === "rejected";
}

const objects = {
  list: new GrowingList($("objects"), cardOf),
  items: [],

  show(pair, details) {
    const detected = details.objects.map((object) => itemOf(object, true));
    Object.assign(this, { pair, detected, unseen: details.unseen, selected: null, ownIds: null });
    this.update();
    $("objects").scrollTop = 0;
  },

  get open() {
    return this.detected.filter((item) => !item.verdict);
  },

  /** Lists the reader's own marks, outlined by hand or on an earlier run's objects, and then the detected ones. */
  update() {
    const review = reviews.of(this.pair);
    const decided = new Map(review.marks.filter((mark) => mark.verdict !== "open").map((mark) => [idOf(mark), mark]));
    const found = new Set(this.detected.map((item) => item.id));
    const own = [...decided.keys()].filter((id) => !found.has(id));
    if (own.join("|") !== this.ownIds) {
      this.ownIds = own.join("|");
      this.items = [...own.map((id) => itemOf(decided.get(id), false)), ...this.detected];
      this.selected = this.items.find((item) => item.id === this.selected?.id);
      $("outlines").replaceChildren();
      for (const { outline } of this.items.toSorted((a, b) => b.area - a.area)) $("outlines").append(outline);
      cropsInView.disconnect();
      this.list.show(this.items);
    }
    for (const item of this.items) showState(Object.assign(item, { verdict: decided.get(item.id)?.verdict }));
    const open = this.open.length;
    $("progress").textContent = counted(this.detected.length, "object") + (report.review && open ? `, ${open} open` : "");
    $("whole").checked = review.whole;
    $("accept-all").disabled = $("reject-all").disabled = !open;
    $("clear").disabled = !reviews.has(this.pair);
    $("undo").disabled = !reviews.done.length;
  },

  select(item, { zoom } = {}) {
    const earlier = this.selected;
    this.selected = item;
    [earlier, item].filter(Boolean).forEach(showState);
    if (!item) return;
    const { offsetTop, offsetLeft, offsetHeight, offsetWidth } = this.list.reach(this.items.indexOf(item));
    const list = $("objects"); // scrollIntoView would also move the page, and with it the stage
    list.scrollTop = clamp(list.scrollTop, offsetTop + offsetHeight - list.clientHeight, offsetTop);
    list.scrollLeft = clamp(list.scrollLeft, offsetLeft + offsetWidth - list.clientWidth, offsetLeft);
    if (!zoom) return;
    viewer.focus(boxOf(item.polygon));
    viewer.wipe(WIPE_FOR[item.kind]);
  },

  pick(node) {
    this.select(this.items.find((item) => item.outline === node));
  },

  /** Past either end, it shows the whole pair again. */
  step(by) {
    const item = this.selected ? this.items[this.items.indexOf(this.selected) + by] : this.items.at(by > 0 ? 0 : -1);
    this.select(item, { zoom: true });
    if (!item) viewer.fit();
  },

  /** Without a verdict, the shapes lose their labels. In a pair reviewed as a whole, detected ones then stay open. */
  decide(shapes, verdict) {
    const review = reviews.of(this.pair);
    const ids = new Set(shapes.map(idOf));
    const marked = verdict ? shapes : shapes.filter((shape) => review.whole && shape.detected);
    const marks = marked.map((shape) => markOf(shape, verdict ?? "open"));
    reviews.change([[this.pair, { ...review, marks: [...review.marks.filter((mark) => !ids.has(idOf(mark))), ...marks] }]]);
  },

  /** With nothing selected, it only shows the first open object: nothing is decided unseen. */
  decideAndGoOn(verdict) {
    if (!this.selected) return this.select(this.open[0], { zoom: true });
    this.decide([this.selected], verdict);
    this.step(1);
  },

  add(polygon) {
    this.decide([{ polygon, holes: [], kind: "changed" }], "accepted");
    this.select(this.items.find((item) => item.id === idOf({ polygon })));
  },

  setWhole(whole) {
    const marks = reviews.of(this.pair).marks.filter((mark) => mark.verdict !== "open");
    const open = whole ? this.open.map((item) => markOf(item, "open")) : [];
    reviews.change([[this.pair, { marks: [...marks, ...open], whole, unseen: whole ? this.unseen : [] }]]);
  },
};
