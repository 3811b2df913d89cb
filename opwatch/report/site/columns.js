// The columns that several views share.
"use strict";

const operatorColumn = (night) => {
  const cell = (row) => (row.id ? link("finding", { id: row.id }, row.op) : row.case_id ? link("case", caseKey({ ...night, flavor: row.flavor ?? night.flavor }, row), row.op) : row.op);
  return column("Operator", "op", { plain: true, kind: "lead", cell });
};
const figureColumn = (title, name, at, more) => ({ title, value: (row) => row.sort[at], cell: (row) => row[name], ...more });
const issueLink = ({ text, url, id }) => (url ? outsideLink(url, text) : link("issue", { id }, text));

const RATIO = figureColumn("Ratio (95%)", "ratio", 0, { plain: true });
const BOTH_AMOUNTS = [figureColumn("Baseline", "baseline", 1), figureColumn("Candidate", "candidate", 2)];
const WHAT = { title: "What", plain: true, kind: "phrase", value: (row) => `${row.phase} ${row.metric}` };
const INPUTS = { title: "Inputs", plain: true, kind: "long", value: (row) => [row.inputs, row.caveat].filter(Boolean).join("; ") };

const CAUSE_COLUMNS = [
  column("Cause", "name", { plain: true, kind: "lead", cell: ({ id, name }) => link("cause", { id }, name) }),
  column("Cost", "cost", { plain: true, cell: ({ cost }) => state(cost) }),
  column("Findings", "findings"),
  column("At worst", "worst", { plain: true, kind: "words" }),
  column("Operators", "ops", { kind: "words" }),
];

const FINDING_COLUMNS = [
  operatorColumn(null),
  { title: "Cost", plain: true, kind: "phrase", value: (row) => row.by_cost, cell: (row) => (row.verdict === "broke" ? state("broke") : row.cost) },
  RATIO,
  ...BOTH_AMOUNTS,
  { ...WHAT, value: (row) => `${row.flavor} ${WHAT.value(row)}` },
  column("State", "label", { plain: true, kind: "wraps" }),
  column("Since", "since"),
  column("Issue", "issue", { value: (row) => row.issue?.text, cell: (row) => row.issue && issueLink(row.issue) }),
  INPUTS,
];
