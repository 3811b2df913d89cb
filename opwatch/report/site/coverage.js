// The view of which operators a night could judge.
"use strict";

async function coverage(summary, parameters) {
  const night = summary.latest.find(isAskedFor(parameters));
  if (!night) return noNight("Coverage", "coverage", summary, parameters);
  const [{ rows: verdicts, unreached }, byOperator] = [await load(night.file), new Map()];
  for (const row of verdicts) byOperator.set(row.op, [...(byOperator.get(row.op) || []), row]);
  const notReached = (operator) => ({ ...operator, outcome: "not judged", judged: 0, broke: 0, why: "the night did not reach it" });
  const rows = [...[...byOperator.values()].map(operatorCoverage), ...unreached.map(notReached)]
    .sort((one, other) => other.broke - one.broke || one.judged / one.timings - other.judged / other.timings);
  const count = (outcome) => rows.filter((row) => row.outcome === outcome).length;
  const columns = [
    operatorColumn(night),
    column("Outcome", "outcome", { plain: true, cell: (row) => state(row.outcome) }),
    column("Timings", "timings"),
    column("Judged", "judged"),
    column("Broke", "broke"),
    column("Category", "category", { plain: true }),
    column("Why not", "why", { plain: true, kind: "long" }),
  ];
  return [
    html("h1", {}, "Coverage"),
    html("div", { class: "controls" }, nightChoice("coverage", summary, night)),
    aboutNight(night),
    html("p", {}, `The suite has ${plural(rows.length, "operator")}: `,
      `${count("judged")} judged, ${count("broke")} broke, ${count("not judged")} not judged.`),
    night.uncovered_ops.length > 0 && html("p", {}, `New in the candidate, and run by no case: ${night.uncovered_ops.join(", ")}.`),
    searchableTable("Operators", columns, rows, parameters),
  ];
}

// `rows` come worst first. A timing that failed has a row for its output, and none for its time.
function operatorCoverage(rows) {
  const timings = (some) => new Set(some.map((row) => `${row.case_id} ${row.phase}`)).size;
  const isJudged = (row) => row.ratio !== null && row.verdict !== "inconclusive";
  const [broken, timed] = [rows.filter((row) => row.verdict === "broke"), rows.filter((row) => row.metric === "time")];
  const [trouble] = [...broken, ...timed.filter((row) => !isJudged(row))];
  const [broke, judged] = [timings(broken), timings(timed.filter(isJudged))];
  const outcome = broke ? "broke" : judged ? "judged" : "not judged";
  return { ...(trouble || timed[0] || rows[0]), outcome, timings: timings(rows), judged, broke, why: trouble?.reason };
}
