// Pictures, boxes and looks as SVG in an image's own pixels, for the cards and the viewer alike.

const viewBoxOf = (box) => [box[0], box[1], ...sides(box)].join(" ");

function placed(tag, box, attributes) {
  const [width, height] = sides(box);
  return svg(tag, { x: box[0], y: box[1], width, height, ...attributes });
}

const layer = (href, box) => placed("image", box, { href, preserveAspectRatio: "none" });
const embedded = (number, box) => layer(`data:image/webp;base64,${pictures[number].text}`, box);
const overviewOf = (image) => embedded(image.overview, image.box);

// The sharpest picture in the page that shows the item.
function closeUpOf(item) {
  const window = item.image?.windows[item.window];
  return window ? embedded(window.picture, window.box) : overviewOf(imageOf(item));
}

function outline(item, state) {
  return placed("rect", item.box, { class: `box ${state}`, "data-id": item.id });
}

function looksOf({ regions, looked_at: share, box }) {
  if (!regions) return [];
  const d = regions.map(([x1, y1, x2, y2]) => `M${x1} ${y1}H${x2}V${y2}H${x1}Z`).join("");
  const outlines = svg("path", { d, class: "looks" });
  if (share >= 1) return [outlines];
  const unseen = [placed("rect", box, { fill: "white" }), svg("path", { d, fill: "black" })];
  const shade = placed("rect", box, { class: "shade", mask: "url(#unseen)" });
  return [svg("mask", { id: "unseen" }, unseen), shade, outlines];
}

// The page holds only the way from itself to the images, and not their whole path.
function usualFolder() {
  if (location.protocol !== "file:") return job.folder;
  const here = decodeURIComponent(location.pathname).split("/").slice(0, -1);
  for (const part of job.folder.split("/")) {
    if (part === ".." && here.length > 1) here.pop();
    else if (part !== ".." && part !== ".") here.push(part);
  }
  return here.join("/").replace(/^\/(?=\w:)/, "") || "/";
}

function pathOf(image) {
  const folder = byId("folder").value.trim().replaceAll("\\", "/") || ".";
  return `${folder.replace(/\/$/, "")}/${image.name}`;
}

// Gives the address of the image's own file, if the browser can show it from this disk.
function originalOf(image) {
  return new Promise((resolve) => {
    if (!image.viewable || location.protocol !== "file:") return resolve(null);
    const path = pathOf(image)
      .toWellFormed()
      .replace(/^\/+|^(?=\w:)/, "/");
    const file = new Image();
    file.onerror = () => resolve(null);
    file.onload = () =>
      resolve(file.width === image.width && file.height === image.height && file.src);
    file.src = path
      .split("/")
      .map(encodeURIComponent)
      .join("/")
      .replace(/^(\/\w)%3A/, "$1:");
  });
}
