// One study's draft: its reports, which can be edited, and its findings, which can be corrected.

import { all, badge, fill, findingName, language, make, one, percent, say, settings, statedName } from "./dom.js";
import { correctionOf, edit, isUnsaved, save } from "./edits.js";
import { ask, download, telling } from "./server.js";
import { WIDTHS, choose, shownView } from "./viewer.js";

const MAX_REPORT = 20_000;
let study = null;
let chosen = null;
let editing = new Set(); // the languages that show a text box
let refresh;

export const whenChanged = (listener) => (refresh = listener);

export function drawDraft(shown = study) {
  if (shown.id !== study?.id) editing = new Set();
  if (shown.id !== study?.id || shown.drafts !== study.drafts) chosen = null;
  if (shown.id !== study?.id) fill(one("#reports"));
  study = shown;
  const record = "reports" in (study.record ?? {}) ? study.record : null;
  const correction = correctionOf(study);
  fill(one("#heading h2"), badge(study.state), make("span", null, study.title));
  fill(one("#status"), status(study.record, correction));
  drawReports(record, correction);
  fill(one("#actions"), actions(record, correction));
  fill(one("#findings"), record && [observations(record), scores(record, correction), notAssessed(record)]);
}

function change(what) {
  edit(study, what);
  drawDraft();
}

function button(id, onclick, kind = "") {
  return make(`button.${kind}`, { id, onclick: telling(onclick) }, say(id.split("-")[0]));
}

/** A sentence, a finding or a measurement that shows its evidence when it is chosen. */
function evidence(selector, id, what, ...children) {
  const onclick = () => {
    choose((chosen = chosen === what ? null : what));
    drawDraft();
    if (chosen !== null) one("#screen").scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const onkeydown = (event) => [" ", "Enter"].includes(event.key) && (event.preventDefault(), onclick());
  return make(
    selector,
    { id, role: "button", tabIndex: 0, ariaPressed: chosen === what, onclick, onkeydown },
    children,
  );
}

function status(record, correction) {
  if (!record) return make("p", null, say("awaited"));
  const warnings = (record.warnings ?? []).map((warning) => make("li", null, warning[language()]));
  return [
    record.error && make("p.alarm", { id: "refusal" }, record.error[language()]),
    study.queued && make("p.caution", null, say("requeued")),
    correction.redrafted && make("p.caution", { id: "redrafted" }, say("redrafted")),
    record.priority_reason && make("p", { id: "reason" }, record.priority_reason[language()]),
    warnings.length && make("ul.caution", { id: "warnings", ariaLabel: say("warnings") }, warnings),
  ];
}

// A text box is never replaced while it is open, as that would break off typing in Chinese.
function drawReports(record, correction) {
  const langs = Object.keys(record?.reports ?? {}).sort((a, b) => (b === language()) - (a === language()));
  if (String(all("#reports section").map((section) => section.dataset.lang)) !== String(langs)) {
    const sections = langs.map((lang) =>
      make("section.report", { id: `report-${lang}` }, make("div.row"), make("div"), make("div")),
    );
    sections.forEach((section, index) => (section.dataset.lang = langs[index]));
    fill(one("#reports"), sections);
  }
  for (const section of all("#reports section")) {
    const { lang } = section.dataset;
    const [heading, warning, body] = section.children;
    const text = correction.reports[lang] ?? record.reports[lang];
    const [isEdited, isOutdated] = [text !== record.reports[lang], correction.outdated.includes(lang)];
    section.classList.toggle("outdated", isOutdated);
    fill(heading, reportHeading(lang, isEdited, record.reports[lang]));
    const agree = () => change({ agrees: [lang] });
    fill(
      warning,
      isOutdated && make("p.caution", null, make("span", null, say("outdated")), button(`agrees-${lang}`, agree)),
    );
    const box = body.querySelector("textarea");
    if (!editing.has(lang)) fill(body, make("p.text", { lang }, isEdited ? text : sentences(record, lang)));
    else if (!box) fill(body, textBox(lang, text));
    else if (box.value !== text) box.value = text;
  }
}

function reportHeading(lang, isEdited, draft) {
  const toggle = () => {
    if (!editing.delete(lang)) editing.add(lang);
    drawDraft();
    one(`[data-lang="${lang}"] textarea`)?.focus();
  };
  const restore = () => confirm(say("confirm_restore")) && change({ reports: { [lang]: draft } });
  return [
    make("h3", null, settings.words.en[`report_${lang}`] ? say(`report_${lang}`) : lang, isEdited && badge("edited")),
    isEdited && button(`restore-${lang}`, restore, "quiet"),
    button(`${editing.has(lang) ? "done" : "edit"}-${lang}`, toggle, "quiet"),
  ];
}

function textBox(lang, value) {
  const oninput = ({ target }) => change({ reports: { [lang]: target.value.toWellFormed() } });
  // Some browsers check spelling by sending the text away.
  return make("textarea", {
    lang,
    value,
    oninput,
    rows: 6,
    maxLength: MAX_REPORT,
    spellcheck: false,
    ariaLabel: say(`report_${lang}`),
  });
}

/** The report's own text, in which each sentence about an observation can be chosen. */
function sentences(record, lang) {
  const parts = [];
  let rest = record.reports[lang];
  for (const [index, { text, observation }] of record.sentences[lang].entries()) {
    const start = rest.indexOf(text);
    if (start < 0) continue;
    const isChoosable = observation !== null;
    parts.push(
      rest.slice(0, start),
      isChoosable ? evidence("span.sentence", `sentence-${lang}-${index}`, observation, text) : text,
    );
    rest = rest.slice(start + text.length);
  }
  return [...parts, rest];
}

function actions(record, correction) {
  const path = `studies/${study.id}`;
  const review = () => change({ reviewed: !correction.reviewed, view: shownView() });
  const downloadText = async () => {
    await save();
    await download(`${path}/text`);
  };
  const again = async () => {
    await ask(`${path}/draft`, { method: "POST" });
    refresh();
  };
  const remove = async () => {
    if (!confirm(say("confirm_delete"))) return;
    await ask(path, { method: "DELETE" });
    refresh();
  };
  const reviewLabel = correction.reviewed ? `✓ ${say("reviewed")}` : say("mark_reviewed");
  const notes = [
    isUnsaved(study.id) && say("saving"),
    study.delivery && say(`delivery_${study.delivery}`),
    settings.lasting && record?.is_volume && say("slice_for_training"),
  ];
  return [
    record && make("button.primary", { id: "review", ariaPressed: correction.reviewed, onclick: review }, reviewLabel),
    record && button("download", downloadText),
    settings.lasting && study.has_files && !study.queued && button("again", again, "quiet"),
    button("delete", remove, "quiet"),
    make("small", { id: "notes" }, notes.filter(Boolean).join(" · ")),
  ];
}

const heading = (key, ...help) =>
  make("div.row.part", null, make("h3", null, say(key)), make("small", null, help.filter(Boolean).join(" ")));

function observations(record) {
  const chips = record.observations.map(({ finding, certainty, side, zone, size_mm: size }, index) => {
    const details = [side && say(side), zone && say(zone), size && `${size} mm`].filter(Boolean);
    return evidence(
      "span.chip",
      `observation-${index}`,
      index,
      [statedName(finding, certainty), ...details].join(" · "),
    );
  });
  const measures = Object.entries(record.measurements).map(([key, value]) => {
    const text = `${say(key)} ${key === "lung_involvement" ? `${Math.round(100 * value)}%` : value.toFixed(2)}`;
    const isDrawn = key === "cardiothoracic_ratio" && record.landmarks.view;
    return isDrawn ? evidence("span.chip.measure", "widths", WIDTHS, text) : make("span.chip.measure", null, text);
  });
  if (!chips.length && !measures.length) return null;
  const title = chips.length ? heading("observations", say("observations_help")) : heading("measurements");
  return [title, make("div.row", null, chips, measures)];
}

function bar(score, threshold) {
  const mark = threshold !== undefined && make("b", { style: { left: percent(threshold) } });
  const filled = make("i", { style: { width: percent(score) } });
  return [make("span.bar", null, filled, mark), make("data", { value: score }, score.toFixed(2))];
}

function scores(record, correction) {
  const stated = record.observations.map(({ finding }) => finding);
  const ranked = Object.keys(record.findings).sort((a, b) => record.findings[b] - record.findings[a]);
  const names = [...new Set([...stated, ...ranked, ...Object.keys(correction.findings)])];
  const isTicked = (name) => correction.findings[name] ?? stated.includes(name);
  const implied = names.filter(isTicked).flatMap((name) => settings.implies[name] ?? []);
  const tick = (name) => {
    const onchange = ({ target }) => change({ findings: { [name]: target.checked } });
    const follows = implied.includes(name) && !isTicked(name);
    const style = { visibility: settings.correctable[name] === false ? "hidden" : "" };
    const state = { checked: follows || isTicked(name), disabled: follows || settings.correctable[name] === false };
    return make("input", { type: "checkbox", id: `finding-${name}`, onchange, style, ...state });
  };
  const rows = names.map((name) =>
    make(
      `label${stated.includes(name) ? ".stated" : ""}${isTicked(name) === stated.includes(name) ? "" : ".corrected"}`,
      null,
      make("span", null, settings.lasting && tick(name), findingName(name)),
      name in record.findings && bar(record.findings[name], record.thresholds[name]),
    ),
  );
  const others = Object.keys(settings.correctable).filter(
    (name) => settings.correctable[name] && !names.includes(name),
  );
  const options = others.map((value) => make("option", { value }, findingName(value)));
  const add = ({ target }) => change({ findings: { [target.value]: true } });
  return [
    heading("probabilities", say("probabilities_help"), settings.lasting && say("correct_help")),
    make("div", { id: "scores" }, rows),
    settings.lasting &&
      make(
        "select",
        { id: "add", onchange: add, ariaLabel: say("add_finding") },
        make("option", null, say("add_finding")),
        options,
      ),
  ];
}

function notAssessed(record) {
  if (!record.not_assessed.length) return null;
  const names = record.not_assessed.map(findingName).join(say("comma"));
  return [heading("not_assessed", say("not_assessed_help")), make("p", { id: "not-assessed" }, names)];
}
