// What each processor does over time, measured beside predicted, with the critical path.

const ACTIVITIES = [["issue", COLOURS.blue], ["wait", COLOURS.orange], ["compute", COLOURS.grey]];
const PROCESSORS_AT_FIRST = 16;
const MOST_PROCESSORS = 400;

function pipelineChart({ result, detail: { pipeline } }, indices) {
  const rows = indices.flatMap((index) => ["measured", "predicted"]
    .filter((side) => side === "predicted" || pipeline.measured[index])
    .map((side) => ({ index, side, cells: pipeline[side][index] })));
  const hasPairs = rows.length > indices.length;
  const columns = largest(rows, (row) => row.cells.length);
  const middle = (column) => (column + 0.5) * pipeline.column_cycles;
  const rowOf = new Map(rows.map((row, position) => [row.index, position]));
  const stripes = {
    type: "heatmap", x0: middle(0), dx: pipeline.column_cycles, zmin: -0.5, zmax: 2.5, ygap: 2, showscale: false, hoverinfo: "x",
    z: rows.map(({ cells }) => Array.from({ length: columns }, (_, i) => (cells[i] >= "0" ? Number(cells[i]) : null))),
    colorscale: ACTIVITIES.flatMap(([, colour], i) => [[i / 3, colour], [(i + 1) / 3, colour]]),
  };
  const path = {
    mode: "lines", name: "critical path", line: { color: "#000", width: 2, shape: "hvh" }, hoverinfo: "text",
    x: pipeline.path.map((_, column) => middle(column)),
    y: pipeline.path.map(([processor]) => rowOf.get(processor) ?? null),
    hovertext: pipeline.path.map(([, cause]) => `critical path: ${CAUSES[cause]}`),
  };
  const keys = ACTIVITIES.map(([name, color]) => ({ mode: "markers", name, x: [null], y: [null], marker: { color, size: 12, symbol: "square" } }));
  const labelOf = ({ index, side }) => plotText(processorName(result, result.processors[index])) + (hasPairs ? ` ${side}` : "");
  return chart(100 + 15 * rows.length, [stripes, ...keys, path], {
    showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
    xaxis: axis("time (cycles)", { range: [0, columns * pipeline.column_cycles] }),
    yaxis: axis("", { range: [rows.length - 0.5, -0.5], showgrid: false, tickfont: { size: 10 },
      tickvals: rows.map((_, i) => i), ticktext: rows.map(labelOf) }),
  });
}

function pipelinePanel(op) {
  const { processors } = op.result;
  const onPath = new Set(op.detail.pipeline.path.map(([processor]) => processor));
  const byInterest = processors.map((_, index) => index).sort((a, b) =>
    onPath.has(b) - onPath.has(a) || processors[b].predicted_end - processors[a].predicted_end);
  const frame = html("div");
  const show = (count) => replaceCharts(frame, pipelineChart(op, byInterest.slice(0, count).sort((a, b) => a - b)));
  const most = Math.min(MOST_PROCESSORS, processors.length);
  show(PROCESSORS_AT_FIRST);
  return widePanel("pipeline", "Pipeline",
    "Drag to zoom, and double-click to go back. Where activities alternate too fast to draw, their proportions are kept.",
    most > PROCESSORS_AT_FIRST && html("div", { class: "controls" }, chooser("Processors", "pipeline-count", [
      [PROCESSORS_AT_FIRST, `${PROCESSORS_AT_FIRST}: on the critical path, or last to finish`],
      [most, most < processors.length ? `${most} of ${processors.length}` : `all ${most}`],
    ], (count) => show(Number(count)))),
    frame);
}
