// Elements and figures. Strings become text nodes, so no name is ever read as markup.

export const NOTHING = "–";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const note = (text) => html("p", { class: "note" }, text);

export function table(head, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const body = html("tbody", {}, rows.map((cells) => row("td", cells)));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, row("th", head)), body));
}

// Control characters are spelt out, so that they can't hide or reorder what is around them.
export const printable = (text) =>
  text.replace(/[\p{Cc}\p{Cf}]/gu, (one) => `\\u{${one.codePointAt(0).toString(16)}}`);

const spelling = (options) => (number, signed) =>
  number === null
    ? NOTHING
    : number.toLocaleString("en-US", { ...options(number), signDisplay: signed ? "exceptZero" : "auto" });

export const count = spelling(() => ({}));
export const percent = spelling(() => ({
  style: "percent",
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
}));
export const amount = spelling((number) => ({
  maximumSignificantDigits: 4,
  notation: number && Math.abs(Math.log10(Math.abs(number)) - 2) > 7 ? "scientific" : "standard",
}));
export const moment = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
