// The views of a finding, of a cause, and of an issue that is a file.
"use strict";

async function storyPage(summary, id) {
  return id && summary.stories.includes(id.at(-1)) ? (await load(`stories-${id.at(-1)}`))[id] : undefined;
}

async function finding(summary, parameters) {
  const page = await storyPage(summary, parameters.get("id"));
  if (!page?.op) return cutOff("Unknown finding", "It may be newer than this page, or its address may be cut off.");
  for (const entry of Object.entries(flavorKey(page))) parameters.set(...entry);
  const { cause: shared, issue: filed } = page;
  const others = shared && (shared.findings > 1 ? `Its cause has ${shared.findings} findings: ${shared.name}` : "Its cause has no other finding");
  return [
    heading({ ...page, inputs: "" }, page), // its first sentence has them
    html("p", { class: "links" }, html("strong", { class: "state" }, state(page.state, page.label)),
      filed && html("span", {}, "Issue ", issueLink(filed)), shared && link("cause", { id: shared.id }, others)),
    page.said.map((words) => html("p", {}, say(words))),
    nextStep(page),
    aboutWhy(page),
    aboutNights(page.chart, page.events, `its own baseline, ${page.against}`, parameters),
    aboutSamples(page.samples),
    html("h2", {}, "The builds"),
    html("dl", {}, page.facts.map(([title, words]) => [html("dt", {}, title), html("dd", {}, say(words))])),
  ];
}

async function cause(summary, parameters) {
  const page = await storyPage(summary, parameters.get("id"));
  if (!page?.findings) return cutOff("Unknown cause", "It may be newer than this page, or its address may be cut off.");
  for (const entry of Object.entries(flavorKey(page))) parameters.set(...entry);
  const lead = await storyPage(summary, page.lead);
  return [
    html("h1", {}, `Cause: ${page.name}`),
    aside(page.branch_name),
    page.said.map((words) => html("p", {}, say(words))),
    nextStep(page),
    aboutWhy(page),
    html("h2", {}, `Its findings, ${page.order}`),
    rankedTable("Findings", FINDING_COLUMNS, page.findings, 20, parameters),
    aboutNights(lead.chart, lead.events, `${lead.against}, for ${lead.op} ${lead.phase} in ${lead.flavor}`, parameters),
    aboutSamples(lead.samples),
  ];
}

function nextStep({ step, script }) {
  return (step || script) && html("section", {},
    step && [html("p", {}, html("strong", {}, "Next step. "), say(step.words)), step.command && codeBlock(step.command)],
    script && folded("A script that shows it without opwatch, when it is run with each build", codeBlock(script)));
}

function aboutWhy({ why, profile, explanation }) {
  return (why?.length > 0 || explanation?.length > 0) && [
    html("h2", {}, profile ? "Where the time moved" : "Why"),
    why.length > 0 && html("p", {}, say(why)),
    profile && timeBars(profile),
    explanation.length > 0 && folded("All that opwatch explain showed", html("ul", {}, explanation.map((line) => html("li", {}, line)))),
  ];
}

async function issue(summary, parameters) {
  const found = (await load("issues"))[parameters.get("id")];
  if (!found?.path) return notice("Unknown issue", "Its file was not on the host that wrote this page. Look in the folder issues/ where the nightly runs.");
  return [html("h1", {}, "Issue"), aside(`The Markdown of ${found.path}, as it was when this page was written.`), html("pre", { class: "wrapped" }, found.text)];
}
