// The two charts of a case, drawn at the page's own width so that their text stays readable on a phone.
"use strict";

const MARGIN = { left: 46, right: 16, top: 24, bottom: 26 };
const chartWidth = () => document.querySelector("main").clientWidth;
const scale = (low, high, from, to) => (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
const steps = (low, high, count) => Array.from({ length: count }, (_, at) => low + ((high - low) * at) / (count - 1));
const day = (time) => new Date(time).toISOString().slice(0, 10);

// `points` have a date, a ratio and its interval; `marks` have a date, and are numbered as the list below the chart is.
function ratioChart(points, marks) {
  const [width, height] = [chartWidth(), 280];
  const times = [...points, ...marks].map((each) => Date.parse(each.date));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const [low, high] = [Math.min(0.9, ...points.map((each) => each.low)), Math.max(1.1, ...points.map((each) => each.high))];
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (date) => scale(first, last, MARGIN.left + 8, right - 8)(Date.parse(date));
  const y = (ratio) => scale(Math.log(Math.max(low, 1e-3)), Math.log(high), bottom, MARGIN.top)(Math.log(Math.max(ratio, 1e-3)));
  const level = (ratio, kind) => [
    svg("line", { class: kind, x1: MARGIN.left, x2: right, y1: y(ratio), y2: y(ratio) }),
    svg("text", { x: MARGIN.left - 6, y: y(ratio) + 4, "text-anchor": "end" }, fixed(ratio)),
  ];
  const levels = steps(Math.log(Math.max(low, 1e-3)), Math.log(high), 5).map(Math.exp);
  const dates = [...new Set(steps(first, last, width < 600 ? 2 : 5).map(day))];
  const anchor = (at) => (dates.length === 1 ? "middle" : at === 0 ? "start" : at === dates.length - 1 ? "end" : "middle");
  const said = `Ratio by night, from ${fixed(points[0].ratio)} on ${points[0].date} to ${fixed(points.at(-1).ratio)} on ${points.at(-1).date}`;
  return svg(
    "svg", { width, height, role: "img", "aria-label": said },
    levels.filter((ratio) => Math.abs(y(ratio) - y(1)) > 14).map((ratio) => level(ratio, "grid")),
    level(1, "level"),
    dates.map((date, at) => svg("text", { x: x(date), y: height - 6, "text-anchor": anchor(at) }, date)),
    marks.map(({ date }, at) => [
      svg("line", { class: "mark", x1: x(date), x2: x(date), y1: MARGIN.top - 6, y2: bottom }),
      svg("text", { x: x(date), y: MARGIN.top - 10, "text-anchor": "middle" }, at + 1),
    ]),
    points.map(({ date, ratio, low: from, high: to }) => [
      svg("line", { class: "interval", x1: x(date), x2: x(date), y1: y(from), y2: y(to) }),
      svg("circle", { class: "point", cx: x(date), cy: y(ratio), r: 2.5 },
        svg("title", {}, `${date}: ${fixed(ratio)} (${fixed(from)} to ${fixed(to)})`)),
    ]),
  );
}

function sampleChart(sides, metric) {
  const [width, left, all] = [chartWidth(), 80, sides.flatMap((each) => each.values)];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const x = scale(low, high, left, width - 2 * MARGIN.right);
  const said = sides.map(({ side, values }) =>
    `${side} from ${amount(Math.min(...values), metric)} to ${amount(Math.max(...values), metric)}`);
  return svg(
    "svg", { width, height: 120, role: "img", "aria-label": said.join("; ") },
    steps(low, high, width < 600 ? 3 : 6).map((value) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: 6, y2: 96 }),
      svg("text", { x: x(value), y: 112, "text-anchor": "middle" }, amount(value, metric)),
    ]),
    sides.map(({ side, values }, row) => [
      svg("text", { x: 0, y: 32 + 44 * row }, side),
      values.map((value, at) =>
        svg("circle", { class: `point ${side}`, cx: x(value), cy: 16 + 44 * row + (at % 5) * 6, r: 3, opacity: 0.6 })),
    ]),
  );
}
