// Sorting, saving, and the images of a confusion cell. Without this the page still reads.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const textOf = (cell) => cell?.dataset.value ?? cell?.textContent.replace(/\s+/g, " ").trim() ?? "";

function addSaveButton(holder, label, suffix, address) {
  const download = `${holder.dataset.name.replaceAll("/", " ")}.${suffix}`;
  const onclick = () => make("a", { href: address(), download }).click();
  const button = make("button", { className: "save", ariaLabel: `${label}: ${holder.dataset.name}`, onclick }, label);
  holder.append(button);
}

const formula = new RegExp(document.body.dataset.formula);
function asCsv(table) {
  const rows = [...table.rows];
  const lines = rows.map(() => []);
  for (const [column, head] of [...rows[0].cells].entries()) {
    if ("plain" in head.dataset) continue;
    const hasRange = rows.some((row) => row.cells[column]?.dataset.range);
    rows.forEach((row, at) => {
      const cell = row.cells[column];
      const ends = at ? (cell?.dataset.range ?? ",").split(",") : [`${textOf(head)} low`, `${textOf(head)} high`];
      lines[at].push(textOf(cell), ...(hasRange ? ends : []));
    });
  }
  const quoted = (text) => `"${formula.test(text) && !isNumber(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  return lines.map((line) => `${line.map(quoted).join(",")}\r\n`).join("");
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
  const label = textOf(cell.parentNode.cells[0]);
  const answer = textOf(cell.closest("table").rows[0].cells[cell.cellIndex]);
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

for (const holder of all(".table")) {
  const csv = () => new Blob(["\ufeff", asCsv(holder.querySelector("table"))], { type: "text/csv" });
  addSaveButton(holder, "Save CSV", "csv", () => URL.createObjectURL(csv()));
}
for (const plot of all(".plot")) addSaveButton(plot, "Save SVG", "svg", () => plot.querySelector("img").src);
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
