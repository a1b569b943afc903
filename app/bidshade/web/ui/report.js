// Each group against the control, and value and bid by hour.

import { chart } from "./chart.js";
import { NOTHING, amount, count, html, moment, note, percent, printable, table } from "./parts.js";

const METRICS = { cpm: "CPM", cpa: "CPA", roi: "ROI", win_rate: "win rate", surplus: "surplus a bid" };
const OTHER = { outside: "Outside any test", shadow: "Shadow mode" };
const HUGE_CHANGE = 10; // from a control near zero, where only the difference means anything
const HOUR = 3600;

export function reportView({ experiment: test, groups, other, hours, level, notes }) {
  const parts = [];
  if (test) {
    const until = test.end ? ` to ${moment(test.end)}` : "";
    const confidence = `Intervals are at ${amount(100 * level)}% confidence.`;
    parts.push(
      note(`${printable(test.name)}: ${test.state}, from ${moment(test.start)}${until} UTC. ${confidence}`),
      figures(groups),
      html("div", { class: "charts" }, groups.map((group) => hourChart(group, printable(group.name)))),
    );
  } else {
    parts.push(note("There has been no A/B test."));
  }
  for (const traffic of other) {
    parts.push(
      html("h3", {}, `${OTHER[traffic.name]}, in the last ${hours} hours`),
      figures([traffic]),
      html("div", { class: "charts" }, hourChart(traffic, OTHER[traffic.name])),
    );
  }
  return [...parts, ...notes.map(note)];
}

function figures(groups) {
  const cells = (cell) => Object.keys(METRICS).map(cell);
  const rows = groups.flatMap(({ name, bids, actions, metrics, against_control: against }) => {
    const own = cells((metric) => bounded(metrics[metric], metric === "win_rate" ? percent : amount));
    const row = [printable(name), count(bids), count(actions), ...own];
    if (!against) return [row];
    const label = html("span", { class: "note" }, `against ${printable(groups[0].name)}`);
    return [row, [label, "", "", ...cells((metric) => contrast(against[metric]))]];
  });
  return table(["", "bids", "actions", ...Object.values(METRICS)], rows);
}

function bounded(interval, spell) {
  if (!interval) return NOTHING;
  const { estimate, low, high } = interval;
  return [spell(estimate), low !== high && html("small", {}, ` ${spell(low)} to ${spell(high)}`)];
}

// In bold where the interval leaves out zero.
function contrast(found) {
  if (!found) return NOTHING;
  const relative = found.change && found.change.estimate < HUGE_CHANGE;
  const interval = relative ? found.change : found.difference;
  const [estimate, bounds] = bounded(interval, (number) => (relative ? percent : amount)(number, true));
  return [html(interval.low > 0 || interval.high < 0 ? "b" : "span", {}, estimate), bounds];
}

function hourChart({ hours, mean_advised: advised }, name) {
  if (!hours.length) return null;
  const line = (label, colour, field) => ({
    name: label,
    colour,
    points: hours.filter((hour) => hour[field] !== null).map((hour) => [hour.start, hour[field]]),
  });
  const series =
    advised === null
      ? [line("value", "plain", "value"), line("bid", "first", "bid")]
      : [line("value", "plain", "value"), line("own bid", "second", "bid"), line("advised", "first", "advised")];
  const [first, last] = [hours[0].start, hours.at(-1).start];
  const time = {
    label: "hour, UTC",
    low: first - HOUR / 2,
    high: last + HOUR / 2,
    steps: [1, 2, 3, 6, 12, 24, 168, 720].map((step) => step * HOUR),
    spell: (seconds) => (seconds % (24 * HOUR) ? moment(seconds).slice(11) : moment(seconds).slice(5, 10)),
  };
  return chart(`${name}, by hour`, series, time, { label: "mean price" });
}
