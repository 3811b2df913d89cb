// The view of a night: its score, and every verdict against that night's own baseline.
"use strict";

const FIRST_CATEGORIES = 5;

async function verdicts(summary, parameters) {
  const night = askedNight(summary, parameters);
  if (!night) return noNight("Verdicts", "verdicts", summary, parameters);
  const { about, score, categories, rows } = await load(night.file);
  const category = parameters.get("category");
  const shown = category ? rows.filter((row) => row.category === category) : rows;
  const filter = category && html("p", {}, `Only the category ${category}. `, link("verdicts", flavorKey(night), "Show all verdicts"));
  return [
    html("h1", {}, "Verdicts"),
    html("div", { class: "controls" }, nightChoice("verdicts", summary, night, parameters)),
    aside(about),
    score ? aboutScores(night, score, categories, parameters) : aside("This night has no score."),
    html("h2", {}, "Cases, by verdict and then by ratio"),
    searchableTable("Verdicts", filled(verdictColumns(night), rows), shown, parameters, filter),
  ];
}

const categoryColumn = (night, more) =>
  column("Category", "category", { plain: true, cell: ({ category }) => link("verdicts", { ...flavorKey(night), category }, category), ...more });

function aboutScores(night, score, categories, parameters) {
  const columns = [
    categoryColumn(night, { kind: "lead" }),
    { title: "Change", plain: true, value: scoreWords },
    column("Score (95%)", "figure", { plain: true }),
    column("Timings", "timings"),
  ];
  return [
    html("h2", {}, "Score"),
    html("p", {}, "Overall: ", scoreWords(score), `, ${score.figure}. ${score.of}`),
    categories.length > 0 && rankedTable("Categories", columns, categories, FIRST_CATEGORIES, parameters),
  ];
}

function verdictColumns(night) {
  const muted = (row) => row.muted && [" ", html("span", { class: "muted", title: row.rule }, "muted")];
  const open = (row) => row.findings?.find((each) => each.is_open);
  return [
    operatorColumn(night),
    column("Verdict", "verdict", { plain: true, kind: "wraps", cell: (row) => [state(row.verdict), muted(row)] }),
    RATIO,
    ...BOTH_AMOUNTS,
    WHAT,
    { title: "Finding", kind: "wraps", value: (row) => open(row)?.label, cell: (row) => open(row) && link("finding", { id: open(row).id }, open(row).label) },
    { title: "Would catch", value: (row) => row.detectable?.[1], cell: (row) => row.detectable?.[0] },
    categoryColumn(night),
    INPUTS,
  ];
}
