// A line chart. A series has a name, a colour and [x, y] points, and is a line, a band or a dot.

import { amount, html, svg } from "./parts.js";

const [WIDTH, HEIGHT, TOP, RIGHT, BOTTOM] = [460, 265, 10, 18, 36];

function ticks(low, high, steps) {
  const rough = (high - low) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = (steps ?? [1, 2, 5, 10].map((one) => one * unit)).find((one) => one >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step + 0);
}

// An axis is { label, spell, low, high, steps }, of which only the label is needed.
export function chart(title, series, x, y) {
  const all = series.flatMap((one) => one.points);
  const [across, up] = [x, y].map((axis, at) => {
    const low = axis.low ?? 0;
    const most = axis.high ?? Math.max(...all.map((point) => point[at])) * (at ? 1.05 : 1);
    const high = most > low ? most : low + 1;
    return { spell: amount, ...axis, low, high, ticks: ticks(low, high, axis.steps) };
  });
  const left = 26 + 6.5 * Math.max(...up.ticks.map((tick) => up.spell(tick).length));
  const share = (axis, value) => (value - axis.low) / (axis.high - axis.low);
  const toX = (value) => left + share(across, value) * (WIDTH - left - RIGHT);
  const toY = (value) => HEIGHT - BOTTOM - share(up, value) * (HEIGHT - BOTTOM - TOP);
  const text = (words, atX, atY, anchor, more) =>
    svg("text", { x: atX, y: atY, "text-anchor": anchor, ...more }, words);

  function draw({ name, colour, points, shape }) {
    if (shape === "dot" || points.length === 1) {
      return points.map(([atX, atY]) =>
        svg("circle", { cx: toX(atX), cy: toY(atY), r: 4.5, class: colour }, svg("title", {}, name)));
    }
    const corners = points.map(([atX, atY]) => `${toX(atX)},${toY(atY)}`).join(" ");
    return svg(shape === "band" ? "polygon" : "polyline", { points: corners, class: colour });
  }

  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    up.ticks.map((tick) => svg("line", { x1: left, x2: WIDTH - RIGHT, y1: toY(tick), y2: toY(tick) })),
    up.ticks.map((tick) => text(up.spell(tick), left - 6, toY(tick) + 4, "end")),
    across.ticks.map((tick) => text(across.spell(tick), toX(tick), HEIGHT - BOTTOM + 15, "middle")),
    text(across.label, (left + WIDTH - RIGHT) / 2, HEIGHT - 4, "middle"),
    text(up.label, -(HEIGHT - BOTTOM + TOP) / 2, 11, "middle", { transform: "rotate(-90)" }),
    series.flatMap(draw),
  );
  const keys = series.map((one) => html("span", { class: `${one.colour} ${one.shape ?? ""}` }, one.name));
  return html("figure", {}, html("figcaption", {}, html("b", {}, title), keys), picture);
}
