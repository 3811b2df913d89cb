// The columns that several views share.
"use strict";

const operatorColumn = (night) =>
  column("Operator", "op", { plain: true, kind: "lead", cell: (row) => (row.case_id ? link("case", caseKey(night, row), row.op) : row.op) });
const amountColumn = (title, name) => column(title, name, { cell: (row) => amount(row[name], row.metric) });
const namedInputs = (row) => [row.case_name, row.inputs].filter(Boolean).join(": ");

const RATIO = column("Ratio (95%)", "ratio", { plain: true, cell: (row) => interval(row.ratio, row.ratio_low, row.ratio_high) });
const BOTH_AMOUNTS = [amountColumn("Baseline", "baseline_value"), amountColumn("Candidate", "candidate_value")];
const WHAT = { title: "What", plain: true, kind: "wraps", value: (row) => `${row.phase} ${row.metric}` };
const INPUTS = { title: "Inputs", plain: true, kind: "long", value: namedInputs };

// A lone operator is already named beside the costliest finding.
const severalOperators = ({ ops, more_ops: more }) => ops.length > 1 && ops.join(", ") + (more ? ` and ${more} more` : "");

// `target` gives the parameters of the verdicts that have a cause.
const causeColumns = (target) => [
  column("Cause", "name", { plain: true, kind: "lead", cell: (cause) => link("verdicts", target(cause), cause.name) }),
  column("Cost", "cost", { plain: true }),
  column("Findings", "findings"),
  column("The costliest", "worst", { plain: true, kind: "words", cell: ({ ops, worst }) => `${ops[0]} ${worst}` }),
  column("Operators", "ops", { kind: "words", cell: severalOperators }),
];
