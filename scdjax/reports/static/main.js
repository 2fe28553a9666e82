// Going between the table and the pairs, and what each button and key does.
"use strict";

const ZOOM_STEP = 1.5;
const PAN_STEP = 80; // pixels
const pairsByKey = new Map(report.pairs.map((pair) => [pair.key, pair]));
let current = null; // the pair that the address names
let ready = false; // whether the stage shows it yet

/** A page from disk may not fetch a file, but it may run one. Each pair's script leaves its details on its own tag. */
function loadDetails(pair) {
  return new Promise((resolve, reject) => {
    const script = element("script", { src: `${report.assets}/${pair.key}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.details) resolve(script.details);
      else reject();
    };
    document.head.append(script);
  });
}

/** `decode` spares a flicker, but gives up on very large images, which load all the same. */
async function loadImage(src, properties = {}) {
  const image = element("img", { src, ...properties });
  await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject }));
  await image.decode().catch(() => {});
  return image;
}

function setReady(value) {
  ready = value;
  $("pair").ariaBusy = !value;
  for (const part of $("pair").querySelectorAll("#viewer, aside")) part.inert = !value;
}

function fail(reason) {
  $("warning").textContent = reason;
  $("pair").classList.add("failed");
}

async function showPair(pair) {
  const place = table.pairs.indexOf(pair);
  $("name").textContent = pair.name;
  $("place").value = `${place + 1 || "–"} / ${table.pairs.length}`;
  $("previous").disabled = place <= 0;
  $("next").disabled = place === table.pairs.length - 1;
  $("facts").textContent = pair.fault ? "" : factsOf(pair).filter(Boolean).join(" · ");
  $("warning").textContent = pair.doubt ?? "";
  if (pair.fault) return fail(pair.fault);
  try {
    const details = await loadDetails(pair);
    if (pair !== current) return;
    const photos = ["before", "after"].map((id) => loadImage(details[id], { id, alt: id, draggable: false }));
    const maps = [details.levels, details.truth].map((address) => address && loadImage(address));
    const [before, after, levels, truth] = await Promise.all([...photos, ...maps]);
    if (pair !== current) return;
    $("pair").classList.remove("failed");
    for (const photo of [before, after]) $(photo.id).replaceWith(photo);
    $("after-tag").textContent = details.aligned ? "after, aligned" : "after";
    viewer.show(pair, details, { levels, truth });
    objects.show(pair, details);
    setReady(true);
  } catch {
    if (pair === current) fail("This pair's files are missing. Keep the output folder whole, or reload after a new run.");
  }
}

const factsOf = (pair) => [
  `${percent(pair.changed)} changed`,
  pair.f1 != null && `F1 ${pair.f1.toFixed(3)}`,
  `${percent(pair.compared)} compared`,
  pair.move,
  `${pair.width} × ${pair.height}`,
  ...pair.notes,
];

function route() {
  const earlier = current;
  const alone = report.pairs.length === 1 && location.hash !== "#all" && !document.querySelector(".totals");
  current = alone ? report.pairs[0] : pairsByKey.get(location.hash.slice(1));
  $("overview").hidden = Boolean(current);
  $("pair").hidden = !current;
  setReady(false);
  outliner.toggle(false);
  if (current) return showPair(current);
  table.update();
  if (table.pairs.includes(earlier)) table.list.reach(table.pairs.indexOf(earlier)).querySelector("a").focus();
}

/** Replaces the address, so that the browser's Back leads to the table. Routes at once, so that no key is lost. */
function goTo(address) {
  history[current ? "replaceState" : "pushState"](null, "", address);
  route();
}

function step(by) {
  const pair = table.pairs[table.pairs.indexOf(current) + by];
  if (pair) goTo(addressOf(pair));
}

function undo(redo) {
  if (outliner.points.length) return outliner.set(outliner.points.slice(0, -1));
  const pair = reviews.undo(redo);
  if (pair && current && pair !== current) goTo(addressOf(pair));
}

function tryThreshold(value) {
  $("show-tint").checked = true;
  viewer.setThreshold(value);
}

const pan = (x, y) => viewer.move([0, 0], [-x * PAN_STEP, -y * PAN_STEP]);
const nudgeThreshold = (by) => tryThreshold(Number((viewer.threshold + by * $("threshold").step).toFixed(2)));
const press = (id) => () => $(id).click();

const BUTTONS = {
  back: () => goTo("#all"),
  previous: () => step(-1),
  next: () => step(1),
  "show-before": () => viewer.wipe(100),
  "show-after": () => viewer.wipe(0),
  "reset-threshold": () => viewer.setThreshold(report.threshold),
  "zoom-in": () => viewer.zoom(ZOOM_STEP),
  "zoom-out": () => viewer.zoom(1 / ZOOM_STEP),
  fit: () => viewer.fit(),
  actual: () => viewer.zoom(1 / viewer.scale),
  "show-outlines": () => viewer.draw(),
  "show-tint": () => viewer.draw(),
  outline: () => outliner.toggle(),
  undo: () => undo(false),
  clear: () => reviews.change([[current, reviews.NONE]]),
  "accept-all": () => objects.decide(objects.open, "accepted"),
  "reject-all": () => objects.decide(objects.open, "rejected"),
  whole: () => objects.setWhole($("whole").checked),
  open: press("labels-file"),
  save: saveLabels,
};

const PAGE_KEYS = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  escape: () => (outliner.active ? outliner.toggle(false) : current && goTo("#all")),
  "?": press("help"),
  ...(report.review && { "ctrl+s": saveLabels }),
  ...(report.review && { z: () => undo(false), "ctrl+z": () => undo(false) }),
  ...(report.review && { "shift+z": () => undo(true), "ctrl+shift+z": () => undo(true) }),
};

const PAIR_KEYS = {
  arrowup: () => objects.step(-1),
  arrowdown: () => objects.step(1),
  "shift+arrowleft": () => pan(-1, 0),
  "shift+arrowright": () => pan(1, 0),
  "shift+arrowup": () => pan(0, -1),
  "shift+arrowdown": () => pan(0, 1),
  b: () => viewer.wipe($("wipe").value > 0 ? 0 : 100),
  "[": () => nudgeThreshold(-1),
  "]": () => nudgeThreshold(1),
  "+": press("zoom-in"),
  "=": press("zoom-in"),
  "-": press("zoom-out"),
  0: press("fit"),
  1: press("actual"),
  l: press("show-outlines"),
  m: press("show-tint"),
  ...(report.review && {
    a: () => objects.decideAndGoOn("accepted"),
    r: () => objects.decideAndGoOn("rejected"),
    "shift+a": press("accept-all"),
    "shift+r": press("reject-all"),
    delete: () => objects.selected?.verdict && objects.decide([objects.selected], undefined),
    o: press("outline"),
    d: press("whole"),
  }),
};

function actionOf({ key, target, ctrlKey, metaKey, shiftKey, altKey }) {
  const typing = target.matches("select, [type=search], [type=number]") || (target.type === "range" && /^Arrow/.test(key));
  if (typing || (altKey && /^Arrow/.test(key)) || (key === "Escape" && $("keys").matches(":popover-open"))) return null;
  if (key === "Enter" && outliner.points.length) return () => outliner.finish();
  // Some keyboards need Shift, or AltGr (Ctrl+Alt), for a digit or a sign.
  const modifiers = `${(ctrlKey && !altKey) || metaKey ? "ctrl+" : ""}${shiftKey && /^[a-z]/i.test(key) ? "shift+" : ""}`;
  const name = modifiers + key.toLowerCase();
  return PAGE_KEYS[name] ?? (ready && PAIR_KEYS[name]);
}

document.onkeydown = (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
};
for (const [id, action] of Object.entries(BUTTONS)) $(id).addEventListener("click", action);
$("wipe").oninput = () => viewer.wipe($("wipe").valueAsNumber);
$("threshold").oninput = () => tryThreshold($("threshold").valueAsNumber);
// A slider that was dragged gives the arrow keys back to the pairs.
for (const id of ["wipe", "threshold"]) $(id).onpointerup = () => setTimeout(() => $(id).blur());
$("labels-file").onchange = ({ target }) => openLabels(target.files[0]).then(() => (target.value = ""));
reviews.onchange = () => (current ? ready && objects.update() : table.update());

async function start() {
  $("incomplete").remove();
  if (report.review) await reviews.load();
  $("show-tint").checked = report.labelled; // else it would only cover what the outlines show
  viewer.wipe(50);
  viewer.setThreshold(report.threshold);
  table.update();
  route();
  window.onhashchange = route;
  if (report.review) window.onfocus = () => reviews.load().then(() => ready && objects.update());
}
start();
