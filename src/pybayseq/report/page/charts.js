// Draw the charts of chart.py with Plotly. plot/draw.py does the same with matplotlib.

const MARKERS = ["circle", "square", "diamond", "triangle-up", "triangle-down"];
const DASHES = ["solid", "6px,3px", "2px,2px", "9px,3px,2px,3px"];
const INK = "#1f2933";
const MOST_LEGEND_ENTRIES = 16;

const TRACES = {
  Cloud: (layer, table) => ({
    mode: "markers",
    marker: { color: layer.colour, size: 4, opacity: 0.6 },
    ...hover(Array.from(layer.rows, (row) => table?.title(table.position[row]) ?? ""), "%{x:.4g}, %{y:.4g}"),
  }),
  Points: (layer) => ({
    mode: "markers",
    cliponaxis: false,
    marker: {
      color: layer.colour,
      symbol: MARKERS[layer.marker % MARKERS.length],
      size: layer.x.length > 30 ? 7 : 10,
      opacity: 0.9,
      line: { color: "white", width: 0.7 },
    },
    ...hover(layer.labels, "%{y:,.4~r}"),
  }),
  Badges: (layer) => ({
    mode: "markers+text",
    cliponaxis: false,
    marker: { color: layer.colour, size: 15 },
    text: Array.from(layer.x, () => layer.letter),
    textfont: { color: "white", size: 11 },
  }),
  Line: (layer) => ({
    mode: "lines",
    opacity: layer.weight === "faint" ? 0.2 : 1,
    line: {
      color: layer.colour,
      width: { faint: 1, thin: 1.8, bold: 3 }[layer.weight],
      dash: DASHES[layer.dash % DASHES.length],
    },
  }),
  Band: (layer) => ({
    x: [...layer.x, ...layer.x.toReversed()],
    y: [...layer.y, ...layer.top.toReversed()],
    mode: "none",
    fill: "toself",
    fillcolor: `${layer.colour}30`,
  }),
  Bars: (layer) => ({
    type: "bar",
    orientation: layer.horizontal ? "h" : "v",
    width: layer.width,
    marker: { color: layer.colour, line: { width: 0 } },
    ...hover(layer.labels, layer.horizontal ? "%{x:,.4~r}" : "%{y:,.4~r}"),
  }),
  Cells: (layer, _, narrow) => ({
    type: "heatmap",
    z: layer.row_labels.map((_, i) => matrixRow(layer.values, i)),
    zmin: layer.limits[0],
    zmax: layer.limits[1],
    colorscale: layer.colours.map((colour, i) => [i / (layer.colours.length - 1), colour]),
    colorbar: {
      title: { text: escapeHtml(layer.name), side: narrow ? "top" : "right", font: { size: 12 } },
      orientation: narrow ? "h" : "v",
      tickfont: { size: 11 },
      nticks: 5,
      thickness: 10,
      len: narrow ? 0.9 : 0.7,
      outlinewidth: 0,
      xpad: 4,
      ypad: 2,
    },
    showlegend: false,
    ...cellHover(layer),
  }),
};

// Labels go in as data, never as part of a template, so that %{...} in one stays text.
function hover(labels, values) {
  return {
    hoverinfo: "all",
    hovertext: labels.map(escapeHtml),
    hovertemplate: `<b>%{hovertext}</b><br>${values}<extra></extra>`,
  };
}

function cellHover(layer) {
  const columns = layer.column_labels.map(escapeHtml);
  const texts = layer.row_labels.map(escapeHtml).map((row) => columns.map((x) => `${row}<br>${x}`));
  return { ...hover([], "%{z:,.5~r}"), hovertext: texts };
}

/** Whole powers of ten, as many as fit; or 1, 2 and 5 where the values span few. */
function logTicks(values, most) {
  const logs = values.filter((x) => x > 0).map(Math.log10);
  const decades = Math.max(...logs) - Math.min(...logs);
  const dtick = 3 * decades < most ? "D2" : Math.ceil(decades / most);
  return { tickformat: ",~r", ...((decades > 0.7 || !decades) && { dtick }) };
}

function axisLayout(chart, name, room) {
  const axis = chart[name];
  const title = escapeHtml(axis.title);
  const text = 6.6 * axis.title.length > room ? title.replace(" / ", " /<br>") : title;
  const layout = {
    title: { text, standoff: 8, font: { size: 12.5 } },
    type: axis.log ? "log" : "linear",
    automargin: true,
    zeroline: false,
    showline: true,
    linecolor: "#c5ccd3",
    gridcolor: "#eef1f4",
    ticks: "outside",
    ticklen: 3,
    tickcolor: "#c5ccd3",
    tickfont: { size: 11 },
  };
  if (axis.limits) layout.range = [...axis.limits];
  if (axis.log) {
    const values = chart.layers.flatMap((layer) => (layer[name]?.length ? [...layer[name]] : []));
    Object.assign(layout, logTicks(values, room / (name === "x" ? 60 : 28)));
  }
  if (!axis.ticks) return layout;
  // Of more labels than there is room for, every second or third is shown.
  const step = Math.ceil((axis.ticks.length * 11) / room);
  const ticks = axis.ticks.filter((_, i) => i % step === 0);
  const gap = room / ticks.length;
  const turn = name === "x" && ticks.some(([, label]) => 6.6 * label.length + 4 > gap);
  return {
    ...layout,
    showgrid: false,
    fixedrange: true,
    tickvals: ticks.map(([at]) => at),
    ticktext: ticks.map(([, label]) => escapeHtml(label)),
    tickangle: turn ? (gap < 20 ? -90 : -45) : 0,
  };
}

function ruleShape({ x, y }) {
  const ends =
    x === null
      ? { xref: "paper", x0: 0, x1: 1, y0: y, y1: y }
      : { yref: "paper", y0: 0, y1: 1, x0: x, x1: x };
  return { type: "line", line: { color: "#7b8794", width: 1, dash: "dot" }, ...ends };
}

async function drawChart(node, chart, table) {
  const layers = chart.layers.filter((layer) => layer.kind !== "Rule");
  const narrow = node.clientWidth < 400;
  const beside = layers[0]?.kind === "Cells" ? (narrow ? 120 : 180) : 80; // labels, colour bar
  const traces = layers.map((layer) => ({
    type: "scatter",
    x: layer.x,
    y: layer.y,
    name: escapeHtml(layer.name),
    showlegend: Boolean(layer.name),
    hoverinfo: "skip",
    ...TRACES[layer.kind](layer, table, narrow),
  }));
  const layout = {
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: INK },
    margin: { l: 10, r: 14, t: 10, b: 10 },
    xaxis: axisLayout(chart, "x", node.clientWidth - beside),
    yaxis: axisLayout(chart, "y", chart.height - 100),
    shapes: chart.layers.filter((layer) => layer.kind === "Rule").map(ruleShape),
    showlegend: traces.filter((trace) => trace.showlegend).length <= MOST_LEGEND_ENTRIES,
    legend: {
      orientation: "h",
      x: 0,
      y: 1.02,
      yanchor: "bottom",
      itemsizing: "constant",
      font: { size: 11 },
    },
    barmode: "overlay",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#c5ccd3", font: { color: INK } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // let fingers scroll
  };
  await Plotly.newPlot(node, traces, layout, { displayModeBar: false, showTips: false });
  node.on("plotly_click", ({ points: [point] }) => {
    const { kind, rows } = layers[point.curveNumber];
    if (rows) table?.reveal(rows[kind === "Cells" ? point.y : point.pointIndex]);
  });
}
