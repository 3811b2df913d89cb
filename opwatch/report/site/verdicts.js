// The view of a night: its score, its causes and every verdict.
"use strict";

const FIRST_CATEGORIES = 5;

async function verdicts(summary, parameters) {
  const night = summary.latest.find(isAskedFor(parameters));
  if (!night) return noNight("Verdicts", "verdicts", summary, parameters);
  const { rows, causes, scores } = await load(night.file);
  const wanted = parameters.get("cause");
  const target = (cause) => ({ ...flavorKey(night), cause: cause.id });
  const causeTable = (some) => some.length > 0 && rankedTable("Causes", causeColumns(target), some, FIRST_CAUSES, parameters);
  const shown = wanted ? rows.filter((row) => row.cause === wanted) : rows;
  return [
    html("h1", {}, "Verdicts"),
    html("div", { class: "controls" }, nightChoice("verdicts", summary, night)),
    aboutNight(night),
    wanted ? [
      html("p", {}, shown.length ? "These are the verdicts of one cause. " : "No verdict of this night has that cause. ",
        link("verdicts", flavorKey(night), "Show all verdicts")),
      causeTable(causes.filter((cause) => cause.id === wanted)),
    ] : [
      aboutScores(night, scores, parameters),
      causes.length > 0 && html("h2", {}, "Causes, the costliest first"),
      causeTable(causes),
    ],
    html("h2", {}, "Cases, the worst first"),
    searchableTable("Verdicts", verdictColumns(night), shown, parameters),
  ];
}

function aboutScores({ score }, byCategory, parameters) {
  if (!score) return aside("This night has no score.");
  const columns = [
    column("Category", "category", { plain: true, kind: "lead" }),
    { title: "Change", plain: true, value: scoreWords },
    { title: "Score (95%)", plain: true, value: scoreInterval },
    column("Timings", "timings"),
  ];
  return [
    html("h2", {}, "Score"),
    html("p", {}, "Overall: ", scoreWords(score), `, ${scoreInterval(score)}. `,
      `That is the geometric mean of ${plural(score.timings, "time ratio")}`,
      score.left_out > 0 && `; it leaves out ${plural(score.left_out, "timing")} without a ratio`, "."),
    byCategory.length > 0 && rankedTable("Categories", columns, byCategory, FIRST_CATEGORIES, parameters),
  ];
}

function verdictColumns(night) {
  const muted = (row) => row.muted && [" ", html("span", { class: "muted", title: row.rule }, "muted")];
  const cause = (row) => row.cause && link("verdicts", { ...flavorKey(night), cause: row.cause }, row.cause_name);
  return [
    operatorColumn(night),
    column("Verdict", "verdict", { plain: true, kind: "wraps", cell: (row) => [state(row.verdict), muted(row)] }),
    RATIO,
    ...BOTH_AMOUNTS,
    column("Cause", "cause_name", { kind: "words", cell: cause }),
    WHAT,
    column("Would catch", "detectable", { cell: (row) => row.detectable && `+${Math.round(row.detectable * 100)}%` }),
    INPUTS,
  ];
}
