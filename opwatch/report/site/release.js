// The first page: for each branch, the gate's answer and what lies behind it.
"use strict";

const FIRST_CAUSES = 5;
const FIRST_FINDINGS = 10;
const STATUS_WORDS = {
  unsettled: "not settled on this build", expired: "its acceptance has expired", worsened: "worse than was accepted",
};

function release(summary, parameters) {
  const answers = summary.gates.map(({ branch, word }) => html("span", {}, branch, ": ", state(word)));
  return [
    html("h1", {}, "Can we release?"),
    answers.length > 1 && html("p", { class: "links" }, answers),
    summary.gates.map((gate) => branchCard(gate, summary, parameters)),
    aside("These are the answers of opwatch gate, which gives each reason in full."),
  ];
}

function branchCard({ branch, word, last, causes, findings, others }, summary, parameters) {
  const nights = summary.latest.filter((night) => night.branch_name === branch);
  const flavorNames = [...new Set([...Object.keys(last), ...nights.map((night) => night.flavor)])];
  const flavorLine = (flavor) => aboutFlavor(
    flavor, nights.find((night) => night.flavor === flavor), last[flavor],
    summary.failures.find((failure) => failure.branch === branch && failure.flavor === flavor));
  const ranked = (title, columns, { listed, more }, first) => listed.length > 0 && [
    html("h3", {}, title),
    rankedTable(`${title.split(",")[0]} of ${branch}`, columns, listed, first, parameters),
    more > 0 && aside(`${more} more are not on this page: opwatch gate lists them all.`),
  ];
  const target = (cause) => ({ branch, flavor: cause.flavor, cause: cause.id });
  const accept = column("To accept it", "accept", { plain: true, kind: "words", cell: (cause) => html("code", {}, cause.accept) });
  return html("section", {},
    html("h2", {}, branch, ": ", state(word)),
    html("ul", { class: "flavors" }, flavorNames.map(flavorLine)),
    ranked("Causes, the costliest first", [...causeColumns(target), accept], causes, FIRST_CAUSES),
    ranked("Findings, the worst first", findingColumns(branch), findings, FIRST_FINDINGS),
    others.map(otherReasons));
}

function aboutFlavor(flavor, night, recorded, failure) {
  const complete = recorded || (night?.covers_suite && night.date); // a backfill leaves no record of a night, only its run
  return html("li", {},
    html("strong", {}, flavor), ofFramework(flavor), ": ",
    night?.score && [scoreWords(night.score), ` than ${night.baseline}; the score is ${scoreInterval(night.score)}.`, html("br")],
    "Last complete night: ", complete ? age(complete) : "never", ". ",
    failure && html("span", { class: "bad" }, `The night of ${failure.date} is incomplete. `),
    night && link("verdicts", flavorKey(night), `Verdicts for ${flavor}`));
}

function age(date) {
  const days = Math.floor((Date.now() - Date.parse(date)) / 864e5);
  return html("span", { class: days > 1 && "bad" }, `${date} (${["today", "yesterday"][days] || `${days} days ago`})`);
}

function findingColumns(branch) {
  // An alarm that is no finding yet has no history of its own.
  const history = (row) =>
    (row.finding ? link("finding", { id: row.finding }, row.op) : link("verdicts", { branch, flavor: row.flavor, q: row.op }, row.op));
  return [
    column("Operator", "op", { plain: true, kind: "lead", cell: history }),
    { ...RATIO, cell: (row) => (row.verdict === "broke" ? state("broke") : RATIO.cell(row)) },
    ...BOTH_AMOUNTS,
    { ...WHAT, value: (row) => `${row.flavor} ${WHAT.value(row)}` },
    INPUTS,
    column("Status", "status", { plain: true, kind: "words", cell: (row) => STATUS_WORDS[row.status] }),
    column("Finding", "finding"),
    column("Issue", "issue_url", { cell: ({ issue_url: url }) => url && issueLink(url) }),
  ];
}

function otherReasons({ title, listed, more }) {
  const reason = ({ flavor, words, finding, issue_url: url }) => {
    const [before, ...after] = url ? words.split(url) : [words];
    return html("li", {}, flavor && `${flavor}: `, before, after.map((rest) => [outsideLink(url), rest]), " ",
      finding && link("finding", { id: finding }, "History"));
  };
  return [html("h3", {}, title), html("ul", {}, listed.map(reason), more > 0 && html("li", {}, `${more} more: opwatch gate lists them all.`))];
}

// A tracker's address ends in the issue's number, which is all that a table has room for. A file's path is no link.
function issueLink(url) {
  const name = url.split("/").at(-1);
  const shown = /^https?:/.test(url) ? outsideLink(url, /^\d+$/.test(name) ? `#${name}` : name || url) : html("span", {}, name);
  return fill(shown, { title: url }, []);
}
