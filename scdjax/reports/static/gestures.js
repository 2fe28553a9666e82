// Mouse, pen and fingers on the stage: pan, pinch, the divider, picking an object and outlining one.
"use strict";

const TAP = 5; // pixels that a pointer may stray before it drags
const CLOSE = 12; // pixels from an outline's first or last corner within which a tap ends it
const STRAIGHT = 0.95; // of its box's diagonal: a stroke whose ends are further apart means that box
const WHEEL = 0.002; // the logarithm of the zoom, for each pixel scrolled
const LINE = 30; // pixels, for a wheel that counts lines

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

const outliner = {
  active: false,
  points: [],

  toggle(active = !this.active) {
    this.active = active;
    $("outline").ariaPressed = active;
    stage.classList.toggle("outlining", active);
    this.set([]);
  },

  set(points) {
    this.points = points;
    $("draft").setAttribute("points", [...points, ...points.slice(-1)].join(" ")); // twice, so that one corner shows
  },

  add(place) {
    const [x, y] = viewer.toPhoto(place);
    const point = [clamp(x, 0, viewer.pair.width), clamp(y, 0, viewer.pair.height)];
    this.set([...this.points, point.map((value) => Math.round(10 * value) / 10)]);
  },

  tap(place) {
    const near = (point) => distance(point, viewer.toPhoto(place)) * viewer.scale < CLOSE;
    if (this.points.length > 2 && [this.points[0], this.points.at(-1)].some(near)) this.finish();
    else this.add(place);
  },

  endStroke() {
    const box = boxOf(this.points);
    const straight = distance(this.points[0], this.points.at(-1)) > STRAIGHT * Math.hypot(box[2], box[3]);
    this.finish(straight ? cornersOf(box) : this.points);
  },

  finish(polygon = this.points) {
    if (areaOf(polygon) < 1) return this.set([]);
    this.toggle(false);
    objects.add(polygon);
  },
};

const pointers = new Map();
let gesture = null;

function placeOf(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

stage.onpointerdown = (event) => {
  if (event.button === 2) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, placeOf(event));
  if (pointers.size > 1) {
    if (gesture.kind === "outline") outliner.set(gesture.earlierPoints);
    Object.assign(gesture, { kind: "pan", dragged: true });
    return;
  }
  const kind = event.target === $("divider") ? "wipe" : outliner.active && event.button === 0 ? "outline" : "pan";
  gesture = { kind, start: placeOf(event), target: event.target, earlierPoints: outliner.points };
};

stage.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), placeOf(event)];
  if (!from || (!gesture.dragged && distance(gesture.start, to) < TAP)) return;
  const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  if (other) viewer.move(middle(from, other), middle(to, other), distance(to, other) / distance(from, other) || 1);
  else if (gesture.kind === "pan") viewer.move(from, to);
  else if (gesture.kind === "wipe") viewer.wipe((100 * to[0]) / stage.clientWidth);
  else for (const place of gesture.dragged ? [to] : [from, to]) outliner.add(place);
  pointers.set(event.pointerId, to);
  gesture.dragged = true;
};

stage.onpointerup = stage.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId)) return;
  if (gesture.kind === "pan" && !gesture.dragged) objects.pick(gesture.target);
  if (gesture.kind !== "outline" || !outliner.active) return;
  if (event.type === "pointercancel") outliner.set(gesture.earlierPoints);
  else if (gesture.dragged && !gesture.earlierPoints.length) outliner.endStroke();
  else if (!gesture.dragged) outliner.tap(gesture.start);
};

// Despite `touch-action: none`, Chromium ends a quick stroke with a fling, which swallows the next tap on a button.
stage.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  viewer.zoom(Math.exp(-WHEEL * event.deltaY * (event.deltaMode ? LINE : 1)), placeOf(event));
});
