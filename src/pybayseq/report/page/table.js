// The table of features. DataTables draws one page; the rows stay in columns here, so that a
// million of them can be searched and sorted.

const SPARE = /^(prob_de|pvalue|order|log2fc_.*)$/; // left out on a phone

const cellOf = (column, i) => (column.codes ? column.levels[column.codes[i]] : column.values[i]);

function formatNumber(x) {
  if (Number.isNaN(x)) return "";
  if (Math.abs(x) >= 999.5 || Number.isInteger(x)) return Math.round(x).toLocaleString("en");
  if (x > 0.9995 && x < 1) return ">0.999";
  return Math.abs(x) < 0.001 ? x.toExponential(1) : x.toPrecision(3);
}

const formatCell = (column, i) => (column.numeric ? formatNumber : String)(cellOf(column, i));

/** Quoted where TSV needs it; and marked as text where a spreadsheet would see a formula. */
function textField(text) {
  if (/^\s*[=+\-@]/.test(text)) text = `'${text}`;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadField(column, i) {
  const value = cellOf(column, i);
  if (!column.numeric) return textField(value);
  if (Number.isNaN(value)) return "";
  return column.values instanceof Float32Array ? Number(value.toPrecision(4)) : value;
}

class FeatureTable {
  constructor(data, onPick) {
    Object.assign(this, data, { onPick, picked: -1 });
    this.size = this.columns[0].values.length;
    // These two hold the chosen pattern's values, and are shown only while one is chosen.
    this.patternColumns = ["pattern_prob", "pattern_fdr"].map((name) => ({
      name,
      numeric: true,
      values: new Float32Array(this.size),
    }));
    this.drawn = [...this.columns.filter((column) => column.shown), ...this.patternColumns];
  }

  /** A feature's id, and its name if it has one. */
  title(i) {
    const names = this.columns.filter((column, k) => k === 0 || column.name === this.name);
    return i < 0 ? "" : names.map((column) => cellOf(column, i)).filter(Boolean).join(" · ");
  }

  get list() {
    return this.lists?.[$("#list-filter")?.value];
  }

  /** The chosen list's rows in its order, or else all rows. */
  candidates() {
    const list = this.list;
    if (!list) return new Int32Array(this.size).map((_, i) => i);
    const rows = list.rows.map((row) => this.position[row]);
    for (const [k, values] of (list.prob ? [list.prob, list.fdr] : []).entries()) {
      const spread = (this.patternColumns[k].values = new values.constructor(this.size));
      rows.forEach((i, rank) => (spread[i] = values[rank]));
    }
    return rows.filter((i) => i >= 0);
  }

  /** Text that holds the phrase; or, for a pasted list, text that is one of its words. */
  search(rows, query) {
    const phrase = query.trim().toLowerCase();
    if (!phrase) return rows;
    const words = new Set(phrase.split(/[\s,;]+/).filter(Boolean));
    const matches = (text) => text.includes(phrase) || words.has(text);
    const tests = this.columns
      .filter((column) => !column.numeric)
      .map((column) => {
        column.lower ??= (column.levels ?? column.values).map((text) => text.toLowerCase());
        const found = column.lower.map(matches);
        return column.codes ? (i) => found[column.codes[i]] : (i) => found[i];
      });
    return rows.filter((i) => tests.some((test) => test(i)));
  }

  /** Missing values go last, and ties keep their rank. */
  sort(rows, { column, dir }) {
    const by = this.drawn[column];
    const sign = dir === "asc" ? 1 : -1;
    const missing = (i) => Number.isNaN(cellOf(by, i)) || cellOf(by, i) === "";
    const sorted = Array.from(rows.filter((i) => !missing(i))).sort((i, j) => {
      const a = cellOf(by, i);
      const b = cellOf(by, j);
      return a < b ? -sign : a > b ? sign : 0;
    });
    return Int32Array.from(sorted.concat(Array.from(rows.filter(missing))));
  }

  select(order) {
    const level = $("#fdr-filter")?.value;
    let rows = this.search(this.candidates(), $("#search").value);
    if (level) {
      const fdr = this.list ? this.patternColumns[1] : this.columns.find((x) => x.name === "fdr");
      rows = rows.filter((i) => fdr.values[i] <= Number(level));
    }
    return order ? this.sort(rows, order) : rows;
  }

  page({ draw, start, length, order: [order] }) {
    const state = JSON.stringify([order, $$("#explorer .controls label > *").map((x) => x.value)]);
    if (state !== this.state) Object.assign(this, { state, rows: this.select(order) });
    const data = Array.from(this.rows.subarray(start, start + length), (i) => ({ i }));
    return { draw, data, recordsTotal: this.size, recordsFiltered: this.rows.length };
  }

  start(jQuery) {
    this.view = jQuery("#table").DataTable({
      serverSide: true,
      ajax: (request, respond) => respond(this.page(request)),
      columns: this.drawn.map((column) => ({
        title: escapeHtml(column.name),
        data: ({ i }) => formatCell(column, i),
        render: (text) => text.split(/(?<=[>=|])/).map(escapeHtml).join("<wbr>"),
        type: column.numeric ? "num" : "string",
        className: `${column.numeric ? "number" : "text"} ${SPARE.test(column.name) ? "spare" : ""}`,
        visible: !this.patternColumns.includes(column),
      })),
      order: [],
      pageLength: 15,
      autoWidth: false,
      layout: { topStart: null, topEnd: null, bottomEnd: { paging: { buttons: 5 } } },
      language: {
        info: "_START_ to _END_ of _TOTAL_ features",
        infoEmpty: "0 features",
        infoFiltered: "(from _MAX_)",
        zeroRecords: "No feature passes these filters.",
      },
      rowCallback: (row, { i }) => {
        if (!this.onPick) return;
        Object.assign(row, { tabIndex: 0, ariaCurrent: i === this.picked }).dataset.row = i;
      },
    });
    $("#explorer .controls").addEventListener("input", () => this.refresh());
    $("#download").addEventListener("click", () => this.download());
    this.refresh();
  }

  refresh() {
    const first = this.drawn.length - this.patternColumns.length;
    const pattern = Boolean(this.list?.prob);
    if (!pattern && this.view.order()[0]?.[0] >= first) this.view.order([]);
    this.view.columns([first, first + 1]).visible(pattern, false).draw();
    const notes = [
      pattern &&
        `Ranked by the probability of ${this.list.name}. The FDR filter applies to pattern_fdr, ` +
          "where a feature with any other pattern counts as a false call.",
      this.size < this.total &&
        `This page holds the strongest ${formatNumber(this.size)} of ${formatNumber(this.total)} ` +
          "features. The tables beside it hold all.",
    ].filter(Boolean);
    Object.assign($("#table-note"), { textContent: notes.join(" "), hidden: !notes.length });
  }

  pick(i) {
    this.picked = i;
    for (const row of $$("#table [data-row]")) row.ariaCurrent = Number(row.dataset.row) === i;
    this.onPick?.(i);
  }

  /** Pick a row, given by its number in the results, and bring its details into view. */
  reveal(row) {
    if (this.position[row] < 0) return;
    this.pick(this.position[row]);
    $("#feature")?.scrollIntoView({ block: "center" });
  }

  download() {
    const columns = this.list?.prob ? [...this.columns, ...this.patternColumns] : this.columns;
    const line = (field) => `${columns.map(field).join("\t")}\n`;
    const lines = Array.from(this.rows, (i) => line((column) => downloadField(column, i)));
    const parts = [line((column) => textField(column.name)), lines.join("")];
    const href = URL.createObjectURL(new Blob(parts, { type: "text/tab-separated-values" }));
    Object.assign(element("a"), { href, download: "features.tsv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
