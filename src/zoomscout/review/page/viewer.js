// The chosen item in its image: zooming, moving, and drawing a box.

const CONTEXT = 5; // times a box's longer side
const LEAST_CONTEXT = 400; // image pixels
const SLIP = 4; // screen pixels, under which a drag is a click
const RING = 14; // screen pixels between the chosen box's corners and the ring about it
const MAP = 150; // screen pixels

class Viewer {
  #view = byId("view");
  #decisions;
  #handlers;
  #item;
  #sight; // the box that is in view
  #original = svg("g", {});
  #closeUp = svg("g", {});
  #boxes = svg("g", {});
  #frame = svg("g", {});
  whole = false;
  drawing = false;

  // `handlers` has onChoose(id) and onDraw(image, box).
  constructor(decisions, handlers) {
    [this.#decisions, this.#handlers] = [decisions, handlers];
    this.#view.onwheel = (event) => this.#zoom(event);
    this.#view.onpointerdown = (event) => this.#drag(event);
    byId("map").onclick = (event) =>
      this.#look(around(pointIn(byId("map"), event), sides(this.#sight)));
    new ResizeObserver(() => this.#item && this.#look(this.#sight)).observe(byId("stage"));
  }

  show(item) {
    const before = this.#item;
    this.#item = item;
    byId("detail").classList.toggle("empty", !item);
    if (!item) return;
    const image = imageOf(item);
    if (!before || image !== imageOf(before)) this.#open(image);
    if (item.id === before?.id) return this.#look(this.#sight);
    this.#closeUp.replaceChildren(closeUpOf(item));
    this.aim();
  }

  aim() {
    const { box, image } = this.#item;
    const span = Math.max(CONTEXT * longSide(box), LEAST_CONTEXT);
    const close = image && !this.whole && span < longSide(image.box);
    this.#look(close ? square(box, span) : imageOf(this.#item).box);
  }

  async loadOriginal() {
    const image = imageOf(this.#item);
    const address = await originalOf(image);
    if (!this.#item || image !== imageOf(this.#item)) return;
    this.#original.replaceChildren(...(address ? [layer(address, image.box)] : []));
    const blur = address ? "" : " Its file is not shown, so detail may be lost.";
    byId("legend").textContent = coverageOf(image) + blur;
  }

  #open(image) {
    const marks = svg("g", { class: "marks" }, [...looksOf(image), this.#boxes]);
    this.#original.replaceChildren();
    this.#view.replaceChildren(overviewOf(image), this.#closeUp, this.#original, marks);
    const [width, height] = sides(image.box).map((side) => (side * MAP) / longSide(image.box));
    byId("map").replaceChildren(overviewOf(image), ...looksOf(image), this.#frame);
    filled(byId("map"), { viewBox: viewBoxOf(image.box), width, height });
    byId("legend").textContent = coverageOf(image);
    this.loadOriginal();
  }

  #look(box) {
    const stage = [this.#view.clientWidth, this.#view.clientHeight].map((side) => side || 1);
    const pixel = Math.max(...sides(box).map((side, axis) => side / stage[axis]));
    const extent = stage.map((side) => side * pixel);
    const size = sides(imageOf(this.#item).box);
    const middle = centre(box).map((at, axis) => {
      const margin = Math.min(extent[axis], size[axis]) / 2;
      return clamp(at, margin, size[axis] - margin);
    });
    this.#sight = around(middle, extent);
    filled(this.#view, { viewBox: viewBoxOf(this.#sight) });
    this.#frame.replaceChildren(placed("rect", this.#sight, { class: "frame" }));
    byId("stage").classList.toggle(
      "whole",
      extent.every((side, axis) => side >= size[axis] - 1),
    );
    this.#markBoxes(pixel);
  }

  // Only those in sight, as one raster may hold thousands.
  #markBoxes(pixel) {
    const item = this.#item;
    const near = this.#decisions.boxesOf(imageOf(item)).filter((x) => overlap(x.box, this.#sight));
    const outlines = near.map((each) =>
      outline(each, `${this.#decisions.stateOf(each)} ${each.id === item.id ? "current" : ""}`),
    );
    const [cx, cy] = centre(item.box);
    const r = item.image ? Math.hypot(...sides(item.box)) / 2 + RING * pixel : 0;
    const ring = ["ring under", "ring"].map((name) => svg("circle", { class: name, cx, cy, r }));
    this.#boxes.replaceChildren(svg("g", {}, [...outlines, ...ring]));
  }

  #zoom(event) {
    event.preventDefault();
    const at = pointIn(this.#view, event);
    const [seen, size] = [sides(this.#sight), sides(imageOf(this.#item).box)];
    const toWhole = Math.max(size[0] / seen[0], size[1] / seen[1]);
    const factor = Math.min(Math.max(1.003 ** event.deltaY, 24 / seen[0]), toWhole);
    this.#look(this.#sight.map((edge, i) => at[i % 2] + (edge - at[i % 2]) * factor));
  }

  #drag(down) {
    if (down.button) return;
    const start = pointIn(this.#view, down);
    const draft = svg("g", {});
    const sketch = (event) => boxBetween(start, pointIn(this.#view, event), imageOf(this.#item));
    const drawing = this.drawing;
    this.#view.append(draft);
    this.#view.setPointerCapture(down.pointerId);
    this.#view.onpointermove = (event) => {
      const at = pointIn(this.#view, event);
      if (drawing) draft.replaceChildren(outline({ box: sketch(event) }, "accepted current"));
      else this.#look(this.#sight.map((edge, i) => edge + start[i % 2] - at[i % 2]));
    };
    this.#view.onpointerup = this.#view.onpointercancel = (up) => {
      this.#view.onpointermove = this.#view.onpointerup = this.#view.onpointercancel = null;
      draft.remove();
      if (up.type !== "pointerup") return;
      const moved = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) >= SLIP;
      if (!moved) this.#handlers.onChoose(down.target.dataset.id);
      else if (drawing && Math.min(...sides(sketch(up))) >= 1) {
        this.#handlers.onDraw(imageOf(this.#item), sketch(up));
      }
    };
  }
}

function pointIn(element, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());
  return [x, y];
}

function boxBetween(a, b, image) {
  const corners = [Math.min, Math.max].flatMap((pick) => [pick(a[0], b[0]), pick(a[1], b[1])]);
  return corners.map((edge, i) => rounded(clamp(edge, 0, image.box[2 + (i % 2)])));
}

function coverageOf({ looked_at: share, regions, cut_short: cutShort }) {
  if (share == null) return "The results do not say where the search looked.";
  const key = regions && share < 1 ? ", in blue; the dim part was skipped" : "";
  const budget = cutShort ? " The budget cut the search short." : "";
  const part = share < 1 ? `${Math.floor(rounded(share * 100))}%` : "all";
  return `Searched ${part} of this image closely${key}.${budget}`;
}
