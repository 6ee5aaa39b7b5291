// Colours, and what all Plotly charts share.

// Okabe and Ito's palette and viridis, which colour-blind readers can tell apart.
const COLOURS = { blue: "#0072b2", orange: "#e69f00", green: "#009e73", red: "#d55e00",
  purple: "#cc79a7", sky: "#56b4e9", grey: "#b8c0ca" };
const CAUSES = ["link", "dram", "endpoint", "ethernet", "issue", "latency", "compute"];
const CAUSE_COLOURS = { link: COLOURS.red, dram: COLOURS.purple, endpoint: COLOURS.sky,
  ethernet: COLOURS.green, issue: COLOURS.blue, latency: COLOURS.orange, compute: COLOURS.grey };
const LOAD_STOPS = [[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]];

function loadColour(percent) {
  const position = Math.min(percent / 100, 0.9999) * (LOAD_STOPS.length - 1);
  const [low, high] = LOAD_STOPS.slice(Math.floor(position));
  return `rgb(${low.map((part, i) => Math.round(part + (high[i] - part) * (position % 1)))})`;
}

// Plotly reads a few HTML tags in labels.
const plotText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (title, more = {}) =>
  ({ title: { text: title, standoff: 8 }, automargin: true, gridcolor: "#e9edf1", zeroline: false, ...more });

// A chart needs its width, so it is drawn once it is in the page.
function chart(height, traces, layout) {
  const node = html("div", { class: "chart", style: `height:${height}px` });
  const common = { height, margin: { l: 10, r: 10, t: 10, b: 10 }, showlegend: false,
    font: { family: "system-ui, sans-serif", size: 12 } };
  requestAnimationFrame(() => node.isConnected &&
    Plotly.newPlot(node, traces, { ...common, ...layout }, { responsive: true, displayModeBar: false }));
  return node;
}

function replaceCharts(parent, ...children) {
  parent.querySelectorAll(".js-plotly-plot").forEach((node) => Plotly.purge(node));
  parent.replaceChildren(...children);
}
