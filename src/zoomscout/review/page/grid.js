// The cards. Only those in sight exist, so their number does not matter.

class Grid {
  #scroller = byId("grid");
  #holder = byId("cards");
  #cards = new Map();
  #decisions;
  #shape = [1, 1];
  #cell = [1, 1];
  #items = [];
  #current;
  columns = 1;

  constructor(decisions, onChoose) {
    this.#decisions = decisions;
    this.#scroller.onscroll = () => this.#fill();
    this.#holder.onclick = ({ target }) => {
      const card = target.closest(".card");
      if (card) onChoose(this.#items[card.dataset.place]);
    };
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
  }

  // `shape` is a card's least width, and its picture's height over its width.
  show(items, shape) {
    [this.#items, this.#shape] = [items, shape];
    this.#layOut();
  }

  mark(current) {
    const place = current === this.#current ? -1 : this.#items.indexOf(current);
    this.#current = current;
    if (place >= 0) {
      const height = this.#cell[1];
      const top = Math.floor(place / this.columns) * height;
      const { scrollTop, clientHeight } = this.#scroller;
      this.#scroller.scrollTop = clamp(scrollTop, top + height - clientHeight, top);
    }
    this.#fill();
  }

  #layOut() {
    const [leastWidth, tallness] = this.#shape;
    this.columns = Math.max(1, Math.floor(this.#holder.clientWidth / leastWidth));
    const width = Math.floor(this.#holder.clientWidth / this.columns);
    this.#cell = [width, Math.round(width * tallness) + 24];
    this.#holder.style.height = `${Math.ceil(this.#items.length / this.columns) * this.#cell[1]}px`;
    this.#holder.replaceChildren();
    this.#cards.clear();
    this.#fill();
  }

  #fill() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.#cell[1]) - 1) * this.columns;
    const rows = Math.ceil(clientHeight / this.#cell[1]) + 3;
    const end = Math.min(first + rows * this.columns, this.#items.length);
    for (const [place, card] of this.#cards) {
      if (place >= first && place < end) continue;
      card.remove();
      this.#cards.delete(place);
    }
    for (let place = first; place < end; place++) {
      const item = this.#items[place];
      if (!this.#cards.has(place))
        this.#cards.set(place, this.#holder.appendChild(this.#card(place)));
      const state = this.#decisions.stateOf(item);
      filled(this.#cards.get(place), {
        class: `card ${state}`,
        "aria-current": item === this.#current,
      });
    }
  }

  #card(place) {
    const item = this.#items[place];
    const parts = item.image ? findCard(item) : imageCard(item, this.#decisions.boxesOf(item));
    const card = html("div", { "data-place": place, title: nameOf(imageOf(item)) }, parts);
    const [width, height] = this.#cell;
    const [left, top] = [(place % this.columns) * width, Math.floor(place / this.columns) * height];
    for (const [name, pixels] of Object.entries({ left, top, width, height })) {
      card.style[name] = `${pixels}px`;
    }
    return card;
  }
}

const caption = (text, figure) =>
  html("p", {}, [html("span", {}, [text]), html("b", {}, [figure])]);
const scoreOf = (find) => (find.drawn ? "drawn" : find.score.toFixed(2));

function findCard(find) {
  const viewBox = viewBoxOf(find.crop ?? square(find.box, 2 * longSide(find.box)));
  const crop = svg("svg", { viewBox }, [closeUpOf(find), outline(find, "")]);
  return [crop, caption(find.label, scoreOf(find))];
}

function imageCard(image, boxes) {
  const name = image.frame == null ? image.name.split("/").pop() : `frame ${image.frame}`;
  const whole = svg("svg", { viewBox: viewBoxOf(image.box) }, [overviewOf(image)]);
  return [whole, caption(name, boxes.length ? counted(boxes.length, "box", "boxes") : "")];
}
