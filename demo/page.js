// Gradio runs this once, and gives it `element` (the intake panel) and `trigger` (which sends an event to Python).
const page = document.body.dataset; // `state` and `lang`, which the style sheet reads
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const FAULTS = { 413: "too-large", 503: "crowded" };
let unsaved = false;

page.lang = navigator.language.startsWith("zh") ? "zh" : "en";

function begin() {
  if (page.state === "busy") return false;
  if (unsaved && !confirm(one(`#discard [lang=${page.lang}]`).textContent)) return false;
  unsaved = false;
  page.state = "busy";
  // Gradio patches the old panels into the new, and would carry over what was chosen in them.
  for (const first of all("[type=radio][checked]")) first.click();
  return true;
}

async function filesUnder(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) files.push(...(await filesUnder(child)));
  }
  return files;
}

async function send(found) {
  if (!begin()) return;
  try {
    const files = (await Promise.all(found)).flat();
    const limits = one("#drop").dataset;
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    if (bytes > limits.megabytes * 1e6 || files.length > limits.files) {
      page.state = "too-large";
      return;
    }
    const body = new FormData();
    for (const file of files) body.append("files", file, file.name);
    const reply = await fetch(new URL("study", document.baseURI), { method: "POST", body });
    if (reply.ok) trigger("upload", await reply.json());
    else page.state = FAULTS[reply.status] ?? "failed";
  } catch {
    page.state = "failed";
  }
}

// The file is made here, so edits never leave the browser.
function download() {
  const reports = all(".block.report").map((box) => `[${box.innerText.trim()}]\n${box.querySelector("textarea").value}`);
  const notices = all("#notice [lang]").map((notice) => notice.textContent);
  const text = [notices.join("\n"), ...reports, one("#download").dataset.details].join("\n\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/plain;charset=utf-8" }));
  link.download = "m3fm-unverified-draft.txt";
  link.click();
  URL.revokeObjectURL(link.href);
  unsaved = false;
}

// Each group of radio buttons shows the elements that bear its value.
function choose({ name, value }) {
  for (const item of all(`[data-${name}]`)) item.hidden = item.dataset[name] !== value;
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("#download")) download();
  if (target.closest("#example") && begin()) trigger("upload", { token: null });
  if (target.matches("#languages button")) page.lang = target.value;
});
document.addEventListener("input", ({ target }) => {
  if (target.closest(".report")) unsaved = true;
});
document.addEventListener("change", ({ target }) => {
  if (target.type === "radio") choose(target);
  if (target.type === "file" && target.files.length) {
    send([...target.files]);
    target.value = "";
  }
});
document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});
document.addEventListener("drop", (event) => {
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  send(items.map((item) => (item.webkitGetAsEntry() ? filesUnder(item.webkitGetAsEntry()) : item.getAsFile())));
});
page.state = "idle";
