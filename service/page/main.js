// Keeps the page in step with the server. The address's `#id` says which study is open.

import { all, language, one, say, setLanguage, settings, tell } from "./dom.js";
import { drawDraft, whenChanged } from "./draft.js";
import { save, whenSaved } from "./edits.js";
import { drawList, entries, loadList, neighbour } from "./list.js";
import { Refusal, ask, download, telling } from "./server.js";
import { acceptUploads } from "./uploads.js";
import { openInViewer } from "./viewer.js";

const BUSY_MS = 700;
const IDLE_MS = 3000;
const isWide = matchMedia("(min-width: 760px)");
const openId = () => /^#([\w-]+)$/.exec(location.hash)?.[1];
let study = null;
let drawn;
let timer;

/** Show a study, unless another has been opened since it was asked for, or a later answer about it has come. */
function show(loaded) {
  if (loaded.id === openId() && !(loaded.id === study?.id && loaded.version < study.version)) study = loaded;
  draw();
}

function draw() {
  if (study?.id !== openId()) study = null;
  drawList(openId(), refresh);
  one("#study").hidden = !study;
  document.body.classList.toggle("open", Boolean(study));
  if (!study) return (drawn = null);
  one("#previous").disabled = !neighbour(study.id, -1);
  one("#next").disabled = !neighbour(study.id, 1);
  const state = JSON.stringify([study, language()]);
  if (state !== drawn) drawDraft(study);
  drawn = state;
  telling(openInViewer)(study);
}

async function loadOpenStudy() {
  if (!openId()) return;
  try {
    const loaded = await ask(`studies/${openId()}`);
    if (loaded) show(loaded);
  } catch (error) {
    if (error.status !== 404) throw error;
    history.replaceState(null, "", "#");
  }
}

async function refresh() {
  try {
    await save();
    await Promise.all([loadOpenStudy(), loadList()]);
    [one("main").hidden, one("#sign-in").hidden] = [false, true];
    if (!openId() && isWide.matches && entries().length) location.replace(`#${entries()[0].id}`);
    draw();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 401) askForToken();
    else if (error.status) tell(error.message);
  } finally {
    clearTimeout(timer);
    timer = setTimeout(refresh, one("#progress").hidden ? IDLE_MS : BUSY_MS);
  }
}

function askForToken() {
  [one("main").hidden, one("#sign-in").hidden] = [true, false];
  one("#sign-in .alarm").hidden = !sessionStorage.token;
}

function speak(lang) {
  setLanguage(lang);
  tell(null);
  one("#limits").textContent = say(settings.lasting ? "kept" : "not_kept", settings.max_upload_mb, settings.keep_days);
  draw();
}

function move(step) {
  const id = neighbour(openId(), step);
  if (id) location.hash = id;
}

for (const button of all("#languages button")) button.onclick = () => speak(button.value);
for (const button of all("#export button")) {
  button.hidden = button.value === "manifest" && !settings.lasting;
  button.onclick = telling(async () => {
    await save();
    await download(`export/${button.value}`);
  });
}
one("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = one("#sign-in input").value;
  refresh();
};
one("#message button").onclick = () => tell(null);
one("#show").onchange = one("#search").oninput = refresh;
one("#back").onclick = () => (location.hash = "");
one("#previous").onclick = () => move(-1);
one("#next").onclick = () => move(1);
onhashchange = async () => {
  await refresh();
  one("#study").scrollTop = one("#draft").scrollTop = 0;
  one("#list [aria-current]")?.scrollIntoView({ block: "nearest" });
};

whenChanged(refresh);
whenSaved((saved) => {
  drawn = null;
  show(saved);
});
acceptUploads((added) => {
  if (added.length === 1) location.hash = added[0];
  refresh();
});
speak(sessionStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en"));
refresh();
