// A table that is wider than the page says so, and keeps its row labels in view as it scrolls.
function markWideTable(table) {
  const frame = table.closest('[style*="overflow"], .text_html, .pst-scrollable-table-container');
  const firstRow = table.tBodies[0]?.rows[0];
  if (!frame || !firstRow) return;

  const hint = document.createElement("p");
  hint.className = "scroll-hint";
  hint.textContent = "Scroll the table sideways for more →";
  hint.hidden = true;
  frame.before(hint);

  const cells = [...table.querySelectorAll("th, td")];
  const labels = firstRow.querySelectorAll("th");
  const lastLabel = labels[labels.length - 1] ?? firstRow.cells[0];

  new ResizeObserver(() => {
    hint.hidden = frame.scrollWidth <= frame.clientWidth + 1;
    cells.forEach((cell) => cell.classList.remove("row-label"));
    if (hint.hidden) return;
    // Labels that would cover most of the frame scroll away with the rest.
    const edge = Math.min(lastLabel.offsetLeft + lastLabel.offsetWidth, 0.65 * frame.clientWidth);
    const pinned = cells.filter((cell) => cell.offsetLeft + cell.offsetWidth <= edge + 1);
    const offsets = pinned.map((cell) => cell.offsetLeft);
    pinned.forEach((cell, k) => {
      // One pixel further left covers the table's border, where other columns would show through.
      cell.style.left = `${offsets[k] - offsets[0] - 1}px`;
      cell.classList.add("row-label");
    });
  }).observe(frame);
}

window.addEventListener("load", () => {
  document.querySelectorAll(".bd-article table").forEach(markWideTable);
});
