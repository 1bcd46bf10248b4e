// Read what pack.py wrote.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** For the libraries, which read their strings as HTML. */
function escapeHtml(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function inflate(name) {
  const text = atob($(`#packed-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

/** A typed array; or for a matrix, a flat one that knows its `width`. */
function readArray(buffer, { array, start, shape }) {
  const Type = { float32: Float32Array, float64: Float64Array, int32: Int32Array }[array];
  const values = new Type(shape.reduce((a, b) => a * b, 1));
  const bytes = new Uint8Array(values.buffer);
  const size = Type.BYTES_PER_ELEMENT;
  for (let byte = 0; byte < size; byte++) {
    for (let i = byte; i < bytes.length; i += size) bytes[i] = buffer[start++];
  }
  return Object.assign(values, { width: shape[1] });
}

const matrixRow = (matrix, i) => matrix.subarray(i * matrix.width, (i + 1) * matrix.width);

async function unpack() {
  const [structure, arrays] = await Promise.all([
    inflate("structure").json(),
    inflate("arrays").arrayBuffer(),
  ]);
  const buffer = new Uint8Array(arrays);
  function revive(value) {
    if (value === null || typeof value !== "object" || typeof value[0] === "string") return value;
    if (value.array) return readArray(buffer, value);
    for (const key of Object.keys(value)) value[key] = revive(value[key]);
    return value;
  }
  return revive(structure);
}

async function loadPlotly() {
  document.head.append(element("script", await inflate("plotly").text()));
}

async function loadDataTables() {
  const source = await inflate("datatables").text();
  return (await import(`data:text/javascript,${encodeURIComponent(source)}`)).jQuery;
}
