// The view of which operators the last night judged, and which nobody watches.
"use strict";

async function coverage(summary, parameters) {
  const night = askedNight(summary, parameters);
  if (!night) return noNight("Coverage", "coverage", summary, parameters);
  const { about, said, rows } = await load(night.coverage);
  const count = (title, name) => column(title, name, { cell: (row) => row.timings > 0 && row[name] });
  const columns = [
    operatorColumn(night),
    column("Outcome", "outcome", { plain: true, cell: (row) => state(row.outcome) }),
    count("Timings", "timings"),
    count("Judged", "judged"),
    count("Broke", "broke"),
    column("Category", "category", { plain: true }),
    column("Why not", "why", { plain: true, kind: "long" }),
  ];
  return [
    html("h1", {}, "Coverage"),
    html("div", { class: "controls" }, nightChoice("coverage", summary, night, parameters)),
    aside(about),
    html("p", {}, said),
    searchableTable("Operators", columns, rows, parameters),
  ];
}
