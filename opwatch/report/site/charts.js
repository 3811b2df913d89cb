// The charts, drawn at their real width so that their text stays readable on a phone.
"use strict";

const MARGIN = { right: 16, top: 24, bottom: 26 };
const NARROW = 600;
const scale = (low, high, from, to) => (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
const steps = (low, high, count) => Array.from({ length: count }, (_, at) => low + ((high - low) * at) / (count - 1));
const day = (time) => new Date(time).toISOString().slice(0, 10);
const anchor = (at, { length }) => (length === 1 ? "middle" : at === 0 ? "start" : at === length - 1 ? "end" : "middle");

// Round values that enclose the range, about `count` of them, each with all the digits that tell it from the next.
function roundTicks(low, high, count, unit) {
  const [size, name] = unitOf(Math.max(Math.abs(low), Math.abs(high)), unit);
  const least = (high - low || Math.abs(high) / 10 || size) / size / count;
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
  const [first, last] = [Math.floor(low / size / step), Math.ceil(high / size / step)];
  return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step)
    .map((value) => ({ value: value * size, label: `${Number(value.toPrecision(12))}${name}` }));
}

// Each gives its `ticks`, the `level` at which nothing has changed, and a function from a value to its place on the axis.
function ratioAxis(values) {
  const log = (ratio) => Math.log(Math.max(ratio, 1e-3));
  const [low, high] = [Math.min(0.9, ...values), Math.max(1.1, ...values)].map(log);
  const others = steps(low, high, 5).filter((each) => Math.abs(each) > (high - low) / 15).map(Math.exp);
  return { low, high, place: log, level: 1, left: 46, ticks: [1, ...others].map((value) => ({ value, label: fixed(value) })) };
}

function differenceAxis(values, unit) {
  const ticks = roundTicks(Math.min(0, ...values), Math.max(0, ...values), 4, unit);
  return { low: ticks[0].value, high: ticks.at(-1).value, place: (value) => value, level: 0, left: 64, ticks };
}

// A night's `point` is its value, and maybe its interval. `marks` are numbered as the list below the chart is.
function nightChart({ nights, is_of_ratios: isOfRatios, unit }, marks) {
  const points = nights.filter((each) => each.point);
  const height = points.length > 1 ? 280 : 170;
  const times = [...points, ...marks].map((each) => Date.parse(each.date));
  const [first, last, bottom] = [Math.min(...times), Math.max(...times), height - MARGIN.bottom];
  const axis = (isOfRatios ? ratioAxis : differenceAxis)(points.flatMap((each) => each.point), unit);
  const y = (value) => scale(axis.low, axis.high, bottom, MARGIN.top)(axis.place(value));

  function draw(width) {
    const right = width - MARGIN.right;
    const x = (date) => scale(first, last, axis.left + 8, right - 8)(Date.parse(date));
    const dates = [...new Set(steps(first, last, width < NARROW ? 2 : 5).map(day))];
    const shapes = [
      axis.ticks.map(({ value, label }) => [
        svg("line", { class: value === axis.level ? "level" : "grid", x1: axis.left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { class: "tick", x: axis.left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
      ]),
      dates.map((date, at) => svg("text", { x: x(date), y: height - 6, "text-anchor": anchor(at, dates) }, date)),
      marks.map(({ date }, at) => [
        svg("line", { class: "mark", x1: x(date), x2: x(date), y1: MARGIN.top - 6, y2: bottom }),
        svg("text", { x: x(date), y: MARGIN.top - 10, "text-anchor": "middle" }, at + 1),
      ]),
      points.map(({ date, point: [value, from, to], is_elsewhere: isElsewhere }) => [
        isOfRatios && svg("line", { class: "interval", x1: x(date), x2: x(date), y1: y(from), y2: y(to) }),
        svg("circle", { class: isElsewhere ? "point hollow" : "point", cx: x(date), cy: y(value), r: points.length > 40 ? 2.5 : 3.5 }),
      ]),
    ];
    return { shapes, spots: points.map(({ date, point }) => ({ x: x(date), y: y(point[0]), aimY: height / 2 })) };
  }

  const readings = points.map(({ date, outcome, on }) => `${date}: ${outcome}; ${on}`);
  return picker({ label: "Night by night", noun: "night", height, readings, first: points.length - 1, draw });
}

function sampleChart(sides, unit) {
  const [left, laneHeight] = [76, 44];
  const middle = (lane) => 28 + laneHeight * lane;
  const samples = sides.flatMap(({ side, values }, lane) =>
    [...values].sort((one, other) => one - other).map((value, at) => ({ side, value, lane, y: middle(lane) + 6 * (((2 * at) % 5) - 2) })));
  // One interrupted call must not squeeze all the others into a corner. It is drawn hollow, at the end of the axis.
  const sorted = samples.map((each) => each.value).sort((one, other) => one - other);
  const [low, most] = [sorted[0], sorted[Math.ceil(0.9 * (sorted.length - 1))]];
  const high = sorted.findLast((value) => value <= most + 2 * (most - low));

  function draw(width) {
    const ticks = roundTicks(low, high, width < NARROW ? 2 : 6, unit);
    const end = ticks.at(-1).value;
    const x = (value) => scale(ticks[0].value, end, left, width - MARGIN.right)(Math.min(value, end));
    const shapes = [
      ticks.map(({ value, label }, at) => [
        svg("line", { class: "grid", x1: x(value), x2: x(value), y1: 6, y2: 96 }),
        svg("text", { class: "tick", x: x(value), y: 112, "text-anchor": anchor(at, ticks) }, label),
      ]),
      sides.map(({ side }, lane) => svg("text", { x: 0, y: middle(lane) + 4 }, side)),
      samples.map(({ side, value, y }) => svg("circle", { class: `point ${side}${value > end ? " beyond" : ""}`, cx: x(value), cy: y, r: 3, opacity: 0.6 })),
    ];
    return { shapes, spots: samples.map(({ value, lane, y }) => ({ x: x(value), y, aimY: middle(lane) })) };
  }

  const readings = samples.map(({ side, value }) => `${side}: ${amount(value, unit)}`);
  return [
    picker({ label: "Samples", noun: "sample", height: 120, readings, first: 0, draw }),
    sorted.at(-1) > high && aside("A sample that lies beyond the axis is a small ring at its end."),
  ];
}

// For each place, a bar for the baseline's time in it and one for the candidate's, all on one scale.
function timeBars({ caption, bars }) {
  const longest = Math.max(1, ...bars.flatMap((each) => each.times));
  const bar = ({ times, texts }) => (side, at) => html("div", { class: "lane" },
    html("span", { class: `bar ${side}`, style: `width: ${(80 * times[at]) / longest}%` }), html("span", { title: side }, texts[at]));
  const sides = ["baseline", "candidate"];
  const place = (each) => html("div", { class: "place" },
    html("div", {}, each.name, " ", html("strong", {}, each.change)), html("div", {}, sides.map(bar(each))));
  return html("figure", { class: "bars" },
    html("p", { class: "links quiet" }, sides.map((side) => html("span", {}, html("span", { class: `key ${side}` }), `${side} (${side === "baseline" ? "upper" : "lower"} bar)`))),
    bars.map(place), aside(caption));
}
