// The stage: two photos under one zoom, the slider between them, and the mask at any threshold.
"use strict";

const MAX_ZOOM = 16;
const OBJECT_ZOOM = 3; // at most, when an object is brought into view: more shows only blur
const OBJECT_SHARE = 0.3; // of the stage, which leaves enough around an object to judge it
const HATCH = 10; // pixels from stripe to stripe
const stage = $("stage");

const viewer = {
  pair: null,
  x: 0, // the stage shows a photo's pixel p at p * scale + (x, y)
  y: 0,
  scale: 1,
  scratch: element("canvas", {}).getContext("2d", { willReadFrequently: true }),

  /** `maps` are images: `levels` has probability in red and compared in green, `truth` change and labelled. */
  show(pair, details, maps) {
    const sameSize = this.pair?.width === pair.width && this.pair?.height === pair.height;
    Object.assign(this, { pair, details, maps });
    if (sameSize && this.chosenByHand) this.draw();
    else this.fit();
  },

  get fitting() {
    return Math.min(stage.clientWidth / this.pair.width, stage.clientHeight / this.pair.height, MAX_ZOOM);
  },

  get centre() {
    return [stage.clientWidth / 2, stage.clientHeight / 2];
  },

  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  },

  /** Puts a point of the photo at a place on the stage, as far as the photo's edges allow. */
  place([x, y], [left, top], scale) {
    this.scale = clamp(scale, Math.min(this.fitting, 1), MAX_ZOOM);
    const within = (offset, room) => (room > 0 ? room / 2 : clamp(offset, room, 0));
    this.x = within(left - x * this.scale, stage.clientWidth - this.pair.width * this.scale);
    this.y = within(top - y * this.scale, stage.clientHeight - this.pair.height * this.scale);
    this.draw();
  },

  /** A view that the reader chose stays for the next pair of that size, as from a fixed camera. */
  move(from, to, factor = 1) {
    this.place(this.toPhoto(from), to, this.scale * factor);
    this.chosenByHand = true;
    this.fitted = this.scale === this.fitting;
  },

  zoom(factor, at = this.centre) {
    this.move(at, at, factor);
  },

  fit() {
    this.place([0, 0], [0, 0], this.fitting);
    Object.assign(this, { chosenByHand: false, fitted: true });
  },

  focus([x, y, width, height]) {
    const room = OBJECT_SHARE * Math.min(stage.clientWidth / width, stage.clientHeight / height);
    this.place([x + width / 2, y + height / 2], this.centre, Math.max(Math.min(room, OBJECT_ZOOM), this.fitting));
    Object.assign(this, { chosenByHand: false, fitted: false });
  },

  /** From 0, all after, to 100, all before. */
  wipe(position) {
    $("wipe").value = position;
    stage.style.setProperty("--wipe", `${$("wipe").value}%`);
    $("before-tag").hidden = position <= 0;
    $("after-tag").hidden = position >= 100;
  },

  setThreshold(value) {
    this.threshold = clamp(value, 0, 1);
    $("threshold").value = this.threshold;
    this.draw();
  },

  draw() {
    if (!this.pair) return;
    const { x, y, scale, pair, details, threshold } = this;
    for (const { style } of [$("before"), $("after")]) {
      const transform = `translate(${x}px, ${y}px) scale(${scale})`;
      Object.assign(style, { width: `${pair.width}px`, height: `${pair.height}px`, transform });
    }
    $("drawing").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    $("outlines").style.display = $("show-outlines").checked ? "" : "none";
    $("zoom").value = `${Math.round(100 * scale)}%`;
    const usual = threshold === report.threshold;
    const share = usual ? pair.changed : details.shares?.[Math.round(threshold * (details.shares.length - 1))];
    $("marked").value = threshold.toFixed(2) + (share == null ? "" : ` · ${percent(share)}`);
    $("reset-threshold").disabled = usual;
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.tint());
  },

  /** A map's pixels as the stage shows them. Enlarging before thresholding gives the edges that `detect` finds. */
  onStage(map) {
    const [width, height] = [stage.clientWidth, stage.clientHeight];
    Object.assign(this.scratch.canvas, { width, height });
    this.scratch.drawImage(map, this.x, this.y, this.pair.width * this.scale, this.pair.height * this.scale);
    return this.scratch.getImageData(0, 0, width, height).data;
  },

  tint() {
    const [width, height] = [stage.clientWidth, stage.clientHeight];
    const [least, shown] = [255 * this.threshold, $("show-tint").checked];
    $("tint").hidden = !shown && this.pair.compared === 1;
    if ($("tint").hidden || !width || !height) return;
    const levels = this.onStage(this.maps.levels);
    const truth = this.maps.truth && this.onStage(this.maps.truth);
    const picture = new ImageData(width, height);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let i = 0, at = 0; i < pixels.length; i++, at += 4) {
      if (levels[at + 3] < 128) continue;
      const marked = levels[at] > least;
      if (levels[at + 1] < 128) pixels[i] = ((i % width) + Math.floor(i / width)) % HATCH < 2 ? TINTS.stripe : TINTS.dark;
      else if (!shown) continue;
      else if (!truth || truth[at + 1] < 128) pixels[i] = marked ? TINTS.mask : 0;
      else if (truth[at] >= 128) pixels[i] = marked ? TINTS.hit : TINTS.miss;
      else if (marked) pixels[i] = TINTS.false_alarm;
    }
    Object.assign($("tint"), { width, height }).getContext("2d").putImageData(picture, 0, 0);
  },
};

const packed = (colour, opacity) => new Uint32Array(Uint8Array.of(...colour, 255 * opacity).buffer)[0];
const TINTS = {
  mask: packed(report.colours.mask, 0.3),
  ...Object.fromEntries(["hit", "miss", "false_alarm"].map((name) => [name, packed(report.colours[name], 0.55)])),
  dark: packed([0, 0, 0], 0.45),
  stripe: packed([255, 255, 255], 0.25),
};

new ResizeObserver(() => {
  if (!viewer.pair || !stage.clientWidth) return;
  if (viewer.fitted) viewer.fit();
  else viewer.place(viewer.toPhoto([0, 0]), [0, 0], viewer.scale);
}).observe(stage);
