// A user's text reaches the page only as text nodes, through `element`. Nothing is parsed as HTML.
"use strict";

const PAGE_SIZE = 20, LONGEST_CELL = 300;
const VERDICTS = { yes: "Same", no: "Different", unsure: "Unsure" };
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const storageKey = `sglove-review-${byId("data").dataset.digest}`;

// What a reload keeps. It names rows by index, so the browser stores no cell.
const kept = { tab: "summary", question: 0, answers: {} };
let page = 0, canStore = true;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

const count = (n) => n.toLocaleString("en");
const plural = (n, word) => `${count(n)} ${word}${n === 1 ? "" : "s"}`;
const probability = (score) => 1 / (1 + Math.exp(-score));
const percent = (p) => (p > 0.995 ? "over 99%" : p < 0.005 ? "under 1%" : `${Math.round(100 * p)}%`);
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const text = (value) => element("bdi", {}, value);

function bar(className, share) {
  const filled = element("i", { className });
  filled.style.width = `${100 * share}%`;
  return element("div", { className: "bar" }, filled);
}

function gauge(value, largest) {
  if (value === null) return "";
  const rounded = Math.round(10 * value) / 10;
  const label = (rounded > 0 ? "+" : rounded < 0 ? "−" : "") + Math.abs(rounded).toFixed(1);
  const share = Math.abs(value) / Math.max(largest, 1) / 2;
  return element("div", { className: "gauge" },
    element("span", {}, label), rounded !== 0 && bar(value < 0 ? "against" : "for", share));
}

// Cells, with their differences marked

const pieces = (cell) => cell.slice(0, LONGEST_CELL).split(/([\p{L}\p{M}\p{N}]+)/u);

/** Returns a cell in which each word is marked that `other` lacks. */
function markedCell(cell, other) {
  if (!cell) return element("td", { className: "empty" }, "–");
  const known = new Set(pieces(other).map(folded));
  const parts = pieces(cell).map((piece, k) =>
    k % 2 && other && !known.has(folded(piece)) ? element("mark", {}, piece) : piece);
  return element("td", {}, element("bdi", {}, parts, cell.length > LONGEST_CELL && "…"));
}

function commonest(cells) {
  const counts = new Map();
  for (const cell of cells.filter(Boolean)) counts.set(cell, (counts.get(cell) ?? 0) + 1);
  return [...counts].reduce((best, each) => (each[1] > best[1] ? each : best), ["", 0])[0];
}

// Answers

const pairKey = (pair) => [...pair.rows].sort((a, b) => a - b).join();
const earlierAnswers = Object.fromEntries(data.answers.map((a) => [pairKey(a), a.same ? "yes" : "no"]));
const allAnswers = () => ({ ...earlierAnswers, ...kept.answers });

function restore() {
  try {
    Object.assign(kept, JSON.parse(localStorage.getItem(storageKey)));
  } catch {
    canStore = false;
  }
}

function store(changes) {
  Object.assign(kept, changes);
  try {
    localStorage.setItem(storageKey, JSON.stringify(kept));
  } catch {
    canStore = false;
  }
  showStatus();
}

function answer(pair, verdict) {
  store({ answers: { ...kept.answers, [pairKey(pair)]: verdict } });
}

function showStatus() {
  const n = Object.keys(allAnswers()).length;
  Object.assign(byId("save"), { textContent: n ? `Save ${plural(n, "answer")}` : "Save answers", disabled: !n });
  byId("kept").textContent = canStore
    ? "This browser keeps your answers when you reload."
    : "This browser cannot keep your answers when you reload.";
}

function saveAnswers() {
  const escapes = new Map(data.escapes), sides = ["left", "right"];
  const lines = [["same", ...(data.isNumbered ? sides : []),
    ...data.names.flatMap((name) => sides.map((side) => `${side} ${name}`))]];
  for (const [key, verdict] of Object.entries(allAnswers())) {
    const rows = key.split(",").map((index) => data.rows[index]);
    lines.push([verdict, ...(data.isNumbered ? rows.map((row) => `${row.number}`) : []),
      ...data.names.flatMap((_, k) => rows.map((row) => row.cells[k]))]);
  }
  const quoted = (cell) => `"${(escapes.get(cell) ?? cell).replaceAll('"', '""')}"`;
  // Excel needs the byte-order mark to recognise UTF-8.
  const csv = `\ufeff${lines.map((line) => line.map(quoted).join()).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  element("a", { href, download: "answers.csv" }).click();
}

/** Returns a pair's evidence, one line for each column, and the buttons that answer it. */
function pairView(pair, onAnswer) {
  const [a, b] = pair.rows.map((index) => data.rows[index]);
  const rest = pair.score - pair.evidence.reduce((sum, value) => sum + value, 0);
  const largest = Math.max(...pair.evidence.map(Math.abs), Math.abs(rest));
  const title = (row) => element("th", {}, data.isNumbered && `row ${row.number}, `, "cluster ", text(row.id));
  const lines = [...new Set([...data.names, ...data.compared])].map((name) => {
    const [left, right] = [a, b].map((row) => row.cells[data.names.indexOf(name)] ?? "");
    return element("tr", {}, element("th", {}, text(name)), markedCell(left, right), markedCell(right, left),
      element("td", {}, gauge(pair.evidence[data.compared.indexOf(name)] ?? null, largest)));
  });
  const buttons = Object.entries(VERDICTS).map(([verdict, label]) => element("button", {
    ariaPressed: allAnswers()[pairKey(pair)] === verdict,
    onclick() {
      answer(pair, verdict);
      for (const button of buttons) button.ariaPressed = button === this;
      onAnswer?.();
    },
  }, label));
  return [
    element("table", { className: "pair" }, element("tbody", {},
      element("tr", {}, element("th"), title(a), title(b), element("th", { className: "evidence" }, "evidence")),
      lines,
      element("tr", {}, element("th", { colSpan: 3 }, "the whole rows, their rivals, and how common duplicates are"),
        element("td", {}, gauge(rest, largest))))),
    element("div", { className: "verdicts" }, buttons),
  ];
}

// The three tabs

function showSummary() {
  const summary = data.summary;
  byId("figures").replaceChildren(...[
    [summary.nRows, "rows"],
    [summary.nClusters, "clusters"],
    [summary.nDuplicated, "rows have a duplicate"],
    [summary.nDoubtful, `rows are under ${percent(summary.doubtful)} sure`],
  ].map(([n, label]) => element("div", { className: "card" }, element("strong", {}, count(n)), label)));

  const most = Math.max(...summary.sizes.map((size) => size.count), 1);
  byId("sizes").replaceChildren(...summary.sizes.map((size) => element("tr", {},
    element("th", {}, size.least < size.most && `${count(size.least)} to `, plural(size.most, "row")),
    element("td", { className: "number" }, count(size.count)),
    element("td", {}, bar("", size.count / most)))));

  const largest = Math.max(...data.columns.flatMap((c) => [c.matches, c.others].map(Math.abs)));
  const weight = (column) => (column.matches ?? 0) - (column.others ?? 0);
  byId("columns").replaceChildren(
    element("tr", {}, ["column", "in matches", "in near misses"].map((title) => element("th", {}, title))),
    ...[...data.columns].sort((a, b) => weight(b) - weight(a)).map((column) => element("tr", {},
      element("td", {}, text(column.name)),
      [column.matches, column.others].map((value) => element("td", {}, gauge(value, largest))))));
}

function showLinks(row, detail) {
  const views = row.links.map((index) => {
    const pair = data.pairs[index], [a, b] = pair.rows.map((k) => data.rows[k].id);
    const title = a === b ? "Its best match in this cluster" : "Its best candidate in another cluster";
    return element("div", { className: "detail" },
      element("h2", {}, title, element("small", {}, `${percent(probability(pair.score))} likely`)),
      pairView(pair));
  });
  detail.replaceChildren(...views);
  detail.scrollIntoView({ block: "nearest" });
}

function clusterView(cluster) {
  const rows = cluster.rows.map((index) => data.rows[index]), detail = element("div");
  const usual = data.names.map((_, k) => commonest(rows.map((row) => row.cells[k])));
  const titles = [...(data.isNumbered ? ["row"] : []), ...data.names, "sure"];
  const buttons = rows.map((row) => element("button", {
    ariaPressed: false,
    disabled: !row.links.length,
    onclick() {
      const opens = this.ariaPressed !== "true";
      for (const button of buttons) button.ariaPressed = opens && button === this;
      if (opens) showLinks(row, detail);
      else detail.replaceChildren();
    },
  }, "Why"));
  const lines = rows.map((row, k) => {
    const isLow = row.confidence < data.summary.doubtful;
    const cells = [
      ...(data.isNumbered ? [element("td", { className: "number" }, `${row.number}`)] : []),
      ...row.cells.map((cell, column) => markedCell(cell, usual[column])),
      element("td", { className: isLow ? "number low" : "number" }, percent(row.confidence)),
    ];
    cells.forEach((cell, column) => { cell.dataset.name = titles[column]; });
    return element("tr", {}, cells, element("td", {}, buttons[k]));
  });
  const size = plural(cluster.size, "row") + (rows.length < cluster.size ? `, of which the ${rows.length} least certain are shown` : "");
  return element("article", { className: "card" },
    element("h2", {}, "Cluster ", text(rows[0].id), element("small", {}, size)),
    element("div", { className: "scroll" }, element("table", { className: "rows" }, element("tbody", {},
      element("tr", {}, titles.map((title) => element("th", {}, text(title))), element("th")), lines))),
    detail);
}

function isFound(cluster, words) {
  const kind = byId("kind").value;
  if (kind !== "all" && (kind === "one") !== (cluster.size === 1)) return false;
  return cluster.rows.some((index) => {
    const row = data.rows[index];
    row.searched ??= folded([row.id, ...row.cells].join("\n"));
    return words.every((word) => row.searched.includes(word));
  });
}

function showClusters(wanted = page) {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const found = data.clusters.filter((cluster) => isFound(cluster, words));
  const nPages = Math.max(Math.ceil(found.length / PAGE_SIZE), 1), nShown = data.clusters.length;
  page = Math.min(Math.max(wanted, 0), nPages - 1);
  byId("list").replaceChildren(...found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(clusterView));
  byId("part").textContent = `${plural(found.length, "cluster")}, the least certain first.` + (nShown < data.summary.nClusters
    ? ` This page holds, and searches, only the ${count(nShown)} least certain of all ${count(data.summary.nClusters)}.` : "");
  byId("page").textContent = `Page ${page + 1} of ${nPages}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === nPages - 1;
}

function showQuestion(wanted = kept.question) {
  const pairs = data.questions.map((index) => data.pairs[index]), answers = allAnswers();
  const at = Math.max(Math.min(wanted, pairs.length - 1), 0);
  store({ question: at });
  byId("question").replaceChildren(...(pairs.length
    ? [element("h2", {}, "Are these the same?", element("small", {}, `the model says ${percent(probability(pairs[at].score))}`)),
      ...pairView(pairs[at], () => showQuestion(at + 1))]
    : ["No question is left."]));
  const nAnswered = pairs.filter((pair) => pairKey(pair) in answers).length;
  byId("progress").textContent = pairs.length ? `${at + 1} of ${pairs.length}, ${nAnswered} answered` : "";
  byId("back").disabled = at === 0;
  byId("forward").disabled = at >= pairs.length - 1;
}

function showTab(tab) {
  store({ tab });
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = button.dataset.tab === tab;
    byId(button.dataset.tab).hidden = button.dataset.tab !== tab;
  }
  ({ summary: showSummary, clusters: showClusters, questions: showQuestion })[tab]();
}

function onKey(event) {
  if (kept.tab !== "questions" || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const verdict = Object.keys(VERDICTS).find((word) => word[0] === event.key.toLowerCase());
  if (step) showQuestion(kept.question + step);
  // A key that is held down must not answer questions that nobody has read.
  if (verdict && !event.repeat && data.questions.length) {
    answer(data.pairs[data.questions[kept.question]], verdict);
    showQuestion(kept.question + 1);
  }
}

function turnPage(step) {
  showClusters(page + step);
  window.scrollTo(0, 0);
}

for (const button of document.querySelectorAll("nav button")) button.onclick = () => showTab(button.dataset.tab);
byId("save").onclick = saveAnswers;
byId("search").oninput = byId("kind").onchange = () => showClusters(0);
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("back").onclick = () => showQuestion(kept.question - 1);
byId("forward").onclick = () => showQuestion(kept.question + 1);
document.addEventListener("keydown", onKey);
// Another tab with this page has answered.
window.addEventListener("storage", () => {
  const { tab, question } = kept;
  restore();
  Object.assign(kept, { tab, question });
  showStatus();
});
restore();
showTab(kept.tab);
