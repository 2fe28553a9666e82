// Reviews to and from the labels file: COCO, as docs/report.md describes it and images/annotations.py reads it.
"use strict";

const CATEGORIES = ["appeared", "vanished", "changed", "_background_", "__ignore__"];
const VERDICTS = ["open", "rejected", "accepted"]; // later shapes are drawn over earlier ones

function annotationsOf(pair) {
  const { marks, whole, unseen } = reviews.of(pair);
  const unlabelled = whole ? unseen : [cornersOf([0, 0, pair.width, pair.height])];
  const ordered = VERDICTS.flatMap((verdict) => marks.filter((mark) => mark.verdict === verdict));
  return [...unlabelled.map((polygon) => ({ polygon })), ...ordered].map(({ polygon, holes = [], kind, verdict }) => ({
    category_id: 1 + CATEGORIES.indexOf({ accepted: kind, rejected: "_background_" }[verdict] ?? "__ignore__"),
    segmentation: [[...polygon, ...holes].flat()],
    bbox: boxOf(polygon),
    area: areaOf([...polygon, ...holes]),
    iscrowd: 0,
    attributes: { kind, verdict, corners: polygon.length },
  }));
}

function labelsFile(pairs) {
  const listed = ({ name, files }) => ({ pair: name, file_name: files.before, after: files.after, bytes: files.sizes });
  const labelled = pairs.filter((pair) => reviews.has(pair));
  return {
    info: { scdjax_labels: report.review.version, date_created: new Date().toISOString(), root: report.review.root },
    categories: CATEGORIES.map((name, place) => ({ id: place + 1, name })),
    images: labelled.map((pair, place) => {
      const { key, width, height } = pair;
      return { id: place + 1, ...listed(pair), width, height, key, reviewed: reviews.of(pair).whole };
    }),
    annotations: labelled
      .flatMap((pair, place) => annotationsOf(pair).map((annotation) => ({ image_id: place + 1, ...annotation })))
      .map((annotation, place) => ({ id: place + 1, ...annotation })),
    unreviewed: pairs.filter((pair) => !reviews.has(pair)).map(listed),
  };
}

async function saveLabels() {
  await reviews.load();
  const labels = labelsFile(report.pairs.filter((pair) => !pair.fault));
  if (!labels.images.length) return say("There are no labels yet. Accept, reject or outline an object first.");
  const href = URL.createObjectURL(new Blob([JSON.stringify(labels)], { type: "application/json" }));
  element("a", { href, download: "labels.json" }).click();
  const whole = labels.images.filter((image) => image.reviewed).length;
  say(
    `Your browser is saving labels.json: ${counted(labels.images.length, "pair")}, ${whole} reviewed as a whole. `,
    whole ? "Next:" : 'Training does best if some are ticked as "Pair reviewed". Next:',
    element("code", {}, report.review.command),
  );
}

/** The [pair, review] entries for those of the file's pairs that this report has. */
function reviewsIn(labels) {
  if (!(labels.info.scdjax_labels <= report.review.version)) throw new Error("not a known version");
  const pairs = new Map(report.pairs.map((pair) => [pair.key, pair]));
  const found = new Map(labels.images.map(({ id, reviewed }) => [id, { marks: [], whole: reviewed, unseen: [] }]));
  for (const { image_id, segmentation: [flat], attributes: { kind, verdict, corners } } of labels.annotations) {
    const points = flat.flatMap((x, i) => (i % 2 ? [] : [[x, flat[i + 1]]]));
    const [polygon, holes] = [points.slice(0, corners), points.slice(corners)];
    if (!(corners > 2) || !points.flat().every(Number.isFinite)) throw new Error("not a polygon");
    const review = found.get(image_id);
    if (VERDICTS.includes(verdict) && CATEGORIES.includes(kind)) review.marks.push({ polygon, holes, kind, verdict });
    else if (review.whole) review.unseen.push(polygon);
  }
  return labels.images.filter(({ key }) => pairs.has(key)).map(({ id, key }) => [pairs.get(key), found.get(id)]);
}

async function openLabels(file) {
  let labels, changes;
  try {
    labels = JSON.parse(await file.text());
    changes = reviewsIn(labels);
  } catch {
    return say(`${file.name} is not as this version's "Save labels" writes it. Nothing was changed.`);
  }
  const others = labels.images.length - changes.length;
  say(`Took the labels of ${counted(changes.length, "pair")}.`, others ? ` Left out ${others} not in this report.` : "");
  if (changes.length) reviews.change(changes);
}
