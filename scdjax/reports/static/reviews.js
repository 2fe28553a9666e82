// What the reader has decided, for each pair by its key: kept in the browser, and undone step by step.
//
// A review is {marks, whole, unseen}. A mark is {polygon, holes, kind, verdict}: "accepted", "rejected", or "open" for
// an object left undecided in a pair that is reviewed as a whole. `unseen` outlines what was not compared.
// Marks hold their own polygons, so they outlive the objects of one run and show in the next report of the same photos.
"use strict";

const reviews = {
  NONE: { marks: [], whole: false, unseen: [] },
  byKey: new Map(),
  edits: 0,
  undone: [],
  done: [],
  onchange() {},

  of(pair) {
    return this.byKey.get(pair.key) ?? this.NONE;
  },

  has(pair) {
    return this.of(pair).whole || this.of(pair).marks.length > 0;
  },

  /** Reads what earlier visits, and other tabs, have kept. */
  async load() {
    const result = (request) =>
      new Promise((resolve, reject) => {
        request.onsuccess = () => resolve(request.result);
        request.onerror = () => reject(request.error);
      });
    try {
      if (!this.database) {
        const opening = indexedDB.open("scdjax", 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore("reviews", { keyPath: "key" });
        this.database = await result(opening);
      }
      const edits = this.edits;
      const kept = await result(this.database.transaction("reviews").objectStore("reviews").getAll());
      if (edits === this.edits && !this.failed) this.byKey = new Map(kept.map(({ key, review }) => [key, review]));
    } catch {
      this.database = null; // said when there is something to lose
    }
  },

  /** Applies [pair, review] entries, and returns those that take them back. */
  apply(changes) {
    const inverse = changes.map(([pair]) => [pair, this.of(pair)]);
    for (const [pair, review] of changes) this.byKey.set(pair.key, review);
    this.edits++;
    try {
      const transaction = this.database.transaction("reviews", "readwrite");
      transaction.onabort = () => this.warn();
      for (const [{ key }, review] of changes) transaction.objectStore("reviews").put({ key, review });
      transaction.commit();
    } catch {
      this.warn();
    }
    return inverse;
  },

  warn() {
    this.failed = true;
    window.onbeforeunload = (event) => event.preventDefault();
    say("This browser does not keep your review. Save labels before you close or reload the page.");
  },

  change(changes) {
    this.undone = [];
    this.done.push(this.apply(changes));
    this.onchange();
  },

  /** Returns the pair that it changed, if any. */
  undo(redo) {
    const [from, to] = redo ? [this.undone, this.done] : [this.done, this.undone];
    const changes = from.pop();
    if (!changes) return null;
    to.push(this.apply(changes));
    this.onchange();
    return changes[0][0];
  },
};
