// The card of the picked feature: its counts by group, and its patterns.

/** The chart that views/feature.py made for one feature, with another's counts. */
function withCounts(chart, counts, exposure) {
  const normalized = counts.map((count, j) => count / exposure[j]);
  let start = 0;
  const groups = chart.layers.slice(0, -1).map((layer) => {
    const labels = layer.labels.map((name, j) => `${name} (raw ${formatNumber(counts[start + j])})`);
    return { ...layer, labels, y: normalized.subarray(start, (start += labels.length)) };
  });
  const means = groups.map(({ y }) => y.reduce((a, b) => a + b) / y.length);
  const line = { ...chart.layers.at(-1), y: means.flatMap((mean) => [mean, mean, mean]) };
  const top = normalized.reduce((a, b) => Math.max(a, b), 1);
  return { ...chart, y: { ...chart.y, limits: [0, 1.08 * top] }, layers: [...groups, line] };
}

function patternItems({ names, patterns, probabilities }, slot) {
  const codes = Array.from(matrixRow(patterns, slot)).filter(Boolean);
  const items = codes.map((code, k) => [names[code], matrixRow(probabilities, slot)[k]]);
  const rest = items.reduce((left, [, probability]) => left - probability, 1);
  if (items.length && rest >= 0.01) items.push(["all other patterns", rest]);
  return items.map(([name, probability]) => {
    const item = element("li");
    const bar = element("span", "", "bar");
    bar.append(element("i", "", "called"));
    bar.firstChild.style.width = `${100 * probability}%`;
    const share = probability > 0.995 ? ">99%" : `${Math.round(100 * probability)}%`;
    item.append(element("span", name), element("b", share), bar);
    return item;
  });
}

function showFeature(table, chart, i) {
  const { details, columns } = table;
  const slot = details.rows.findIndex((row) => table.position[row] === i);
  const status = columns.findIndex((column) => column.name === "status");
  const notes = columns.slice(1, status + 1).filter((x) => !x.numeric).map((x) => cellOf(x, i));
  $("#feature-name").textContent = cellOf(columns[0], i);
  $("#feature-notes").textContent = notes.filter((x) => x && x !== "ok").join(" · ");
  $("#feature-values").replaceChildren(
    ...columns.flatMap((x) => [element("dt", x.name), element("dd", formatCell(x, i))]),
  );
  const items = details.names && slot >= 0 ? patternItems(details, slot) : [];
  $("#feature-patterns ol").replaceChildren(...items);
  $("#feature-patterns").hidden = !items.length;
  $("#feature-counts").hidden = $("#feature .save").hidden = slot < 0;
  if (slot < 0) {
    $("#feature details").open = true;
    $("#feature figcaption").textContent =
      `To stay small, this page holds the counts of the ${formatNumber(details.rows.length)} ` +
      "strongest features. pybayseq.plot.feature draws any other.";
    return;
  }
  const { counts, exposure } = details;
  const factors = exposure.length === exposure.width ? exposure : matrixRow(exposure, slot);
  $("#feature figcaption").textContent = chart.caption;
  return withCounts(chart, matrixRow(counts, slot), factors);
}
