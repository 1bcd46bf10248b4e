// Start the page: the table first, so that it answers at once, and then the charts one by one.

const [data, jQuery] = await Promise.all([unpack(), $("#table") && loadDataTables()]);
const nextTask = () => new Promise((resolve) => setTimeout(resolve));
let drawing = nextTask().then(loadPlotly).then(nextTask);

/** Queue the charts that are on show and not yet drawn. `data-drawn` marks an empty queue. */
function drawShown() {
  delete document.body.dataset.drawn;
  const queue = (drawing = drawing.then(async () => {
    for (const node of $$("[data-chart]:empty")) {
      if (node.offsetParent) await drawChart(node, data.charts[node.dataset.chart], table);
      if (node.offsetParent) await nextTask();
    }
    if (queue === drawing) document.body.dataset.drawn = "";
  }));
}

const plotly = drawing;
async function drawFeature(i) {
  const chart = showFeature(table, data.feature, i);
  await plotly;
  if (chart) await drawChart($("#feature-counts"), chart, table);
}

const table = data.table && new FeatureTable(data.table, data.feature && drawFeature);
table?.start(jQuery);
table?.pick(0);
drawShown();

function choose(name, value) {
  $$(`[data-of="${name}"]`).forEach((node, i) => (node.hidden = i !== Number(value)));
  drawShown();
}

const ACTIONS = {
  "tr[data-choose]": (row) => {
    for (const other of row.parentNode.children) other.ariaCurrent = other === row;
    choose(row.dataset.choose, row.dataset.value);
    $("#pattern-views > :not([hidden]) .heading").scrollIntoView({ block: "nearest" });
  },
  "#table [data-row]": (row) => {
    table.pick(Number(row.dataset.row));
    $("#feature-name")?.scrollIntoView({ block: "nearest" });
  },
  "[data-list]": ({ dataset }) => {
    $("#list-filter").value = dataset.list;
    if ($("#fdr-filter")) $("#fdr-filter").value = dataset.level;
    $("#search").value = "";
    table.refresh();
    if (table.rows.length) table.pick(table.rows[0]);
    $("#features").scrollIntoView();
  },
  "[data-save]": async (button) => {
    await drawing;
    const figure = button.closest("figure");
    const filename = $("h3", figure).textContent.replace(/\W+/g, "_");
    Plotly.downloadImage($(".chart", figure), { format: button.dataset.save, filename, scale: 3 });
  },
  "[data-copy]": (button) => {
    const text = $(".copy", button.closest(".card"));
    getSelection().selectAllChildren(text);
    navigator.clipboard?.writeText(text.innerText).catch(() => {}); // it stays selected
  },
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, act] of Object.entries(ACTIONS)) {
    if (target.closest(selector)) act(target.closest(selector));
  }
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches("tr")) target.click();
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.choose) choose(target.dataset.choose, target.value);
});
// Labels are laid out for a width, so another width needs the charts drawn again.
let width = innerWidth;
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => {
    if (width === innerWidth) return;
    width = innerWidth;
    drawing = drawing.then(() => $$("[data-chart]").forEach((node) => Plotly.purge(node)));
    table?.pick(table.picked);
    drawShown();
  }, 200);
});
document.body.dataset.ready = Math.round(performance.now());
