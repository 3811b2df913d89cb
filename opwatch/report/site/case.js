// The view of one case: its verdict, its nights and its samples.
"use strict";

const CASE_PARAMETERS = ["branch", "flavor", "file", "id", "phase", "metric"];
const cutOff = (title, words) => notice(title, `${words} Copy the whole address, or look for the case in `, link("verdicts", {}, "the verdicts"), ".");

async function oneCase(summary, parameters) {
  if (!CASE_PARAMETERS.every((name) => parameters.get(name))) return cutOff("Incomplete address", "This address was cut off.");
  const isFlavor = isAskedFor(parameters);
  const night = summary.latest.find(isFlavor);
  const [own, nights, last] = await Promise.all([load(parameters.get("file")), load("nights"), night && load(night.file)]);
  const isCase = (each) => each.case_id === parameters.get("id") && ["phase", "metric"].every((name) => each[name] === parameters.get(name));
  const [row, events] = [last?.rows.find(isCase), own.events.filter(isCase).filter(isFlavor)];
  const points = (own.series.find(isCase)?.points || []).sort((one, other) => one[0] - other[0])
    .map(([at, ratio, low, high]) => ({ ...nights[at], ratio: ratio / 1e3, low: low / 1e3, high: high / 1e3 }))
    .filter(isFlavor);
  if (!row && !events.length && !points.length) {
    return night ? cutOff("Unknown case", "No night has this case.") : noNight("Unknown case", "verdicts", summary, parameters);
  }
  const marks = marksOf(points, events, row);
  const sides = own.samples.filter(isCase).filter(isFlavor).sort((one, other) => one.side.localeCompare(other.side));
  const [phase, metric] = [parameters.get("phase"), parameters.get("metric")];
  return [
    html("h1", {}, `${(row || events[0] || own.series.find(isCase)).op}, ${phase} ${metric}`),
    aside(askedName(parameters), ofFramework(parameters.get("flavor")), row && `: ${namedInputs(row)}`),
    row && aboutVerdict(row, night),
    html("h2", {}, "Candidate over baseline, with 95% intervals"),
    points.length ? ratioChart(points, marks) : html("p", {}, "No night has a ratio for it."),
    html("ol", {}, marks.map(({ date, words }) => html("li", {}, `${date}: `, words))),
    html("h2", {}, "Samples of the last night"),
    sides.length ? [aside(sampleCounts(sides)), sampleChart(sides, metric)] : html("p", {}, "None are stored."),
  ];
}

async function finding(summary, parameters) {
  if (!parameters.get("id")) return cutOff("Incomplete address", "This address was cut off.");
  const found = (await load("findings"))[parameters.get("id")];
  if (!found?.file) return cutOff("Unknown finding", "It may be newer than this page, or its address may be cut off.");
  return oneCase(summary, new URLSearchParams(caseKey(found, found)));
}

function aboutVerdict(row, night) {
  const when = row.first_bad < night.date ? ` on ${row.first_bad}, and still so on ${night.date}` : ` on ${night.date}`;
  const [before, after] = [row.baseline_value, row.candidate_value].map((value) => amount(value, row.metric));
  return [
    html("p", {}, state(row.verdict), `${when}: ${row.reason}`),
    html("p", {},
      row.ratio !== null && `The ratio is ${RATIO.cell(row)}${before && after && `, from ${before} to ${after}`}. `,
      row.cause && ["Its cause is ", link("verdicts", { ...flavorKey(night), cause: row.cause }, row.cause_name), ". "],
      row.rule && `${row.muted ? "A rule mutes it" : "A rule applies"}: ${row.rule}`),
    row.slower_since && html("p", {}, aboutLasting(row)),
  ];
}

function aboutLasting(row) {
  const [size, low, high] = [row.lasting_ratio, row.lasting_low, row.lasting_high].map((ratio) => `${((ratio - 1) * 100).toFixed(1)}%`);
  return `The nights together show that it has been ${size} slower (${low} to ${high}) since ${row.slower_since}.`;
}

function sampleCounts(sides) {
  const count = ({ side, values, total }) => `${values.length < total ? `${values.length} of` : "all"} ${total} of the ${side}`;
  return `Shown are ${sides.map(count).join(", and ")}.`;
}

function marksOf(points, events, row) {
  const said = new Map();
  const note = (date, ...words) => said.set(date, [...(said.get(date) || []), words, " "]);
  points.slice(1).forEach((point, at) => {
    if (point.baseline !== points[at].baseline) note(point.date, `A new release is the baseline: ${point.baseline}.`);
    if (point.hardware_class !== points[at].hardware_class) note(point.date, `The host changed to ${point.hardware_class}.`);
  });
  if (row?.slower_since) note(row.slower_since, "It has been slower since this night.");
  for (const { date, event, finding: id, issue_url: url, note: words } of events) {
    if (event === "filed") note(date, outsideLink(url, "Its issue"), ".");
    else note(date, `Finding ${id}: ${event}${words ? ` (${words})` : ""}.`);
  }
  return [...said].map(([date, words]) => ({ date, words })).sort((one, other) => one.date.localeCompare(other.date));
}
