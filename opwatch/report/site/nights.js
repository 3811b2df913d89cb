// Which night an address names, and what the views say about one.
"use strict";

// The title of each flavor's framework, if the store has more than one.
const FRAMEWORKS = new Map();
const ofFramework = (flavor) => (FRAMEWORKS.has(flavor) ? ` (${FRAMEWORKS.get(flavor)})` : "");
const flavorName = (night) => `${night.branch_name} ${night.flavor}${ofFramework(night.flavor)}`;
const flavorKey = (night) => ({ branch: night.branch_name, flavor: night.flavor });
const caseKey = (night, row) => ({ ...flavorKey(night), file: row.file, id: row.case_id, phase: row.phase, metric: row.metric });

// An address that leaves out the branch or the flavor fits any.
const isAskedFor = (parameters) => (night) =>
  Object.entries(flavorKey(night)).every(([name, value]) => (parameters.get(name) || value) === value);
const askedName = (parameters) => ["branch", "flavor"].map((name) => parameters.get(name)).filter(Boolean).join(" ");

function noNight(title, view, { latest }, parameters) {
  if (!latest.length) return notice(title, "The store has no night yet. Run opwatch nightly, and then opwatch report.");
  return [
    notice(title, `The store has no night of ${askedName(parameters)}. It has these:`),
    html("ul", {}, latest.map((night) => html("li", {}, link(view, flavorKey(night), flavorName(night))))),
  ];
}

function nightChoice(view, { latest }, night) {
  const go = (next) => (location.hash = address(view, flavorKey(latest[next])));
  return choice("Branch and flavor", latest.map(flavorName), latest.indexOf(night), go);
}

const aboutNight = (night) =>
  aside(`The night of ${night.date}: ${night.candidate} over ${night.baseline}, on ${night.hardware_class}.`,
    !night.covers_suite && " It covers only a part of the suite.",
    night.missing.length > 0 && ` Missing: ${night.missing.join("; ")}`);

// It claims a direction only where the interval leaves out 1.
function scoreWords({ ratio, low, high }) {
  const change = `${fixed(Math.abs(ratio - 1) * 100, 1)}%`;
  if (low > 1) return html("span", { class: "bad" }, `▲ ${change} slower`);
  return high < 1 ? html("span", { class: "good" }, `▼ ${change} faster`) : "not clearly slower or faster";
}

const scoreInterval = ({ ratio, low, high }) => interval(ratio, low, high, 3);
