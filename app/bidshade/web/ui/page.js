// Fetches from /admin and fills the page. The key stays in this tab, and travels only in a header.

import { html, note, printable } from "./parts.js";
import { address, placementList, placementView } from "./placements.js";
import { reportView } from "./report.js";

const byId = (id) => document.getElementById(id);
const fragment = () => new URLSearchParams(location.hash.slice(1));
const latest = {};

async function ask(path, query = {}) {
  // A header holds bytes, and the service compares the key's UTF-8.
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem("key")));
  const reply = await fetch(`admin/${path}?${new URLSearchParams(query)}`, {
    headers: { Authorization: `Bearer ${key}` },
  });
  const answer = await reply.json();
  if (reply.status === 401) signOut();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Fills a part of the page, unless a later request for it, or a sign-out, has overtaken this one.
async function show(id, path, query, view) {
  const turn = (latest[id] = Symbol());
  byId("problem").textContent = "";
  try {
    const answer = await ask(path, query);
    if (latest[id] !== turn || byId("forget").hidden) return null;
    byId(id).replaceChildren(...view(answer));
    markCurrent();
    return answer;
  } catch (error) {
    byId("problem").textContent = error.message;
    return null;
  }
}

function markCurrent() {
  const current = address(Object.fromEntries(fragment()));
  for (const link of byId("found").querySelectorAll("a")) {
    link.ariaCurrent = link.getAttribute("href") === current ? "true" : null;
  }
}

function showPlacement() {
  const query = fragment();
  if (!query.has("placement")) {
    byId("placement").replaceChildren(note("Choose a placement."));
    return;
  }
  const chooseValue = (value) => {
    if (value) query.set("value", value);
    else query.delete("value");
    location.hash = query;
  };
  show("placement", "placement", query, (one) => placementView(one, chooseValue));
}

async function showList() {
  byId("found").replaceChildren(note("Searching…"));
  const found = await show("found", "placements", { search: byId("search").value }, placementList);
  if (found?.placements.length && !fragment().has("placement")) location.replace(address(found.placements[0]));
}

function showTests({ experiments }) {
  byId("experiment").hidden = experiments.length < 2;
  return experiments.reverse().map((test) => html("option", { value: test.name }, printable(test.name)));
}

function setSignedIn(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("forget").hidden = document.querySelector("main").hidden = !signedIn;
}

function signIn(key) {
  sessionStorage.setItem("key", key);
  setSignedIn(true);
  showPlacement();
  showList();
  show("experiment", "experiments", {}, showTests);
  show("report", "report", {}, reportView);
}

function signOut() {
  sessionStorage.removeItem("key");
  setSignedIn(false);
  for (const id of Object.keys(latest)) byId(id).replaceChildren();
}

// `bidshade demo` hands its key over after the #, which a browser sends to nobody.
function keyFromLink() {
  const query = fragment();
  const key = query.get("key");
  query.delete("key");
  if (key !== null) history.replaceState(null, "", `#${query}`);
  return key;
}

function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit("find", showList);
onSubmit("sign-in", () => {
  signIn(byId("key").value);
  byId("key").value = "";
});
byId("forget").addEventListener("click", signOut);
byId("experiment").addEventListener("change", ({ target }) =>
  show("report", "report", { experiment: target.value }, reportView));
addEventListener("hashchange", () => {
  const key = keyFromLink();
  if (key) signIn(key);
  else if (sessionStorage.getItem("key")) showPlacement();
});

const key = keyFromLink() ?? sessionStorage.getItem("key");
if (key) signIn(key);
else signOut();
