// The view of one flavor's times against another's.
"use strict";

const ALIKE = 1.05; // times from two runs cannot tell a smaller difference from noise

async function flavors(summary, parameters) {
  const title = "Flavor against flavor";
  const pairs = summary.latest.flatMap((one) =>
    summary.latest.filter((other) => other !== one && other.branch_name === one.branch_name).map((other) => [one, other]));
  if (!pairs.length) return notice(title, "No branch has nights of two flavors yet.");
  const pairName = ([one, other]) => `${flavorName(one)} over ${other.flavor}`;
  const pairKey = ([one, other]) => ({ ...flavorKey(one), other: other.flavor });
  const against = parameters.get("other");
  const at = pairs.findIndex(([one, other]) => isAskedFor(parameters)(one) && (against || other.flavor) === other.flavor);
  if (at < 0) {
    return [
      notice(title, `The store has no nights that set ${askedName(parameters) || "a flavor"} against ${against || "another flavor"}. It has these:`),
      html("ul", {}, pairs.map((pair) => html("li", {}, link("flavors", pairKey(pair), pairName(pair))))),
    ];
  }
  const [one, other] = pairs[at];
  const rows = await sharedTimings(one, other);
  const faster = (over) => (over > ALIKE ? other.flavor : over < 1 / ALIKE ? one.flavor : null);
  const lead = (over) => (faster(over) ? `${faster(over)} is ${fixed(Math.max(over, 1 / over))}x faster` : "they are alike");
  const wins = ({ flavor }) => rows.filter((row) => faster(row.over) === flavor).length;
  const mean = Math.exp(rows.reduce((sum, row) => sum + Math.log(row.over), 0) / rows.length);
  const columns = [
    operatorColumn(one),
    column("Which is faster", "over", { plain: true, cell: (row) => lead(row.over) }),
    amountColumn(one.flavor, "candidate_value"),
    amountColumn(other.flavor, "theirs"),
    column("Phase", "phase", { plain: true }),
    INPUTS,
  ];
  const runs = [one, other].map((night) => `${night.flavor} on ${night.date} and ${night.hardware_class}`).join("; ");
  const go = (next) => (location.hash = address("flavors", pairKey(pairs[next])));
  return [
    html("h1", {}, title),
    html("div", { class: "controls" }, choice("Flavors", pairs.map(pairName), at, go)),
    html("p", {}, rows.length === 0 ? "They have no timing in common." : [
      "On the geometric mean, ", html("strong", {}, lead(mean)),
      `. Of ${plural(rows.length, "timing")}, ${one.flavor} is faster in ${wins(one)} and ${other.flavor} in ${wins(other)}.`]),
    aside(`These times come from two runs (${runs}), so they are a guide and no verdict.`),
    searchableTable("Timings", columns, rows, parameters),
  ];
}

async function sharedTimings(one, other) {
  const key = (row) => `${row.op} ${row.inputs.replace(/,? ?gpu\(\d+\)/, "").replace(" []", "")} ${row.phase}`;
  const timed = async (night) => (await load(night.file)).rows.filter((row) => row.metric === "time" && row.candidate_value);
  const theirs = new Map((await timed(other)).map((row) => [key(row), row.candidate_value]));
  return (await timed(one)).filter((row) => theirs.has(key(row)))
    .map((row) => ({ ...row, theirs: theirs.get(key(row)), over: row.candidate_value / theirs.get(key(row)) }))
    .sort((first, second) => second.over - first.over);
}
