// What the person has done, as a list of steps. The steps are stored, so undo outlasts a reload.

class Decisions {
  #key = `zoomscout-review-${job.fingerprint}`;
  #steps = [];
  #verdicts = new Map();
  #onChange;
  drawn = [];

  constructor(onChange) {
    this.#onChange = onChange;
    this.#load();
    addEventListener("storage", ({ key }) => {
      if (key !== this.#key) return;
      this.#load(); // or two tabs would overwrite each other
      onChange();
    });
  }

  stateOf = (item) => this.#verdicts.get(item.id) ?? "undecided";

  boxesOf = (image) => [...image.finds, ...this.drawn.filter((box) => box.image === image)];

  decide(items, verdict) {
    this.#add({ ids: items.map((item) => item.id), verdict });
  }

  draw(image, label, box) {
    const ids = [`drawn.${this.#steps.length}`];
    this.#add({ ids, verdict: "accepted", drawing: { image: image.id, label, box } });
  }

  // Gives the step that was taken back.
  undo() {
    const step = this.#steps.pop();
    this.#replay();
    this.#save();
    return step;
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  #add(step) {
    this.#steps.push(step);
    this.#apply(step);
    this.#save();
  }

  #apply({ ids, verdict, drawing }) {
    for (const id of ids) this.#verdicts.set(id, verdict);
    const image = itemById.get(drawing?.image);
    if (image) this.drawn.push({ ...drawing, id: ids[0], image, drawn: true });
  }

  #replay() {
    this.#verdicts.clear();
    this.drawn = [];
    for (const step of this.#steps) this.#apply(step);
  }

  #load() {
    this.#withStorage(() => (this.#steps = JSON.parse(localStorage.getItem(this.#key)) ?? []));
    this.#replay();
  }

  #save() {
    this.#withStorage(() => localStorage.setItem(this.#key, JSON.stringify(this.#steps)));
    this.#onChange();
  }

  // Storage may be switched off or full.
  #withStorage(use) {
    try {
      use();
      byId("unsaved").hidden = true;
    } catch {
      byId("unsaved").hidden = false;
    }
    onbeforeunload = byId("unsaved").hidden || !this.canUndo ? null : () => true;
  }
}
