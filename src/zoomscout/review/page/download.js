// The two files that a review gives: labels to train on, and the list of finds.

// For each image, its boxes by state.
function sortedBoxes(decisions) {
  const sorted = new Map(images.map((x) => [x, { accepted: [], rejected: [], undecided: [] }]));
  for (const box of [...finds, ...decisions.drawn])
    sorted.get(box.image)[decisions.stateOf(box)].push(box);
  return sorted;
}

// Training takes all that is unboxed for background, so an image must earn its place.
function reasonToOmit(image, { accepted, rejected, undecided }, state) {
  if (state === "rejected") return "that you left out";
  const decided = accepted.length + rejected.filter((box) => !box.drawn).length;
  if (!decided && state === "undecided") return "that you have not reviewed";
  if (!image.trainable) return "of video or of a raster that training cannot read";
  return undecided.length && !byId("partial").checked ? "with undecided finds" : null;
}

function trainingSet(decisions) {
  const [kept, omitted] = [new Map(), new Map()];
  for (const [image, boxes] of sortedBoxes(decisions)) {
    const reason = reasonToOmit(image, boxes, decisions.stateOf(image));
    if (reason) omitted.set(reason, (omitted.get(reason) ?? 0) + 1);
    else kept.set(image, boxes);
  }
  return { coco: cocoOf(kept), omitted };
}

function cocoOf(kept) {
  const coco = { info: {}, images: [], annotations: [] };
  const categories = new Map();
  for (const [image, { accepted, undecided }] of kept) {
    const { width, height } = image;
    const imageId = coco.images.length + 1;
    coco.images.push({ id: imageId, file_name: pathOf(image), width, height });
    [...accepted, ...undecided].forEach(({ label, box }, row) => {
      const [w, h] = sides(box).map(rounded);
      if (!w || !h) return; // training refuses an empty box
      if (!categories.has(label)) categories.set(label, categories.size + 1);
      coco.annotations.push({
        id: coco.annotations.length + 1,
        image_id: imageId,
        category_id: categories.get(label),
        bbox: [box[0], box[1], w, h],
        area: rounded(w * h),
        iscrowd: Number(row >= accepted.length),
      });
    });
  }
  return { ...coco, categories: [...categories].map(([name, id]) => ({ id, name })) };
}

function acceptedLines(decisions) {
  return [...sortedBoxes(decisions)].flatMap(([image, { accepted }]) => {
    const { frame, time, width, height } = image;
    const detections = accepted.map(({ label, score = 1, box, drawn }) => ({
      label,
      score,
      box,
      drawn,
    }));
    const record = { image: pathOf(image), frame, time, width, height, detections };
    return accepted.length ? [`${JSON.stringify(record)}\n`] : [];
  });
}

function save(name, parts) {
  const href = URL.createObjectURL(new Blob(parts));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function describeDownload(decisions) {
  const { coco, omitted } = trainingSet(decisions);
  const objects = coco.annotations.filter((each) => !each.iscrowd).length;
  byId("contents").textContent =
    `${counted(objects, "box", "boxes")} in ${counted(coco.images.length, "image")}. ` +
    "Whatever has no box in these images is learnt as background.";
  const lines = [...omitted].map(
    ([reason, count]) => `Not included: ${counted(count, "image")} ${reason}.`,
  );
  byId("left-out").replaceChildren(...lines.map((line) => html("li", {}, [line])));
  byId("partial-choice").hidden = !byId("partial").checked && !omitted.has("with undecided finds");
  byId("save-coco").disabled = !objects;
  byId("save-lines").disabled = !acceptedLines(decisions).length;

  const sample = images.find((image) => image.viewable);
  const lost = sample && !(await originalOf(sample));
  byId("folder-state").className = lost ? "warning" : "";
  byId("folder-state").textContent = lost
    ? `This page cannot open ${pathOf(sample)}. Name the folder as the computer that will train knows it.`
    : "Both files point to the images in this folder.";
}

function setUpDownload(decisions) {
  byId("folder").value = usualFolder();
  byId("download").onclick = () => {
    describeDownload(decisions);
    byId("dialog").showModal();
  };
  byId("dialog").oninput = () => describeDownload(decisions);
  byId("close").onclick = () => byId("dialog").close();
  byId("save-coco").onclick = () =>
    save("reviewed.json", [JSON.stringify(trainingSet(decisions).coco)]);
  byId("save-lines").onclick = () => save("accepted.jsonl", acceptedLines(decisions));
}
