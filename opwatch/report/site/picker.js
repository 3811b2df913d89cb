// The frame of a chart: it draws at its own width, and says in words the one spot that is picked.
// A tap anywhere picks the nearest spot and two buttons step from there, since dots can be closer than a finger is wide.
// For the keyboard it is a slider, and so a single stop of Tab.
"use strict";

const KEY_STEPS = {
  ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -7, PageUp: 7, Home: -Infinity, End: Infinity,
};

// `readings` has the words of each spot. `draw` takes a width, and gives the `shapes` and each of the `spots`:
// its x and y, and the height `aimY` at which a tap counts as on it.
function picker({ label, noun, height, readings, first, draw }) {
  const [last, ring] = [readings.length - 1, svg("circle", { class: "picked", r: 7 })];
  const picture = svg("svg", { width: "100%", height, "aria-hidden": "true" });
  const reading = html("output");
  const range = { role: "slider", tabindex: 0, "aria-label": label, "aria-valuemin": 0, "aria-valuemax": last };
  const frame = html("div", { class: "chart", ...range, keydown: press, click: aim, pointermove: aim }, picture);
  let [picked, spots] = [first, []];

  function pick(wanted) {
    picked = Math.max(0, Math.min(last, wanted));
    reading.textContent = readings[picked];
    fill(frame, { "aria-valuenow": picked, "aria-valuetext": readings[picked] }, []);
    fill(ring, { cx: spots[picked]?.x, cy: spots[picked]?.y }, []);
  }

  function press(event) {
    if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return; // those go back and forward
    event.preventDefault();
    pick(picked + KEY_STEPS[event.key]);
  }

  function aim({ clientX, clientY }) {
    const { left, top } = frame.getBoundingClientRect();
    const distances = spots.map(({ x, aimY }) => Math.hypot(clientX - left - x, clientY - top - aimY));
    pick(distances.indexOf(Math.min(...distances)));
  }

  new ResizeObserver(() => {
    if (!frame.clientWidth) return; // its view was left
    const drawn = draw(frame.clientWidth);
    spots = drawn.spots;
    picture.replaceChildren();
    fill(picture, {}, [drawn.shapes, ring]);
    pick(picked);
  }).observe(frame);

  pick(first);
  const stepper = (step, name, sign) => html("button", { "aria-label": `${name} ${noun}`, click: () => pick(picked + step) }, sign);
  return html("figure", {}, frame, html("figcaption", {}, stepper(-1, "Previous", "←"), stepper(1, "Next", "→"), reading));
}
