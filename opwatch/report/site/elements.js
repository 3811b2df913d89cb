// Building blocks. Text only ever becomes text nodes, so no name can be markup.
"use strict";

const SIGNS = {
  go: ["good", "✓"], "no-go": ["bad", "✗"], regressed: ["bad", "▲"], broke: ["bad", "✗"],
  improved: ["good", "▼"], fixed: ["good", "✓"], inconclusive: ["", "?"], unknown: ["", "?"],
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

const fixed = (ratio, digits = 2) => (ratio === null ? "" : ratio.toFixed(digits));
const interval = (ratio, low, high, digits) =>
  (ratio === null ? "" : `${fixed(ratio, digits)} (${fixed(low, digits)} to ${fixed(high, digits)})`);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function state(word) {
  const [tone, sign] = SIGNS[word] || ["", ""];
  return html("span", { class: tone }, `${sign} ${word}`.trim());
}

function amount(value, metric = "time") {
  if (value === null) return "";
  if (["graph_breaks", "recompiles"].includes(metric)) return String(value);
  const units = ["memory", "growth"].includes(metric) ? [[2 ** 20, "MiB"], [2 ** 10, "KiB"]] : [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const [size, unit] = units.find(([least]) => value >= least) || units.at(-1);
  return `${Number((value / size).toPrecision(3))} ${unit}`;
}

function choice(label, options, chosen, change) {
  const listed = options.map((text, at) => html("option", { value: at, selected: at === chosen }, text));
  return html("label", {}, label, html("select", { id: label, change: (event) => change(+event.target.value) }, listed));
}
