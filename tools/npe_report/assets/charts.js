// Colours, and what all Plotly charts share.

// Okabe and Ito's palette and viridis, which colour-blind readers can tell apart.
const COLOURS = {
  blue: "#0072b2",
  orange: "#e69f00",
  green: "#009e73",
  red: "#d55e00",
  purple: "#cc79a7",
  sky: "#56b4e9",
  yellow: "#e8d94a",
  grey: "#b8c0ca",
};
const CAUSES = ["link", "dram", "endpoint", "ethernet", "issue", "latency", "compute"];
const CAUSE_COLOURS = {
  link: COLOURS.red,
  dram: COLOURS.purple,
  endpoint: COLOURS.sky,
  ethernet: COLOURS.green,
  issue: COLOURS.blue,
  latency: COLOURS.orange,
  compute: COLOURS.yellow,
};
const DARK_BOUNDS = ["link", "ethernet", "issue", "unknown"]; // Text on these is white.
const boundColour = (bound) =>
  CAUSE_COLOURS[bound] ?? (bound === "unknown" ? "#6b7686" : COLOURS.grey);
const UNSEEN_CHART_DELAY_MS = 10_000;
const LOAD_STEPS = 4; // Between the style sheet's --load-0 and --load-4.

function loadColour(loadPct) {
  const position = Math.min(loadPct / 100, 0.9999) * LOAD_STEPS;
  const [low, towardsHigh] = [Math.floor(position), Math.round(100 * (position % 1))];
  return `color-mix(in srgb, var(--load-${low + 1}) ${towardsHigh}%, var(--load-${low}))`;
}

// Plotly reads a few HTML tags in labels.
const plotText = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (title, more = {}) => ({
  title: { text: title, standoff: 8 },
  automargin: true,
  gridcolor: "rgba(128,140,155,0.25)",
  zeroline: false,
  ...more,
});

// Plotly takes a second to start, which the views of the run should not wait for.
function startedPlotly() {
  if (!window.Plotly) document.head.append(html("script", {}, byId("plotly").textContent));
  return Plotly;
}

// A chart is drawn as it nears the window, or else after a while. The style sheet colours its text.
function chart(height, traces, layout) {
  const node = html("div", { class: "chart", style: `height:${height}px` });
  const common = {
    height,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: false,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12 },
  };
  const nearness = new IntersectionObserver((all) => all.at(-1).isIntersecting && draw(), {
    rootMargin: "200px",
  });
  const timer = setTimeout(draw, UNSEEN_CHART_DELAY_MS);

  function draw() {
    nearness.disconnect();
    clearTimeout(timer);
    if (!node.isConnected) return;
    startedPlotly().newPlot(
      node,
      traces,
      { ...common, ...layout },
      { responsive: true, displayModeBar: false },
    );
  }

  nearness.observe(node);
  return node;
}
