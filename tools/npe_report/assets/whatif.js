// The form that tries a change. It needs the server.

function whatifPanel(result, devices, outcome, tryOut) {
  const field = (label, id, attributes) => html("label", {}, label, " ", html("input", { id, ...attributes }));
  const count = (label, id) => field(label, id, { type: "number", min: 1, step: 1, placeholder: 1 });
  const choice = (label, id, none, values) => chooser(label, id, [["", none], ...values.map((value) => [value, value])]);
  const form = html("form", { onsubmit: (event) => { event.preventDefault(); tryOut(readChange()); } },
    html("div", { class: "controls" },
      chooser("NoC", "noc", [["", "as it is"], ["swap", "the other"], ["0", "NoC0"], ["1", "NoC1"]]),
      field("Scale bytes", "scale_bytes", { type: "number", min: 0, step: "any", placeholder: 1 }),
      count("Merge", "merge"), count("Split", "split"), count("Reads in flight", "reads_in_flight"),
      field("Both NoCs", "both_nocs", { type: "checkbox" }), field("Stagger banks", "stagger_banks", { type: "checkbox" }),
      field("Rotate VCs", "rotate_vcs", { type: "checkbox" }),
      field("Drop", "drop", { type: "checkbox" }), field("Without the profiler", "no_profiler", { type: "checkbox" })),
    html("div", { class: "controls" },
      choice("Only type", "types", "any", TRANSFER_KINDS),
      choice("Only processor", "procs", "any", unique(result.processors.map((one) => one.proc))),
      choice("Only zone", "zones", "any", result.zones.map((zone) => zone.name))),
    html("div", { class: "controls" },
      choice("Cores", "remap", "as they are", ["transpose", "flip-x", "flip-y", "beside-banks"]),
      choice("Device", "to_device", result.device, devices),
      field("Constant", "constant", { placeholder: "dram_bytes_per_cycle=30", size: 26, pattern: " *\\w+ *= *[0-9]*\\.?[0-9]+ *" }),
      html("button", { class: "action", id: "simulate" }, "Simulate"),
      html("button", { class: "action", type: "reset", onclick: () => tryOut(null) }, "Back to the recorded op")));

  function readChange() {
    const change = {};
    for (const { id, type, value, checked } of form.querySelectorAll("input, select")) {
      if (type === "checkbox") change[id] = checked;
      else if (value === "") continue;
      else if (id === "constant") change.constants = { [value.split("=")[0].trim()]: Number(value.split("=")[1]) };
      else if (id === "noc" && value === "swap") change.swap_noc = true;
      else change[id] = type === "number" || id === "noc" ? Number(value) : value;
    }
    return change;
  }

  return widePanel("whatif", "What if", "The op is simulated again, and all views below show the changed op.", form, outcome);
}

function gainText({ baseline_cycles: before, predicted_cycles: after, speedup, speedup_range: [low, high], baseline_clock_ghz: oldClock, clock_ghz: clock, gain_is_lower_bound: isBound, warnings }) {
  if (warnings.some((warning) => warning.code === "nothing-selected")) return "The selection matches none of the op's transfers.";
  const clocks = oldClock === clock ? "" : `, and from ${oldClock} to ${clock} GHz`;
  return `${number(speedup, 2)}× (${number(low, 2)} to ${number(high, 2)}): from ${number(before)} to ${number(after)} cycles${clocks}.` +
    (isBound ? " Long gaps were kept as computing. Any waits hidden in them would change too." : "");
}
