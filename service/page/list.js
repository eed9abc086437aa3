// The list of studies, its filters and its progress.

import { badge, fill, language, make, one, say, statedName } from "./dom.js";
import { ask } from "./server.js";

const FILTERS = ["all", "unreviewed", "reviewed", "urgent", "abnormal", "review", "normal", "failed", "waiting"];
const PAGE = 100;
const MOST = 10_000;
let listing = { studies: [], matching: 0, counts: { all: 0, queued: 0 } };
let limit = PAGE;
let requests = 0;
let drawn;
let lastPlace = 0;

fill(
  one("#show"),
  FILTERS.map((value) => make("option", { value })),
);

export const entries = () => listing.studies;

export async function loadList() {
  const query = new URLSearchParams({ show: one("#show").value, search: one("#search").value, limit });
  const request = ++requests;
  const loaded = await ask(`studies?${query}`);
  if (request === requests && loaded) listing = loaded;
}

/** The study before or after one. If that one has left the filtered list, the next is the one that took its place. */
export function neighbour(id, step) {
  const place = entries().findIndex((entry) => entry.id === id);
  if (place >= 0) lastPlace = place;
  if (place >= limit - 2) limit = Math.min(limit + PAGE, MOST);
  return entries()[place >= 0 ? place + step : lastPlace + Math.min(step, 0)]?.id;
}

function row(entry, openId) {
  const said =
    entry.error?.[language()] ??
    Object.entries(entry.findings)
      .map((pair) => statedName(...pair))
      .join(say("comma"));
  const marks = [
    entry.reviewed && `✓ ${say("reviewed")}`,
    entry.edited && say("edited"),
    entry.modality && say(entry.modality),
  ];
  const link = make(
    "a",
    { href: `#${entry.id}`, id: `study-${entry.id}`, ariaCurrent: entry.id === openId ? "true" : null },
    make("span.title", { title: entry.title }, entry.title),
    badge(entry.state),
    make("small", null, [...marks, said].filter(Boolean).join(" · ")),
  );
  return make("li", null, link);
}

export function drawList(openId, refresh) {
  const state = JSON.stringify([listing, openId, language()]);
  if (state === drawn) return;
  drawn = state;
  const { counts, studies, matching } = listing;
  document.body.classList.toggle("empty", !counts.all);
  for (const option of one("#show").options) option.text = `${say(option.value)} (${counts[option.value] ?? 0})`;
  one("#progress").hidden = !counts.queued;
  Object.assign(one("#progress progress"), { max: counts.all || 1, value: counts.all - counts.queued });
  one("#progress small").textContent = say("progress", counts.all - counts.queued, counts.all);

  const showMore = () => {
    limit = Math.min(limit + PAGE, MOST);
    refresh();
  };
  fill(
    one("#list"),
    studies.map((entry) => row(entry, openId)),
    !studies.length && make("li.note", null, say("no_match")),
    matching > studies.length &&
      limit < MOST &&
      make("li.note", null, make("button", { onclick: showMore }, say("more"))),
  );
}
