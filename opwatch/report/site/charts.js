// The two charts of a case, drawn at their real width so that their text stays readable on a phone.
"use strict";

const MARGIN = { left: 46, right: 16, top: 24, bottom: 26 };
const NARROW = 600;
const scale = (low, high, from, to) => (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
const steps = (low, high, count) => Array.from({ length: count }, (_, at) => low + ((high - low) * at) / (count - 1));
const day = (time) => new Date(time).toISOString().slice(0, 10);
const anchor = (at, { length }) => (length === 1 ? "middle" : at === 0 ? "start" : at === length - 1 ? "end" : "middle");

// `points` have a date, a ratio and its interval; `marks` have a date, and are numbered as the list below the chart is.
function ratioChart(points, marks) {
  const height = 280;
  const times = [...points, ...marks].map((each) => Date.parse(each.date));
  const [first, last, bottom] = [Math.min(...times), Math.max(...times), height - MARGIN.bottom];
  const log = (ratio) => Math.log(Math.max(ratio, 1e-3));
  const [low, high] = [Math.min(0.9, ...points.map((each) => each.low)), Math.max(1.1, ...points.map((each) => each.high))].map(log);
  const y = (ratio) => scale(low, high, bottom, MARGIN.top)(log(ratio));

  function draw(width) {
    const right = width - MARGIN.right;
    const x = (date) => scale(first, last, MARGIN.left + 8, right - 8)(Date.parse(date));
    const level = (ratio, kind) => [
      svg("line", { class: kind, x1: MARGIN.left, x2: right, y1: y(ratio), y2: y(ratio) }),
      svg("text", { x: MARGIN.left - 6, y: y(ratio) + 4, "text-anchor": "end" }, fixed(ratio)),
    ];
    const dates = [...new Set(steps(first, last, width < NARROW ? 2 : 5).map(day))];
    const shapes = [
      steps(low, high, 5).map(Math.exp).filter((ratio) => Math.abs(y(ratio) - y(1)) > 14).map((ratio) => level(ratio, "grid")),
      level(1, "level"),
      dates.map((date, at) => svg("text", { x: x(date), y: height - 6, "text-anchor": anchor(at, dates) }, date)),
      marks.map(({ date }, at) => [
        svg("line", { class: "mark", x1: x(date), x2: x(date), y1: MARGIN.top - 6, y2: bottom }),
        svg("text", { x: x(date), y: MARGIN.top - 10, "text-anchor": "middle" }, at + 1),
      ]),
      points.map(({ date, ratio, low: from, high: to }) => [
        svg("line", { class: "interval", x1: x(date), x2: x(date), y1: y(from), y2: y(to) }),
        svg("circle", { class: "point", cx: x(date), cy: y(ratio), r: 2.5 }),
      ]),
    ];
    return { shapes, spots: points.map(({ date, ratio }) => ({ x: x(date), y: y(ratio), aimY: height / 2 })) };
  }

  const readings = points.map((each) => `${each.date}: ${interval(each.ratio, each.low, each.high)}`);
  return picker({ label: "Ratio by night", noun: "night", height, readings, first: points.length - 1, draw });
}

function sampleChart(sides, metric) {
  const [left, laneHeight] = [76, 44];
  const middle = (lane) => 28 + laneHeight * lane;
  const samples = sides.flatMap(({ side, values }, lane) =>
    [...values].sort((one, other) => one - other).map((value, at) => ({ side, value, lane, y: middle(lane) + 6 * (((2 * at) % 5) - 2) })));
  const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...samples.map((each) => each.value)));

  function draw(width) {
    const x = scale(low, high, left, width - MARGIN.right);
    const ticks = [...new Set(steps(low, high, width < NARROW ? 3 : 6))];
    const shapes = [
      ticks.map((value, at) => [
        svg("line", { class: "grid", x1: x(value), x2: x(value), y1: 6, y2: 96 }),
        svg("text", { x: x(value), y: 112, "text-anchor": anchor(at, ticks) }, amount(value, metric)),
      ]),
      sides.map(({ side }, lane) => svg("text", { x: 0, y: middle(lane) + 4 }, side)),
      samples.map(({ side, value, y }) => svg("circle", { class: `point ${side}`, cx: x(value), cy: y, r: 3, opacity: 0.6 })),
    ];
    return { shapes, spots: samples.map(({ value, lane, y }) => ({ x: x(value), y, aimY: middle(lane) })) };
  }

  const readings = samples.map(({ side, value }) => `${side}: ${amount(value, metric)}`);
  return picker({ label: "Samples", noun: "sample", height: 120, readings, first: 0, draw });
}
