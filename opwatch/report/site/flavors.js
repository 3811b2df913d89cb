// The view of one flavor's times beside another's.
"use strict";

const pairKey = ({ branch_name: branch, flavors: [flavor, other] }) => ({ branch, flavor, other });
const pairName = ({ branch_name, flavors: [flavor, other] }) => `${flavorName({ branch_name, flavor })} and ${other}`;

async function flavors({ pairs }, parameters) {
  const title = "Flavor against flavor";
  if (!pairs.length) return notice(title, "No branch has nights of two flavors yet.");
  const named = ["flavor", "other"].map((name) => parameters.get(name)).filter(Boolean);
  const pair = pairs.find((each) =>
    (parameters.get("branch") || each.branch_name) === each.branch_name && named.every((name) => each.flavors.includes(name)));
  if (!pair) {
    return [
      notice(title, `The store has no nights that set ${askedName(parameters) || "a flavor"} against ${parameters.get("other") || "another flavor"}. It has these:`),
      html("ul", {}, pairs.map((each) => html("li", {}, link("flavors", pairKey(each), pairName(each))))),
    ];
  }
  for (const entry of Object.entries(pairKey(pair))) parameters.set(...entry);
  const { said, guide, rows } = await load(pair.file);
  const time = (flavor, at) => ({ title: flavor, value: (row) => row.times[at], cell: (row) => row.texts[at] });
  const columns = [
    operatorColumn({ branch_name: pair.branch_name, flavor: pair.flavors[0] }),
    column("Which is faster", "over", { plain: true, cell: (row) => html("span", { class: row.over === null && "quiet" }, row.lead) }),
    ...pair.flavors.map(time),
    column("Phase", "phase", { plain: true }),
    INPUTS,
  ];
  const go = (next) => goKeeping("flavors", parameters, pairKey(pairs[next]));
  return [
    html("h1", {}, title),
    html("div", { class: "controls" }, choice("Flavors", pairs.map(pairName), pairs.indexOf(pair), go)),
    html("p", {}, said),
    aside(guide),
    searchableTable("Timings", columns, rows, parameters),
  ];
}
