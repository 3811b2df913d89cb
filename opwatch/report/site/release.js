// The gate's answers: in brief on the first page, and whole on a branch's own.
"use strict";

// A notice that has a time says that the answer is stale from then on.
const isDue = ({ stale_from: from }) => !from || Date.parse(from) <= Date.now();
const isStale = (gate) => gate.notices.some((each) => each.stale_from && isDue(each));
const answer = (gate) => (isStale(gate) ? [state("stale"), ` (it was ${gate.word})`] : state(gate.word));

function notices(gate) {
  const due = gate.notices.filter(isDue);
  return due.length > 0 && html("div", { class: "warning", role: "alert" },
    due.map(({ words }) => html("p", {}, html("strong", {}, "Warning: "), say(words))));
}

function release(summary) {
  const answers = summary.gates.map((gate) => html("span", {}, gate.branch, ": ", answer(gate)));
  return [
    html("h1", {}, "Can we release?"),
    answers.length > 1 && html("p", { class: "links" }, answers),
    summary.gates.map((gate) => branchCard(gate, summary)),
  ];
}

function branchCard(gate, summary) {
  const { branch, causes, findings } = gate;
  const whole = (count, noun) => html("p", {}, link("branch", { branch }, `All ${plural(count, noun)}`));
  const rest = ({ listed, total }, noun) => total > listed.length && whole(total, noun);
  return html("section", {},
    html("h2", {}, branch, ": ", answer(gate)),
    aside(gate.given),
    notices(gate),
    flavorLines(gate, summary),
    causes.total > 0 && [html("h3", {}, "Causes, the costliest first"), listTable(`Causes of ${branch}`, CAUSE_COLUMNS, causes.listed)],
    rest(causes, "cause"),
    findings.total > 0 && [html("h3", {}, "Findings, the costliest first"), listTable(`Findings of ${branch}`, FINDING_COLUMNS, findings.listed)],
    rest(findings, "finding"),
    gate.others.map((group) => [html("h3", {}, group.title), reasonList(group), rest(group, "reason")]),
    gate.recovered > 0 && html("p", {}, link("branch", { branch }, `${plural(gate.recovered, "finding")} recovered`)));
}

async function oneBranch(summary, parameters) {
  const gate = summary.gates.find((each) => each.branch === parameters.get("branch"));
  if (!gate) return notice("Unknown branch", "Choose one on ", link("", {}, "the first page"), ".");
  const { causes, findings, others, recovered } = await load(gate.file);
  return [
    html("h1", {}, gate.branch, ": ", answer(gate)),
    aside(gate.given),
    flavorLines(gate, summary),
    causes.length > 0 && [html("h2", {}, "Causes, the costliest first"), listTable("Causes", CAUSE_COLUMNS, causes)],
    findings.length > 0 && [html("h2", {}, "Findings, the costliest first"), searchableTable("Findings", filled(FINDING_COLUMNS, findings), findings, parameters)],
    others.map((group) => [html("h2", {}, group.title), reasonList(group)]),
    recovered.length > 0 && [html("h2", {}, "Recovered, the latest first"), rankedTable("Recovered", FINDING_COLUMNS, recovered, PAGE_ROWS, parameters)],
  ];
}

function flavorLines({ branch, complete }, { latest }) {
  const line = ([flavor, date]) => {
    const night = latest.find((each) => each.branch_name === branch && each.flavor === flavor);
    const score = night?.score
      ? [scoreWords(night.score), ` than ${night.against}; the score is ${night.score.figure}. `]
      : "No score yet, since no night has covered the configured suite. ";
    return html("li", {},
      html("strong", {}, flavor), ofFramework(flavor), ": ", score, date && `Last complete night: ${date}. `,
      night && link("verdicts", flavorKey(night), `Verdicts for ${flavor}`));
  };
  return html("ul", { class: "flavors" }, Object.entries(complete).map(line));
}

function reasonList({ listed }) {
  const reason = ({ flavor, words, id, issue: filed }) =>
    html("li", {}, flavor && `${flavor}: `, say(words), id && [" ", link("finding", { id }, "History")], filed && [" ", issueLink(filed)]);
  return html("ul", {}, listed.map(reason));
}
