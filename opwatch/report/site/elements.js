// Building blocks. Text only ever becomes text nodes, so no name can be markup.
"use strict";

const SIGNS = {
  go: ["good", "✓"], "no-go": ["bad", "✗"], regressed: ["bad", "▲"], broke: ["bad", "✗"],
  improved: ["good", "▼"], fixed: ["good", "✓"], inconclusive: ["", "?"], unknown: ["", "?"], stale: ["bad", "?"],
  open: ["bad", "▲"], expired: ["bad", "▲"], worsened: ["bad", "▲"], unsettled: ["bad", "?"], accepted: ["", "✓"], recovered: ["good", "✓"],
};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const address = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;
const link = (view, parameters, text) => html("a", { href: address(view, parameters) }, text);
const outsideLink = (url, text = url) => (/^https?:\/\//.test(url) ? html("a", { href: url }, text) : url);
const notice = (title, ...words) => [html("h1", {}, title), html("p", {}, words)];
const aside = (...words) => html("p", { class: "quiet" }, words);
const folded = (title, ...parts) => html("details", {}, html("summary", {}, title), parts);
const codeBlock = (text) => html("pre", { tabindex: 0 }, html("code", {}, text));

// A sentence comes as a list of texts, commands and links.
const say = (words) => words.map((part) => (part.code ? html("code", {}, part.code) : part.url ? outsideLink(part.url, part.text) : part));

const fixed = (ratio) => ratio.toFixed(2);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function state(word, label = word) {
  const [tone, sign] = SIGNS[word] || ["", ""];
  return html("span", { class: tone }, `${sign} ${label}`.trim());
}

const UNITS = { ns: [[1e9, " s"], [1e6, " ms"], [1e3, " us"]], bytes: [[2 ** 20, " MiB"], [2 ** 10, " KiB"], [1, " B"]], count: [[1, ""]] };
const unitOf = (value, unit) => UNITS[unit].find(([least]) => value >= least) || UNITS[unit].at(-1);

// Of one sample. All other figures come as text.
function amount(value, unit) {
  const [size, name] = unitOf(value, unit);
  return `${Number((value / size).toPrecision(3))}${name}`;
}

function choice(label, options, chosen, change) {
  const listed = options.map((text, at) => html("option", { value: at, selected: at === chosen }, text));
  return html("label", {}, label, html("select", { id: label, change: (event) => change(+event.target.value) }, listed));
}
