// The view of one case: its verdict on the last night, its findings, its nights and its samples.
"use strict";

const CASE_PARAMETERS = ["branch", "flavor", "file", "id", "phase", "metric"];
const cutOff = (title, words) => notice(title, `${words} Copy the whole address, or look for the case in `, link("verdicts", {}, "the verdicts"), ".");

async function oneCase(summary, parameters) {
  if (!CASE_PARAMETERS.every((name) => parameters.get(name))) return cutOff("Incomplete address", "This address was cut off.");
  const night = askedNight(summary, parameters);
  if (!night) return noNight("Unknown case", "verdicts", summary, parameters);
  const [own, nights, last] = await Promise.all([load(parameters.get("file")), load("nights"), load(night.file)]);
  const isTiming = (each) => each.case_id === parameters.get("id") && each.phase === parameters.get("phase");
  const isCase = (each) => isTiming(each) && each.metric === parameters.get("metric");
  const isOurs = (each) => isCase(each) && isAskedFor(parameters)(each);
  const row = last.rows.find(isCase);
  if (!row) return cutOff("Unknown case", "The last night has no verdict on this case.");
  const ours = nights.filter(isAskedFor(parameters));
  const chart = own.charts.find(isOurs) || chartOfTimes(row.metric === "time" && own.times.find(isTiming), nights, ours);
  const marks = ours.filter((each) => each.news && each.date >= chart.nights[0]?.date).map(({ date, news }) => ({ date, words: [news] }));
  if (row.lasting) marks.push({ date: row.lasting.date, words: ["It has been slower since this night."] });
  const sides = own.samples.filter(isOurs).sort((one, other) => one.side.localeCompare(other.side));
  const found = ({ id, state: word, label, what }) => html("li", {}, link("finding", { id }, `Finding ${id}`), ", ", state(word, label), `: ${what}`);
  return [
    heading(row, night),
    html("p", {}, state(row.verdict), ` on ${night.date}, against ${night.against}: ${row.outcome}.`),
    row.rule && html("p", {}, row.rule),
    row.lasting && html("p", {}, `The nights together show that ${row.lasting.words}`),
    row.findings && html("ul", {}, row.findings.map(found)),
    aboutNights(chart, marks.sort((one, other) => one.date.localeCompare(other.date)), "each night's baseline", parameters),
    aboutSamples({ date: night.date, unit: last.units[row.metric], sides }),
  ];
}

// A timing's points are short lists: the night's place, the ratio in thousandths, and the ratio and its interval in hundredths.
function chartOfTimes(timing, nights, ours) {
  const points = (timing?.points || []).filter(([at]) => ours.includes(nights[at])).sort((one, other) => one[0] - other[0]);
  const night = ([at, exact, ...shown]) => {
    const [ratio, low, high] = shown.map((hundredths) => hundredths / 100);
    return { ...nights[at], point: [exact / 1000, low, high], outcome: `${fixed(ratio)} (${fixed(low)} to ${fixed(high)})` };
  };
  return { is_of_ratios: true, nights: points.map(night) };
}

const heading = (row, night) => [
  html("h1", {}, `${row.op}, ${row.phase} ${row.metric}`),
  aside(flavorName(night), row.inputs && `: ${row.inputs}`),
];

// The chart, what happened on its nights, and those nights as a table. A break has no chart.
function aboutNights(chart, marks, against, parameters) {
  const hasChart = chart.nights.some((each) => each.point);
  const columns = [column("Night", "date", { plain: true }), column("Candidate", "on", { plain: true, kind: "wraps" }),
    column("Result", "outcome", { plain: true, kind: "words" })];
  const table = rankedTable("Nights", columns, [...chart.nights].reverse(), 10, parameters);
  const what = chart.is_of_ratios ? `The ratio to ${against}, with its 95% interval.` : `The difference from ${against}.`;
  const hollow = chart.nights.some((each) => each.point && each.is_elsewhere) && ` A hollow dot was measured on other hardware than ${chart.hardware_class}.`;
  return [
    html("h2", {}, "Night by night"),
    hasChart && [aside(what, hollow), nightChart(chart, marks)],
    marks.length > 0 && html("ol", {}, marks.map(({ date, words }) => html("li", {}, `${date}: `, say(words)))),
    hasChart ? folded("Each night's candidate and result", table) : chart.nights.length ? table : html("p", {}, "No night has measured it."),
  ];
}

function aboutSamples({ date, unit, sides }) {
  const count = ({ side, values, total }) => `${values.length < total ? `${values.length} of` : "all"} ${total} of the ${side}`;
  return sides.length > 0 && [
    html("h2", {}, `Samples of ${date}`),
    aside(`Shown are ${sides.map(count).join(", and ")}.`),
    sampleChart(sides, unit),
  ];
}
