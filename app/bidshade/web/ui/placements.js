// The list of placements, and the view of one.

import { chart } from "./chart.js";
import { amount, count, html, moment, note, percent, printable, table } from "./parts.js";

const CONTROLS = ["max_shade", "win_bonus", "fixed_ratio", "frozen"];

export const address = ({ exchange, placement }) => `#${new URLSearchParams({ exchange, placement })}`;

export function placementList({ matches, placements }) {
  if (!placements.length) return [note("No placement matches.")];
  const rows = placements.map((one) => [
    [html("a", { href: address(one) }, printable(one.placement)), html("small", {}, printable(one.exchange))],
    count(one.bids),
    percent(one.bids ? one.wins / one.bids : null),
  ]);
  return [
    table(["name and exchange", "bids", "won"], rows),
    note(`${count(rows.length)} of ${count(matches)}, the busiest first`),
  ];
}

export function placementView(one, chooseValue) {
  const value = html("input", { id: "value", type: "number", step: "any", min: 0, value: one.value });
  const form = html("form", {}, html("label", {}, "Value ", value), html("button", {}, "Show"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    chooseValue(value.value);
  });
  const counts = ["bids", "wins", "losses", "voided"].map((name) => `${count(one[name])} ${name}`);
  const history = one.seen ? `${counts.join(", ")}; last seen ${moment(one.seen)} UTC` : "never seen";
  return [
    html("div", { class: "bar" }, html("h2", {}, printable(one.placement)), form),
    note(`On ${printable(one.exchange)}: ${history}.`),
    note(one.source === "learned" ? "" : "It has no table yet, so the prior answers."),
    ...one.controls.map(controlLine),
    html("div", { class: "charts" }, curveChart(one), bidChart(one)),
  ];
}

function controlLine(control) {
  const scope = control.placement ? "this placement" : control.exchange ? "its exchange" : "everything";
  const set = CONTROLS.filter((name) => control[name] !== null).map((name) => `${name} ${control[name]}`);
  return html("p", {}, `Set for ${scope}: ${set.join(", ")}.`);
}

// The curve as bids read it: straight lines from the origin through its points, and then flat.
function pointAt(curve, price) {
  const above = curve.findIndex((point) => point.price >= price);
  if (above < 0) return { ...curve.at(-1), price };
  const [low, high] = [curve[above - 1] ?? { price: 0, win_rate: 0, deviation: 0 }, curve[above]];
  const part = (price - low.price) / (high.price - low.price || 1);
  const between = (name) => low[name] + part * (high[name] - low[name]);
  return { price, win_rate: between("win_rate"), deviation: between("deviation") };
}

function curveChart({ curve, value, bid }) {
  // Up to the value, unless it is so far above the market that the curve would be one edge.
  const flat = curve.find((point) => point.win_rate >= 0.99 * curve.at(-1).win_rate).price;
  const high = Math.max(Math.min(value, 2 * flat), bid ?? 0);
  const shown = [pointAt(curve, 0), ...curve.filter((point) => point.price < high), pointAt(curve, high)];
  const line = (deviations) =>
    shown.map((point) => [point.price, Math.min(Math.max(point.win_rate + deviations * point.deviation, 0), 1)]);
  const series = [
    { name: "± 2 deviations", colour: "first", shape: "band", points: [...line(2), ...line(-2).reverse()] },
    { name: "mean", colour: "first", points: line(0) },
  ];
  if (bid) {
    const points = [[bid, pointAt(curve, bid).win_rate]];
    series.push({ name: `bid ${amount(bid)}`, colour: "second", shape: "dot", points });
  }
  const rate = { label: "win rate", high: 1, spell: (share) => `${Math.round(100 * share)}%` };
  return chart("Win rate", series, { label: `price, for a value of ${amount(value)}`, high }, rate);
}

function bidChart({ bids_by_value: rows, value, bid }) {
  const points = rows.filter((row) => row.bid && row.value <= 4 * value).map((row) => [row.value, row.bid]);
  const series = [{ name: "bid", colour: "first", points }];
  if (bid) series.push({ name: `value ${amount(value)}`, colour: "second", shape: "dot", points: [[value, bid]] });
  return chart("Bid for each value", series, { label: "value" }, { label: "bid" });
}
