// What all the page's scripts use. They share one scope, since a page that is opened from disk cannot load modules.
"use strict";

const $ = (id) => document.getElementById(id);
const report = JSON.parse($("index").textContent);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 3 : 1)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Strings among the children become text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function say(...content) {
  $("message").firstChild.replaceChildren(...content);
  $("message").hidden = false;
}
$("message").lastChild.onclick = () => ($("message").hidden = true);

/** [x, y, width, height] around points [x, y]. */
function boxOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]).sort((a, b) => a - b));
  return [xs[0], ys[0], xs.at(-1) - xs[0], ys.at(-1) - ys[0]];
}

const cornersOf = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

function areaOf(polygon) {
  const twice = polygon.reduce((sum, [x, y], i) => sum + x * polygon.at(i - 1)[1] - y * polygon.at(i - 1)[0], 0);
  return Math.abs(twice) / 2;
}

/** A list that makes its nodes only as the reader scrolls to them, so that thousands open at once. */
class GrowingList {
  static BATCH = 60;

  constructor(parent, nodeOf) {
    Object.assign(this, { parent, nodeOf, items: [] });
    this.end = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.reach(parent.children.length));
  }

  show(items) {
    this.items = items;
    this.parent.replaceChildren();
    this.reach(0);
  }

  /** Returns the node at this place. */
  reach(place) {
    const made = this.parent.children.length;
    if (place >= made) {
      for (const item of this.items.slice(made, place + GrowingList.BATCH)) this.parent.append(this.nodeOf(item));
      this.end.disconnect();
      if (this.parent.children.length < this.items.length) this.end.observe(this.parent.lastChild);
    }
    return this.parent.children[place];
  }
}
