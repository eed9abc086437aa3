// Edits wait in the tab's storage until the server has them, so they outlast a reload and a server that has gone.

import { say, tell } from "./dom.js";
import { Refusal, ask, randomName } from "./server.js";

const TYPING_PAUSE_MS = 400;
const editor = (sessionStorage.editor ??= randomName());
const waiting = JSON.parse(sessionStorage.edits ?? "[]"); // each is { id, version, change }
let underway = null;
let sending = null;
let timer;
let onSaved;

const keep = () => (sessionStorage.edits = JSON.stringify(waiting));
const typedLanguage = (edit) => Object.keys(edit?.change.reports ?? {})[0];

export const whenSaved = (listener) => (onSaved = listener);
export const isUnsaved = (id) => waiting.some((edit) => edit.id === id);

/** A study's correction, with the edits that the server does not have yet. */
export function correctionOf(study) {
  const correction = structuredClone(study.correction);
  for (const { change } of waiting.filter((edit) => edit.id === study.id)) {
    Object.assign(correction.reports, change.reports);
    Object.assign(correction.findings, change.findings);
    for (const lang of Object.keys(study.record?.reports ?? {})) {
      if (change.reports && !(lang in correction.reports)) correction.outdated.push(lang);
    }
  }
  return correction;
}

export function edit(study, change) {
  const added = { id: study.id, version: study.version, change };
  const last = waiting.at(-1);
  const continues =
    last !== sending && last?.id === study.id && change.reports && typedLanguage(last) === typedLanguage(added);
  if (continues) last.change = change;
  else waiting.push(added);
  keep();
  clearTimeout(timer);
  timer = setTimeout(save, change.reports ? TYPING_PAUSE_MS : 0);
}

/** Send what waits, in order. Resolves when all is saved, or nothing more can be for now. */
export function save() {
  underway ??= sendAll().finally(() => (underway = sending = null));
  return underway;
}

async function sendAll() {
  while ((sending = waiting[0])) {
    const { id, version, change } = sending;
    let saved = null;
    try {
      saved = await ask(`studies/${id}`, { method: "PATCH", json: { ...change, version, editor } });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 409) {
        if (await settleConflict(id)) continue;
        return;
      }
      if (!error.status || error.status === 401 || error.status >= 500)
        return error.status >= 500 && tell(error.message);
      tell(say("lost_edit", [error.message, ...Object.values(change.reports ?? {})].join(" ")));
    }
    waiting.shift();
    keep();
    if (saved) onSaved(saved);
  }
}

/** Whether the reader could be asked. A review is never carried over to what they have not seen. */
async function settleConflict(id) {
  const current = await ask(`studies/${id}`).catch(() => null);
  if (!current) return false;
  const own = waiting.filter((edit) => edit.id === id);
  const written = own.filter(({ change }) => change.reports || change.findings);
  const kept = written.length && confirm(`${current.title}\n${say("conflict")}`) ? written : [];
  if (!written.length) tell(say("changed"));
  for (const edit of own) {
    if (kept.includes(edit)) edit.version = current.version;
    else waiting.splice(waiting.indexOf(edit), 1);
  }
  keep();
  onSaved(current);
  return true;
}

addEventListener("beforeunload", (event) => {
  if (waiting.length) event.preventDefault(); // closing the tab would lose them
});
