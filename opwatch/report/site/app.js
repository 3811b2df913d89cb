// Showing the view that the address names. A view takes the summary and the address's parameters, and gives its elements.
// It sets the parameters `branch` and `flavor` to those that it shows.
"use strict";

const VIEWS = new Map(Object.entries({
  "": release, branch: oneBranch, verdicts, flavors, coverage, case: oneCase, finding, cause, issue,
}));
const MENU = { "": "Can we release?", verdicts: "Verdicts", flavors: "Flavors", coverage: "Coverage" };

// Each link names its branch, so that it still shows the same one after another has been added.
function menu({ latest, pairs }, current, parameters) {
  const night = latest.find(isAskedFor(parameters)) || latest[0];
  const pair = pairs.find((each) => each.branch_name === night?.branch_name) || pairs[0];
  const targets = { verdicts: night && flavorKey(night), coverage: night && flavorKey(night), flavors: pair && pairKey(pair) };
  return Object.entries(MENU).map(([view, text]) =>
    html("a", { href: targets[view] ? address(view, targets[view]) : `#${view}`, "aria-current": view === current && "page" }, text));
}

async function show(event) {
  const [hash, main, focused] = [location.hash, document.querySelector("main"), document.activeElement.id];
  const [name, query] = hash.slice(1).split("?");
  const [parameters, place] = [new URLSearchParams(query), history.state];
  let [parts, summary] = [[], { latest: [], pairs: [] }];
  try {
    summary = await load("summary");
    for (const entry of Object.entries(summary.frameworks)) FRAMEWORKS.set(...entry);
    document.querySelector("footer").textContent = `Written at ${summary.made}.`;
    const view = VIEWS.get(name) || release;
    parts = [await view(summary, parameters)];
    const gate = summary.gates.find((each) => each.branch === parameters.get("branch"));
    if (gate && view !== release) parts.unshift(notices(gate));
  } catch (error) {
    parts = [notice("This view cannot be shown", error.message), html("button", { click: show }, "Try again")];
  }
  if (hash !== location.hash) return;
  if (name && name in MENU && parameters.has("branch")) keepInAddress(parameters, "branch", parameters.get("branch"));
  main.replaceChildren();
  fill(main, {}, parts);
  document.querySelector("nav").replaceChildren(...menu(summary, name, parameters));
  document.title = `${main.querySelector("h1").textContent} · opwatch`;
  if (event) (document.getElementById(focused) || main).focus({ preventScroll: true });
  returnTo(place, parameters);
}

addEventListener("hashchange", show);
show();
