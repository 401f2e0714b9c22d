// Joins the filters, the grid, the viewer and the keyboard.

const TABS = {
  finds: {
    noun: "find",
    shape: [124, 1],
    one: { accept: "Accept", reject: "Reject" },
    rest: { accept: "Accept the rest", reject: "Reject the rest" },
  },
  images: {
    noun: "image",
    shape: [190, 0.62],
    one: { accept: "Nothing missed", reject: "Leave out" },
    rest: { accept: "Pass the rest", reject: "Leave the rest out" },
  },
};
let tab;
let listed = []; // changes with the filters, but not under the hand that decides
let place = 0; // in `listed`
let current; // the item there, or a box that was clicked in the viewer

const decisions = new Decisions(refresh);
const grid = new Grid(decisions, choose);
const viewer = new Viewer(decisions, { onChoose: (id) => choose(itemWith(id)), onDraw: addBox });

const isUndecided = (item) => decisions.stateOf(item) === "undecided";
const itemWith = (id) => itemById.get(id) ?? decisions.drawn.find((box) => box.id === id);

function matching() {
  const [label, holding, state, name] = ["class", "holding", "state", "name"].map(
    (id) => byId(id).value,
  );
  const [lowest, highest] = ["lowest", "highest"].map((id) => byId(id).valueAsNumber);
  const inRange = ({ score }) => !(score < lowest || score > highest);
  const items =
    tab === "finds"
      ? [...finds, ...decisions.drawn].filter((x) => (!label || x.label === label) && inRange(x))
      : images.filter((x) => !holding || String(x.finds.length > 0) === holding);
  const named = (item) => nameOf(imageOf(item)).toLowerCase().includes(name.toLowerCase());
  return items.filter((x) => (!state || decisions.stateOf(x) === state) && (!name || named(x)));
}

function list(wanted) {
  listed = matching();
  grid.show(listed, TABS[tab].shape);
  place = Math.max(
    0,
    listed.findIndex((item) => item.id === wanted?.id),
  );
  current = listed[place];
  refresh();
}

function openTab(name) {
  tab = document.body.className = name;
  for (const each in TABS) byId(`tab-${each}`).ariaPressed = each === name;
  const image = current && imageOf(current);
  list(name === "images" ? image : (image?.finds[0] ?? finds.find(isUndecided)));
}

function choose(item) {
  if (!item) return;
  current = item;
  const found = listed.findIndex(({ id }) => id === item.id);
  if (found >= 0) place = found;
  refresh();
}

function refresh() {
  if (current?.drawn && !itemWith(current.id)) current = listed[place];
  if (listed.some((item) => item.drawn && !itemWith(item.id))) return list(current);
  grid.mark(listed[place]);
  viewer.show(current);
  showTally();
  if (current) showHeading();
}

function showTally() {
  const count = (state) => finds.filter((find) => decisions.stateOf(find) === state).length;
  const [accepted, rejected] = [count("accepted"), count("rejected")];
  const left = finds.length - accepted - rejected;
  const drawn = decisions.drawn.filter((box) => decisions.stateOf(box) === "accepted").length;
  byId("tally").textContent = Object.entries({ accepted, rejected, drawn, "to go": left })
    .map(([word, number]) => `${number.toLocaleString("en")} ${word}`)
    .join(" · ");
  filled(byId("progress"), { max: finds.length || 1, value: accepted + rejected });
  const rest = listed.filter(isUndecided).length;
  byId("shown").textContent =
    `${counted(listed.length, TABS[tab].noun)}, ${rest.toLocaleString("en")} undecided`;
  for (const action of ["accept", "reject"]) {
    byId(`${action}-rest`).textContent = TABS[tab].rest[action];
    byId(`${action}-rest`).disabled = !rest;
  }
  byId("nothing").hidden = listed.length > 0;
  byId("nothing").textContent = `No ${TABS[tab].noun} matches.`;
  byId("undo").disabled = !decisions.canUndo;
}

function showHeading() {
  const [width, height] = sides(current.box).map(Math.round);
  const name = nameOf(imageOf(current));
  byId("title").textContent = current.image ? `${current.label} · ${scoreOf(current)}` : name;
  const about = current.image ? name : counted(current.finds.length, "find");
  byId("place").textContent = byId("place").title = `${about} · ${width} × ${height} px`;
  for (const action of ["accept", "reject"]) {
    byId(action).firstChild.textContent = TABS[current.image ? "finds" : "images"].one[action];
    byId(action).ariaPressed = decisions.stateOf(current) === `${action}ed`;
  }
}

function decide(verdict) {
  const decided = current;
  if (decided.id === listed[place]?.id && place + 1 < listed.length) place++;
  current = listed[place] ?? decided;
  decisions.decide([decided], verdict);
}

// Shows what was taken back.
function undo() {
  const step = decisions.undo();
  const image = itemById.get(step?.drawing?.image);
  if (!image) choose(itemWith(step?.ids[0]));
  else if (!current || image !== imageOf(current)) choose(image);
}

function addBox(image, box) {
  if (!byId("drawn-class").reportValidity()) return;
  decisions.draw(image, byId("drawn-class").value.trim(), box);
  offerClasses();
  const added = matching().find((item) => item === decisions.drawn.at(-1));
  if (added) listed.push(added);
  grid.show(listed, TABS[tab].shape);
  refresh();
}

function offerClasses() {
  const names = [...new Set([...finds, ...decisions.drawn].map((box) => box.label))].sort();
  const options = () => names.map((name) => new Option(name, name));
  const chosen = byId("class").value;
  byId("class").replaceChildren(byId("class").firstChild, ...options());
  byId("class").value = names.includes(chosen) ? chosen : "";
  byId("classes").replaceChildren(...options());
}

// Each is a button's id, with its key and its work.
const ACTIONS = {
  accept: ["a", () => decide("accepted")],
  reject: ["r", () => decide("rejected")],
  undo: ["u", undo],
  draw: [
    "d",
    () => (byId("draw").ariaPressed = viewer.drawing = byId("view").classList.toggle("drawing")),
  ],
  marks: ["m", () => (byId("marks").ariaPressed = !byId("view").classList.toggle("bare"))],
  whole: [
    "z",
    () => {
      byId("whole").ariaPressed = viewer.whole = !viewer.whole;
      viewer.aim();
    },
  ],
};
const step = (places) => choose(listed[clamp(place + places, 0, listed.length - 1)]);
const MOVES = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  arrowup: () => step(-grid.columns),
  arrowdown: () => step(grid.columns),
  n: () => choose(listed.slice(place + 1).find(isUndecided) ?? listed.find(isUndecided)),
};

function onKey(event) {
  if (byId("dialog").open || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  const pressed = event.key.toLowerCase();
  const key = event.ctrlKey || event.metaKey ? { z: "u" }[pressed] : pressed;
  const action = Object.values(ACTIONS).find(([letter]) => letter === key)?.[1];
  const work = action ?? MOVES[key];
  // A held key would decide finds that nobody saw.
  if (!work || (action && event.repeat) || (!current && key !== "u")) return;
  event.preventDefault();
  work();
}

function showJob() {
  const figure = ([name, value]) =>
    html("div", {}, [html("dt", {}, [name]), html("dd", {}, [value])]);
  byId("figures").append(...Object.entries(job.figures).map(figure));
  byId("summary").textContent = job.summary;
  byId("problems").hidden = !job.problems.length;
  byId("problems").firstChild.textContent =
    `Missing or changed: ${counted(job.problems.length, "image")}`;
  filled(
    byId("problems").lastChild,
    {},
    job.problems.map((line) => html("li", {}, [line])),
  );
}

for (const [id, [, work]] of Object.entries(ACTIONS)) byId(id).onclick = work;
for (const name in TABS) byId(`tab-${name}`).onclick = () => openTab(name);
for (const action of ["accept", "reject"]) {
  byId(`${action}-rest`).onclick = () =>
    decisions.decide(listed.filter(isUndecided), `${action}ed`);
}
byId("filters").oninput = () => list();
byId("filters").onchange = ({ target }) => target.matches("select") && target.blur();
byId("dialog").onclose = () => current && viewer.loadOriginal();
byId("drawn-class").value = finds[0]?.label ?? "";
document.onkeydown = onKey;
showJob();
offerClasses();
setUpDownload(decisions);
openTab(finds.length ? "finds" : "images");
