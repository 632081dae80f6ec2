// Sorting, saving, copying, and the images of a confusion cell. Without this the page still reads.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const textOf = (cell) => cell?.dataset.value ?? cell?.textContent.replace(/\s+/g, " ").trim() ?? "";

function addSaveButtons(holder) {
  const words = holder.dataset.files.trim().split(" ");
  if (holder.dataset.image) words.unshift("SVG", holder.dataset.image, holder.querySelector("img").src);
  const buttons = [];
  while (words.length) {
    const [kind, download, href] = words.splice(0, 3);
    const onclick = () => make("a", { href, download }).click();
    buttons.push(make("button", { ariaLabel: `Save ${kind}: ${holder.dataset.name}`, onclick }, `Save ${kind}`));
  }
  (holder.querySelector("figcaption") ?? holder).append(make("div", { className: "save" }, ...buttons));
}

function addCopyButton(text) {
  const onclick = () => {
    getSelection().selectAllChildren(text); // which shows what was copied, and serves where there is no clipboard
    navigator.clipboard?.writeText(text.textContent).catch(() => {});
  };
  const button = make("button", { ariaLabel: `Copy: ${text.ariaLabel}`, onclick }, "Copy");
  text.after(make("div", { className: "save" }, button));
}

// A matrix is one stop for the Tab key, and the arrows move within it.
function addArrows(matrix) {
  const buttons = all("button", matrix);
  for (const button of buttons) {
    const [label, answer] = namesOf(button);
    button.ariaLabel = `${button.textContent} of “${label}” answered “${answer}”`;
    button.tabIndex = button === buttons[0] ? 0 : -1;
  }
  const place = (button) => [button.parentNode.cellIndex, button.closest("tr").rowIndex];
  const byColumn = [...buttons].sort((a, b) => place(a)[0] - place(b)[0] || place(a)[1] - place(b)[1]);
  const moves = { ArrowLeft: [buttons, -1], ArrowRight: [buttons, 1], ArrowUp: [byColumn, -1], ArrowDown: [byColumn, 1] };
  matrix.addEventListener("keydown", (event) => {
    const [order, step] = moves[event.key] ?? [];
    const next = order?.[order.indexOf(event.target) + step];
    if (!next) return;
    event.preventDefault();
    for (const button of buttons) button.tabIndex = button === next ? 0 : -1;
    next.focus();
  });
}

function namesOf(button) {
  const cell = button.parentNode;
  return [textOf(cell.parentNode.cells[0]), textOf(cell.closest("table").rows[0].cells[cell.cellIndex])];
}

const isNumber = (text) => /^-?\d+(\.\d+)?(e[-+]?\d+)?$/.test(text);
const naturally = new Intl.Collator("en", { numeric: true }).compare;
function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const first = head.classList.contains("text") ? "ascending" : "descending";
  const order = head.ariaSort ? { ascending: "descending", descending: "ascending" }[head.ariaSort] : first;
  for (const other of head.parentNode.cells) other.ariaSort = other === head ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...body.rows].map((row) => [textOf(row.cells[head.cellIndex]), row]);
  rows.sort(([a], [b]) => !a - !b || sign * (isNumber(a) && isNumber(b) ? a - b : naturally(a, b))); // gaps go last
  body.append(...rows.map(([, row]) => row));
}

let album;
function openCell(button) {
  album ??= JSON.parse(document.getElementById("album").textContent);
  const images = JSON.parse(button.closest("details").querySelector(".cells").textContent)[button.dataset.cell] ?? [];
  const cell = button.parentNode;
  const [label, answer] = namesOf(button);
  const dialog = document.querySelector("dialog");
  dialog.querySelector("h3").textContent = `“${label}” ${cell.matches(".right") ? "recognised" : `taken for “${answer}”`}`;
  const rest = images.length < button.textContent ? " The run's predictions.csv lists them all." : "";
  dialog.querySelector(".note").textContent = `${images.length} of ${button.textContent}, most confident first.${rest}`;
  const figures = images.map(([number, confidence]) => {
    const [file, src] = album[number];
    const path = make("small", { title: file }, make("bdi", {}, file));
    const caption = make("figcaption", {}, `${Math.round(100 * confidence)}%`, path);
    return make("figure", { className: "picture" }, make("img", { src, alt: file }), caption);
  });
  dialog.querySelector(".pictures").replaceChildren(...figures);
  dialog.showModal();
}

all("[data-files]").forEach(addSaveButtons);
all(".copy").forEach(addCopyButton);
all(".matrix").forEach(addArrows);
for (const head of all(".sortable thead th:not([data-plain])")) {
  head.append(make("button", { onclick: () => sortBy(head) }, ...head.childNodes));
}
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-cell]")) openCell(target);
  if (target.matches('a[href^="#model-"]')) document.querySelector(target.hash).open = true;
});
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
