// Elements and words. Text only ever enters the page as text nodes, never as HTML.

export const settings = await (await fetch("settings")).json();
export const one = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const language = () => document.documentElement.lang;

const shown = (children) => children.flat(Infinity).filter(Boolean);

/** An element such as `make("p.alarm", { hidden: true }, "text")`. Children that are false or null are left out. */
export function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const { style = {}, ...rest } = properties ?? {};
  element.classList.add(...classes.filter(Boolean));
  Object.assign(element.style, style);
  element.append(...shown(children));
  return Object.assign(element, rest);
}

/** Replace an element's children, and give the keyboard back to the new child that has the focused one's id. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...shown(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function say(key, ...values) {
  return (settings.words[language()][key] ?? key).replaceAll("{}", () => values.shift());
}

export function findingName(finding) {
  const names = settings.names[language()];
  return Object.hasOwn(names, finding) ? names[finding] : finding.replaceAll("_", " ");
}

export const statedName = (finding, certainty) =>
  certainty === "possible" ? say("possible", findingName(finding)) : findingName(finding);
export const percent = (share) => `${100 * share}%`;
export const badge = (state) => make(`span.badge.${state}`, null, say(state));

export function tell(text) {
  one("#message span").textContent = text ?? "";
  one("#message").hidden = !text;
}

export function setLanguage(lang) {
  document.documentElement.lang = sessionStorage.language = lang;
  document.title = say("title");
  for (const element of all("[data-text]")) element.textContent = say(element.dataset.text);
  for (const element of all("[data-label]")) element.ariaLabel = say(element.dataset.label);
  for (const button of all("#languages button")) button.ariaPressed = button.value === lang;
  one("#search").placeholder = say("search");
}
