// Files and folders, chosen or dropped.

import { one, say, settings, tell } from "./dom.js";
import { Refusal, ask, telling, tokenHeader } from "./server.js";

const named = (file, path) => new File([file], path || file.name);

async function filesUnder(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [named(await new Promise((resolve, reject) => entry.file(resolve, reject)), entry.fullPath)];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    for (const child of batch) files.push(...(await filesUnder(child)));
  }
  return files;
}

// `fetch` cannot say how far an upload has come.
function post(body) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", "api/studies?complete=true");
    request.setRequestHeader(...tokenHeader());
    request.upload.onprogress = ({ loaded, total }) => showProgress(loaded / total);
    request.onloadend = () =>
      request.status === 202 ? resolve(request.response) : reject(new Refusal(request.status, request.response));
    request.send(body);
  });
}

function showProgress(share) {
  one("#uploading").hidden = share === null;
  one("#uploading").textContent = say("uploading", Math.floor(100 * share));
}

async function upload(found, onAdded) {
  tell(null);
  showProgress(0);
  try {
    const files = (await Promise.all(found)).flat();
    const bytes = files.reduce((sum, file) => sum + file.size + 500, 0); // each has a heading in the request
    if (bytes > settings.max_upload_mb * 1e6 || files.length > settings.max_files) {
      return tell(say("too_large", settings.max_upload_mb, settings.max_files));
    }
    const body = new FormData();
    files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    for (const file of files) body.append("files", file, file.name);
    const receipt = await post(body);
    if (receipt.skipped) tell(say("skipped", receipt.skipped));
    onAdded(receipt.studies);
  } catch (error) {
    tell([say("upload_failed"), error.status ? error.message : ""].join(" "));
  } finally {
    showProgress(null);
  }
}

export function acceptUploads(onAdded) {
  one("#example").onclick = telling(async () => onAdded((await ask("example", { method: "POST" })).studies));
  const take = ({ target }) => {
    if (target.files.length)
      upload(
        [...target.files].map((file) => named(file, file.webkitRelativePath)),
        onAdded,
      );
    target.value = "";
  };
  for (const target of [one("#files"), one("#folder")]) {
    target.onchange = take;
    take({ target }); // files may be chosen while the page is still loading
  }
  document.ondragover = (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  };
  document.ondrop = (event) => {
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (!items.length) return;
    event.preventDefault();
    upload(
      items.map((item) => (item.webkitGetAsEntry() ? filesUnder(item.webkitGetAsEntry()) : item.getAsFile())),
      onAdded,
    );
  };
}
