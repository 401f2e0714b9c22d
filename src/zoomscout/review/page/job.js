// The job's images and finds, and the helpers that the other scripts share.
// The scripts are joined into one module. A box is [x1, y1, x2, y2] in its image's pixels.

const byId = (id) => document.getElementById(id);
const job = JSON.parse(byId("job").textContent);
const pictures = [...byId("pictures").children];

// An id is a place in the results, so it outlasts a rebuild that can read more of the images.
const images = job.images;
for (const image of images) {
  image.id = String(image.number);
  image.box = [0, 0, image.width, image.height];
  image.finds.forEach((find, row) => Object.assign(find, { id: `${image.id}.${row}`, image }));
}
const finds = images.flatMap((image) => image.finds).sort((a, b) => b.score - a.score);
const itemById = new Map([...images, ...finds].map((item) => [item.id, item]));

// An item is a find, a drawn box or an image.
const imageOf = (item) => item.image ?? item;
const sides = ([x1, y1, x2, y2]) => [x2 - x1, y2 - y1];
const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const around = ([x, y], [w, h]) => [x - w / 2, y - h / 2, x + w / 2, y + h / 2];
const square = (box, side) => around(centre(box), [side, side]);
const longSide = (box) => Math.max(...sides(box));
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const rounded = (value) => Math.round(value * 100) / 100;
const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

function nameOf({ name, frame, time }) {
  const seconds = time == null ? "" : ` at ${time.toFixed(2)} s`;
  return frame == null ? name : `${name}, frame ${frame}${seconds}`;
}

// Children that are strings become text, never markup.
function filled(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}

const html = (tag, attributes, children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children) =>
  filled(document.createElementNS(byId("view").namespaceURI, tag), attributes, children);
