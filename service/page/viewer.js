// One study's images: scroll through them, zoom, and see where each observation is.

import { fill, make, one, percent, say, statedName } from "./dom.js";
import { askPatiently, fetchBlob } from "./server.js";

const MOST_ZOOM = 12;
const ZOOM_STEP = 1.5;
const WHEEL_STEP = 40; // pixels of scrolling for one slice
const AHEAD = 3; // slices fetched on either side
export const WIDTHS = "widths"; // what is chosen: this, an observation's index, or null

const screen = one("#screen");
const scan = one("#scan");
let study = null;
let views = null; // null while they load
let pictures = new Map();
let number = 0;
let chosen = null;
let zoom = { scale: 1, x: 0, y: 0 };

export const shownView = () => views?.[number]?.name;
const observations = () => study.record?.observations ?? [];
const landmarks = () => (study.record?.landmarks?.view ? study.record.landmarks : null);

export async function openInViewer(opened) {
  const isSame = study?.id === opened.id && study.drafts === opened.drafts && study.has_files === opened.has_files;
  study = opened;
  if (isSame) return draw();
  for (const address of pictures.values()) address.then(URL.revokeObjectURL, () => {});
  const own = (pictures = new Map());
  [views, chosen] = [null, null];
  scan.hidden = true;
  setZoom(1);
  draw();
  try {
    const listed = opened.drafts ? await askPatiently(`studies/${opened.id}/views`) : [];
    if (pictures !== own) return;
    views = listed;
  } catch (error) {
    if (pictures === own) study = { ...study, drafts: null }; // so that the next refresh tries again
    throw error;
  }
  const first = observations()[0]?.view ?? study.record?.key_slices?.[0];
  number = study.record?.is_volume ? Math.floor(views.length / 2) : 0;
  goTo(first);
}

export function choose(what) {
  chosen = what;
  if (what !== null) one("#boxes").checked = true;
  setZoom(1);
  goTo(what === WIDTHS ? landmarks()?.view : observations()[what]?.view);
}

function goTo(name) {
  const found = views?.findIndex((view) => view.name === name) ?? -1;
  if (found >= 0) number = found;
  draw();
}

function step(by) {
  number = Math.min(Math.max(number + by, 0), (views?.length || 1) - 1);
  draw();
}

function picture(index) {
  const own = pictures;
  if (!own.has(index)) {
    const address = fetchBlob(`studies/${study.id}/views/${index}`).then(URL.createObjectURL);
    address.catch(() => own.delete(index));
    own.set(index, address);
  }
  return own.get(index);
}

// The marks and the caption change together with the picture, so that a box never lies over another slice.
async function draw() {
  const [view, own, index] = [views?.[number], pictures, number];
  const isExpired = !study.has_files && "reports" in (study.record ?? {});
  one("#blank").textContent = view
    ? ""
    : say(!views ? "loading" : isExpired ? "deleted_images" : study.drafts ? "no_images" : "awaited");
  Object.assign(one("#slice"), { max: (views?.length ?? 1) - 1, hidden: !(views?.length > 1) }).value = number;
  if (!view) return fill(one("#viewer figcaption"));

  const image = make("img", { alt: view.name, draggable: false, src: await picture(index).catch(() => "data:,") });
  const isLoaded = await image.decode().then(
    () => true,
    () => false,
  );
  if (pictures !== own || number !== index) return;
  scan.hidden = !isLoaded;
  if (!isLoaded) return;
  scan.style.setProperty("--aspect", view.width / view.height);
  if (one("#scan img").src !== image.src) one("#scan img").replaceWith(image);
  const marks = make("div", { id: "marks" }, one("#boxes").checked && [boxes(view), widths(view)]);
  if (!marks.isEqualNode(one("#marks"))) one("#marks").replaceWith(marks);
  const place = views.length > 1 && `${number + 1} / ${views.length}`;
  const unplaced = observations()[chosen] && !observations()[chosen].box && say("no_box");
  fill(
    one("#viewer figcaption"),
    [place, view.name].filter(Boolean).join(" · "),
    unplaced && make("strong", null, unplaced),
  );
  for (let near = Math.max(0, index - AHEAD); near <= Math.min(views.length - 1, index + AHEAD); near++) picture(near);
}

function boxes(view) {
  const here = observations().filter(
    ({ box, view: name }, index) => box && name === view.name && [null, index].includes(chosen),
  );
  return [...new Set(here.map(({ box }) => String(box)))].map((key) => {
    const sharing = here.filter(({ box }) => String(box) === key);
    const [left, top, width, height] = sharing[0].box.map(percent);
    const isPossible = sharing.every(({ certainty }) => certainty === "possible");
    const names = sharing.map(({ finding, certainty }) => statedName(finding, certainty)).join(say("comma"));
    const classes = `${isPossible ? ".possible" : ""}${chosen === null ? "" : ".chosen"}${sharing[0].box[0] > 0.5 ? ".far" : ""}`;
    return make(`div.box${classes}`, { style: { left, top, width, height } }, make("span", null, names));
  });
}

function widths(view) {
  const isLarge = observations().some(
    ({ finding }, index) => finding === "cardiomegaly" && [null, index].includes(chosen),
  );
  if (landmarks()?.view !== view.name || !(chosen === WIDTHS || isLarge)) return [];
  return Object.entries({ heart: 0.6, chest: 0.9 }).map(([organ, depth]) => {
    const [x, y, width, height] = landmarks()[organ];
    const style = { left: percent(x), top: percent(y + depth * height), width: percent(width) };
    return make(`div.width.${organ}`, { style }, make("span", null, say(organ)));
  });
}

/** Zoom about a point, given from the screen's centre. The picture cannot be pushed out of sight. */
function setZoom(scale, about = { x: 0, y: 0 }) {
  scale = Math.min(Math.max(scale, 1), MOST_ZOOM);
  const moved = (axis, side) => {
    const most = ((scale - 1) * side) / 2;
    return Math.min(Math.max(about[axis] + ((zoom[axis] - about[axis]) * scale) / zoom.scale, -most), most);
  };
  zoom = { scale, x: moved("x", scan.offsetWidth), y: moved("y", scan.offsetHeight) };
  scan.style.transform = `translate(${zoom.x}px, ${zoom.y}px) scale(${scale})`;
  scan.style.setProperty("--scale", scale);
  screen.classList.toggle("zoomed", scale > 1);
}

function fromCentre({ clientX, clientY }) {
  const { left, top, width, height } = screen.getBoundingClientRect();
  return { x: clientX - left - width / 2, y: clientY - top - height / 2 };
}

let wheeled = 0;
screen.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    if (event.ctrlKey || !(views?.length > 1)) return setZoom(zoom.scale * 1.003 ** -event.deltaY, fromCentre(event));
    wheeled += event.deltaY;
    if (Math.abs(wheeled) < WHEEL_STEP && !event.deltaMode) return;
    step(Math.sign(wheeled));
    wheeled = 0;
  },
  { passive: false },
);

// One pointer drags the picture, and two pinch it.
const pointers = new Map();
const spread = ([a, b]) => Math.hypot(a.x - b.x, a.y - b.y) || 1;
screen.onpointerdown = (event) => {
  screen.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, fromCentre(event));
};
screen.onpointerup = screen.onpointercancel = (event) => pointers.delete(event.pointerId);
screen.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [before, from, to] = [[...pointers.values()], pointers.get(event.pointerId), fromCentre(event)];
  pointers.set(event.pointerId, to);
  zoom.x += (to.x - from.x) / pointers.size;
  zoom.y += (to.y - from.y) / pointers.size;
  setZoom(zoom.scale * (pointers.size === 2 ? spread([...pointers.values()]) / spread(before) : 1), to);
};
screen.ondblclick = (event) => setZoom(zoom.scale > 1 ? 1 : 3, fromCentre(event));
screen.onkeydown = (event) => {
  const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 }[event.key];
  if (!by) return;
  event.preventDefault();
  step(by);
};
one("#slice").oninput = ({ target }) => step(target.valueAsNumber - number);
one("#zoom-in").onclick = () => setZoom(zoom.scale * ZOOM_STEP);
one("#zoom-out").onclick = () => setZoom(zoom.scale / ZOOM_STEP);
one("#fit").onclick = () => setZoom(1);
one("#boxes").onchange = draw;
