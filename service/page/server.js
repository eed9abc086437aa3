// Requests to the API. The token lives in this tab alone: the reader's in `m3fm serve`, and a made-up one in the demo.

import { language, make, one, say, settings, tell } from "./dom.js";

const PATIENCE_MS = 15_000;

if (!settings.lasting) sessionStorage.token ??= randomName();

export function randomName() {
  return [...crypto.getRandomValues(new Uint32Array(5))].map((number) => number.toString(16).padStart(8, "0")).join("");
}

/** A request that failed. `status` is 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(status, body) {
    super(body?.detail?.[language()] ?? say(status ? "refused" : "gone"));
    this.status = status;
  }
}

export const tokenHeader = () => ["X-M3FM-Token", sessionStorage.token ?? ""];

async function send(path, { json, ...options } = {}) {
  const headers = [tokenHeader(), ["Content-Type", "application/json"]];
  const reply = await fetch(`api/${path}`, { headers, body: json && JSON.stringify(json), ...options }).catch(
    () => null,
  );
  const isGone = !reply || reply.status === 502 || reply.status === 504; // those two come from a proxy
  one("#gone").hidden = !isGone;
  if (isGone) throw new Refusal(0);
  if (!reply.ok) throw new Refusal(reply.status, await reply.json().catch(() => null));
  return reply;
}

/** For answers that may be slow to make. */
export const askPatiently = async (path) => (await send(path)).json();
export const fetchBlob = async (path) => (await send(path)).blob();

export async function ask(path, options) {
  const reply = await send(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  return reply.json().catch(() => null);
}

export async function download(path) {
  const reply = await send(`${path}?lang=${language()}`);
  const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
  const link = make("a", { href: URL.createObjectURL(await reply.blob()), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** `action`, telling the reader why if it is refused. That the server has gone is on the page already. */
export function telling(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status) tell(error.message);
    }
  };
}
