"use strict";
{
  const text = document.getElementById("filter");
  const outcome = document.getElementById("outcome");
  const folded = document.getElementById("folded");
  let limit = Number(folded.dataset.rows);

  const matches = ({ dataset }) =>
    dataset.names.toLowerCase().includes(text?.value.trim().toLowerCase() ?? "") &&
    (!outcome?.value || dataset.verdict.split(" ").includes(outcome.value));

  function applyFilter() {
    for (const card of document.querySelectorAll(".card")) card.hidden = !matches(card);
    const rows = [...document.querySelectorAll("tr[data-names]")];
    let found = 0;
    for (const row of rows) {
      row.hidden = !matches(row) || (++found > limit && !row.classList.contains("latest"));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    folded.hidden = shown === rows.length;
    folded.firstChild.textContent = `Showing ${shown} of ${found.toLocaleString("en")} datasets.`;
    folded.lastChild.hidden = shown === found;
  }

  folded.lastChild.addEventListener("click", () => {
    limit = Infinity;
    applyFilter();
  });
  for (const control of [text, outcome]) control?.addEventListener("input", applyFilter);
  applyFilter();
}
