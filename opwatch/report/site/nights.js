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

function askedNight({ latest }, parameters) {
  const night = latest.find(isAskedFor(parameters));
  for (const entry of Object.entries(night ? flavorKey(night) : {})) parameters.set(...entry);
  return night;
}

// The search, the order and the category stay as they are.
const goKeeping = (view, parameters, changes) => (location.hash = address(view, { ...Object.fromEntries(parameters), ...changes }));

function nightChoice(view, { latest }, night, parameters) {
  const go = (next) => goKeeping(view, parameters, flavorKey(latest[next]));
  return choice("Branch and flavor", latest.map(flavorName), latest.indexOf(night), go);
}

const scoreWords = ({ verdict, words }) => state(verdict, words);
