// Loading the data, and showing the view that the address names.
"use strict";

const VIEWS = new Map(Object.entries({ "": release, verdicts, flavors, coverage, case: oneCase, finding }));
const MENU = { "": "Can we release?", verdicts: "Verdicts", flavors: "Flavors", coverage: "Coverage" };
const [asked, waiting] = [new Map(), new Map()];

// Each data file is a call of this.
function loaded(name, data) {
  waiting.get(name)(data);
}

function load(name) {
  if (!asked.has(name)) {
    asked.set(name, new Promise((resolve, reject) => {
      const error = () => reject(new Error(`data/${name}.js is missing. Run opwatch report again.`));
      waiting.set(name, resolve);
      if (/^[\w-]+$/.test(name)) document.head.append(html("script", { src: `data/${name}.js`, error }));
      else error();
    }));
  }
  return asked.get(name);
}

async function show(event) {
  const [hash, main, focused] = [location.hash, document.querySelector("main"), document.activeElement.id];
  const [name, query] = hash.slice(1).split("?");
  let parts;
  try {
    const summary = await load("summary");
    document.querySelector("footer").textContent = `Written at ${summary.made}.`;
    parts = await (VIEWS.get(name) || release)(summary, new URLSearchParams(query));
  } catch (error) {
    parts = [html("h1", {}, "This view cannot be shown"), html("p", {}, error.message)];
  }
  if (hash !== location.hash) return;
  main.replaceChildren();
  fill(main, {}, parts);
  document.querySelector("nav").replaceChildren(
    ...Object.entries(MENU).map(([view, text]) => html("a", { href: `#${view}`, "aria-current": view === name && "page" }, text)));
  document.title = `${main.querySelector("h1").textContent} · opwatch`;
  if (event) (document.getElementById(focused) || main).focus();
}

addEventListener("hashchange", show);
show();
