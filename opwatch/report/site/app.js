// Showing the view that the address names. A view takes the summary and the address's parameters, and gives its elements.
"use strict";

const VIEWS = new Map(Object.entries({ "": release, verdicts, flavors, coverage, case: oneCase, finding }));
const MENU = { "": "Can we release?", verdicts: "Verdicts", flavors: "Flavors", coverage: "Coverage" };

// Above every view, since the views then show an earlier night, or only a part of the last.
function failedNights({ failures }) {
  const failure = ({ branch, flavor, date, listed, more }) =>
    html("li", {}, `${branch} ${flavor}, ${date}: ${listed.join("; ")}`, more > 0 && ` (and ${plural(more, "more part")})`);
  return failures.length > 0 && html("section", { class: "failed", role: "alert" },
    html("p", {}, html("strong", {}, "Warning: the last night was incomplete. "), "What follows may be older, or may lack parts."),
    html("ul", {}, failures.map(failure)));
}

async function show(event) {
  const [hash, main, focused] = [location.hash, document.querySelector("main"), document.activeElement.id];
  const [name, query] = hash.slice(1).split("?");
  const [parts, place] = [[], history.state];
  try {
    const summary = await load("summary");
    for (const entry of Object.entries(summary.frameworks)) FRAMEWORKS.set(...entry);
    document.querySelector("footer").textContent = `Written at ${summary.made}.`;
    parts.push(failedNights(summary));
    parts.push(await (VIEWS.get(name) || release)(summary, new URLSearchParams(query)));
  } catch (error) {
    parts.push(notice("This view cannot be shown", error.message), html("button", { click: show }, "Try again"));
  }
  if (hash !== location.hash) return;
  main.replaceChildren();
  fill(main, {}, parts);
  document.querySelector("nav").replaceChildren(
    ...Object.entries(MENU).map(([view, text]) => html("a", { href: `#${view}`, "aria-current": view === name && "page" }, text)));
  document.title = `${main.querySelector("h1").textContent} · opwatch`;
  if (event) (document.getElementById(focused) || main).focus({ preventScroll: true });
  returnTo(place);
}

addEventListener("hashchange", show);
show();
