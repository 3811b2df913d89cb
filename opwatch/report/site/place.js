// The reader's place in a view, kept in the history for Back and Reload. The browser's own attempt comes before the data.
"use strict";

const SCROLL_PAUSE_MS = 200; // Safari refuses frequent writes to the history
const viewLinks = () => [...document.querySelectorAll("main a")];
let scrollPause;

function keepPlace() {
  clearTimeout(scrollPause);
  history.replaceState({ top: scrollY, link: viewLinks().indexOf(document.activeElement) }, "");
}

// A view that was not seen before has no place. It starts at the top, or at the results of the search in its address.
function returnTo(place, parameters) {
  viewLinks()[place?.link]?.focus({ preventScroll: true });
  const results = ["q", "category"].some((name) => parameters.get(name)) && document.querySelector(".search");
  if (results && !place && document.activeElement.tagName !== "SELECT") results.scrollIntoView();
  else scrollTo(0, place?.top ?? 0);
}

// For what changes a view without leaving it, so that the result can be linked to.
function keepInAddress(parameters, name, value) {
  parameters.set(name, value);
  history.replaceState(history.state, "", `${location.hash.split("?")[0] || "#"}?${parameters}`);
}

history.scrollRestoration = "manual";
addEventListener("click", keepPlace, { capture: true });
addEventListener("hashchange", () => clearTimeout(scrollPause));
addEventListener("scroll", () => {
  clearTimeout(scrollPause);
  scrollPause = setTimeout(keepPlace, SCROLL_PAUSE_MS);
});
