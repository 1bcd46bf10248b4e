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

/** A row for each likely pattern, lettered as in the matrix of patterns. */
function patternRows({ badges, sets, patterns, probabilities }, slot) {
  function row(numbers, probability, label) {
    const cells = Array.from(badges.length > 2 ? numbers : [], (_, j) => {
      const cell = element("td");
      const [letter, colour] = badges[numbers[j]];
      cell.append(element("span", letter, numbers[j] ? "badge" : "badge base"));
      cell.style.setProperty("--colour", colour);
      return cell;
    });
    if (!numbers.length && badges.length > 2) {
      cells.push(Object.assign(element("td", "all other patterns"), { colSpan: badges.length }));
    }
    const amount = element("td", "", "amount");
    const bar = element("span", "", "bar");
    bar.appendChild(element("i", "", "called")).style.width = `${100 * probability}%`;
    const share = probability > 0.995 ? ">99%" : `${Math.round(100 * probability)}%`;
    amount.append(element("b", share), ` ${label}`, bar);
    const line = element("tr");
    line.append(...cells, amount);
    return line;
  }
  const shares = Array.from(matrixRow(probabilities, slot)).filter(Boolean);
  const rows = shares.map((probability, k) => {
    const numbers = matrixRow(sets, matrixRow(patterns, slot)[k]);
    const label = badges.length > 2 ? "" : numbers.some(Boolean) ? "differ" : "alike";
    return row(numbers, probability, label);
  });
  const rest = shares.reduce((left, probability) => left - probability, 1);
  return rows.length && rest >= 0.01 ? [...rows, row([], rest, "")] : rows;
}

function showFeature(table, chart, i) {
  const { details, columns } = table;
  const slot = details.rows.findIndex((row) => table.position[row] === i);
  const status = columns.findIndex((column) => column.name === "status");
  const notes = columns.slice(1, status + 1).filter((x) => !x.numeric && x.name !== table.name);
  $("#feature-name").textContent = table.title(i);
  $("#feature-notes").textContent = notes
    .map((x) => cellOf(x, i))
    .filter((text) => text && text !== "ok")
    .join(" · ");
  $("#feature-values").replaceChildren(
    ...columns.flatMap((x) => [element("dt", x.name), element("dd", formatCell(x, i))]),
  );
  const items = details.sets && slot >= 0 ? patternRows(details, slot) : [];
  $("#feature-patterns tbody").replaceChildren(...items);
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
