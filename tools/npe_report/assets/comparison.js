// Whether the run got better or worse than a baseline, op by op.

function comparisonTable(run, pairs) {
  const signed = (us) => (us > 0 ? "+" : "") + number(us, 2);
  const change = (a, b) => unique(present([a, b])).join(" → ") || null;
  const opOf = (pair) => opOfFile(run).get(pair.b_file);
  const isRecounted = (pair) => pair.speedup != null && pair.a_calls !== pair.b_calls;
  const perCall = (pair) => pair.speedup && (pair.speedup * pair.b_calls) / pair.a_calls;
  // As in `npe diff`: damaged ops first, and then those that changed most, either way.
  const weightOf = (pair) => (pair.problem ? Number.MAX_VALUE : Math.abs(pair.difference_us));
  return [
    table(
      "comparison",
      [
        ["Op", (pair) => pair.title],
        [
          "Calls",
          (pair) => pair.b_calls,
          0,
          (pair) => change(number(pair.a_calls), number(pair.b_calls)),
        ],
        ["Baseline (µs)", (pair) => pair.a_us, 2],
        ["This run (µs)", (pair) => pair.b_us, 2],
        ["Difference (µs)", (pair) => pair.difference_us, signed],
        ["Speed-up of a call (×)", perCall, 2],
        [
          "Status",
          (pair) =>
            present([pair.status, pair.problem]).join(": ") +
            (isRecounted(pair)
              ? `, with ${pair.b_calls < pair.a_calls ? "fewer" : "more"} calls`
              : ""),
        ],
        ["Times", (pair) => pair.basis],
        ["Bound by", (pair) => change(pair.a_bottleneck, pair.b_bottleneck)],
      ],
      pairs.toSorted((a, b) => weightOf(b) - weightOf(a)),
      { canPick: opOf, onPick: (pair) => openOp(opOf(pair)) },
    ),
    pairs.some(isRecounted) &&
      hint(
        "Times are of all of an op's calls, so they also change with " +
          "its number of calls. The speed-up compares one call with one.",
      ),
  ];
}

function comparisonPanel(run, request) {
  const comparison = request.value;
  const name = isServed ? runName(state.baseline) : comparison?.baseline;
  const title = `Against the baseline ${name}`;
  if (!comparison) {
    return isServed && widePanel("comparison", title, null, notice(request, name));
  }
  const verdict = comparison.lines.find((line) => / in A and /.test(line));
  return widePanel(
    "comparison",
    title,
    "A is the baseline, and B is this run.",
    html("p", { class: "verdict" }, prose(verdict)),
    html("p", {}, prose(comparison.lines.filter((line) => line !== verdict).join(" "))),
    comparisonTable(run, comparison.rows),
    commandLine(comparison.command),
  );
}
