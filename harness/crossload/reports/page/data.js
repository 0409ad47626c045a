"use strict";
// Unpacks the results. Equal values are stored once, and a list or an object refers to earlier ones.
const [values, reportPosition, packedCells] = JSON.parse(document.getElementById("data").textContent);
values.forEach((value, position) => {
  if (value === null || typeof value !== "object") return;
  for (const key of Object.keys(value)) value[key] = values[value[key]];
  if ("\n" in value) values[position] = value["\n"].join("\n");
});
const report = values[reportPosition];
const allCells = packedCells.map((positions) => {
  const [name, writer, reader, loader, rest] = positions.map((position) => values[position]);
  return { id: `${name}/${writer}/${reader}/${loader}`, case: name, writer, reader, loader, ...rest };
});
const cells = new Map(allCells.map((cell) => [cell.id, cell]));
const mainCells = allCells.filter((cell) => !cell.is_fallback);
const loaders = new Map(report.loaders);
const questions = new Map(report.questions.map((question) => [question.suite, question]));

const isUnexpected = (cell) => Boolean(cell.finding) || cell.verdict === "error";
const passes = (cell) => questions.get(cell.suite).passing.includes(cell.verdict);
const severity = (verdict) => report.worstFirst.indexOf(verdict);
const siblingOf = (cell, loader) => `${cell.case}/${cell.writer}/${cell.reader}/${loader}`;

// The address holds the whole state, so every view can be linked to and Back works.
let state = new URLSearchParams();

function address(changes) {
  const next = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}
