// Device, Trace, Program and Run, and the functions between them.

#include <nlohmann/json.hpp>

#include "analysis/answers.hpp"
#include "module.hpp"
#include "program/kernel_costs.hpp"
#include "program/program_file.hpp"
#include "whatif/change.hpp"
#include "writers/chrome_trace.hpp"
#include "writers/op_detail.hpp"
#include "writers/op_pipeline.hpp"

namespace npe::bindings {
namespace {

template <class Value>
py::class_<Value> unpicklable_class(py::module_& module, const char* name, const char* text) {
  return value_class<Value>(module, name, text).def("__reduce__", [name](py::handle /*self*/) {
    throw py::type_error(fmt::format(
        "a {} cannot be pickled; load it in each process, or use threads, which share it", name));
  });
}

void bind_device(py::module_& module) {
  value_class<Device>(module, "Device",
                      "Tiles, links, memories and chips: a built-in name or a config file.")
      .def(py::init(&device_from), "name_or_file"_a)
      .def_property_readonly("name", [](const Device& self) { return to_text(self.name()); })
      .def_property_readonly("arch", [](const Device& self) { return to_text(self.arch()); })
      .def_property_readonly("chips", &Device::chips)
      .def_property_readonly("columns", &Device::columns, "The physical x of each logical column.")
      .def_property_readonly("rows", &Device::rows, "The physical y of each logical row.")
      .def_property_readonly("banks", &Device::banks)
      .def_property_readonly("config", &Device::config, "As JSON, with what it inherits filled in.")
      .def_property_readonly(
          "kernel_costs",
          [](const Device& self) { return detail::program::builtin_kernel_costs(self.arch()); },
          "The built-in costs of the benchmarks' kernels, as JSON.")
      .def("constant", &Device::constant, "name"_a)
      .def("__fspath__", [](const Device& self) { return py::str(py::cast(Path(self.source()))); })
      .def("__hash__", [](const Device& self) { return std::hash<std::string>()(self.config()); })
      .def(
          "__eq__",
          [](const Device& self, const Device& other) { return self.config() == other.config(); },
          py::is_operator())
      .def("__reduce__",
           [](py::handle self) {
             return py::make_tuple(py::type::of(self), py::make_tuple(self.attr("__fspath__")()));
           })
      .def("__repr__",
           [](const Device& self) { return to_text(fmt::format("<Device {}>", self.name())); });
  module.def("builtin_devices", devices);
}

void bind_trace(py::module_& module) {
  const py::none none;
  unpicklable_class<Trace>(module, "Trace", "One op's records on all its chips, normalised once.")
      .def_property_readonly("name", [](const Trace& self) { return to_text(self.name()); })
      .def_property_readonly("event_count", &Trace::event_count)
      .def_property_readonly("warnings", &Trace::warnings)
      .def("__repr__", [](const Trace& self) {
        return to_text(fmt::format("<Trace {}: {} events>", self.name(), self.event_count()));
      });
  module.def(
      "read_trace",
      [](const Path& path, py::handle device, py::handle saturated_bytes, const Control& control) {
        const ReadOptions options = read_options_of(device, saturated_bytes);
        return without_gil([&] { return read_trace(path, options, control); });
      },
      "path"_a, py::kw_only(), "device"_a = none, "saturated_bytes"_a = none,
      "on_progress"_a = none, "Reads a trace file, or a folder with one op's traces.");
  module.def(
      "reconstruct",
      [](const Trace& trace, Replay replay, Model model, const Control& control) {
        return reconstruct(trace, replay, {model}, control);
      },
      "trace"_a, py::kw_only(), "replay"_a = "closed", "model"_a = "fast", "on_progress"_a = none,
      WithoutGil(),
      "The program behind a trace. That takes a simulation, which the program keeps.");
}

py::object op_of(const Program& program) {
  const std::optional<Op> op = program.op();
  return op ? py::module_::import("json").attr("loads")(to_text(op->json())) : py::none();
}

void bind_program(py::module_& module) {
  const py::none none;
  unpicklable_class<Program>(
      module, "FrozenProgram",
      "What each processor computes, issues, waits for and signals. It remembers its runs.")
      .def_property_readonly("name", [](const Program& self) { return to_text(self.name()); })
      .def_property_readonly("baseline", &Program::baseline,
                             "The program before any change, or None.")
      .def_property_readonly(
          "device", [](const Program& self) { return to_text(self.data().program.device().name); },
          "Its name.")
      .def_property_readonly("op", op_of, "The ttnn call that it models, as an op file, or None.")
      .def("extrapolated_cycles", extrapolated_cycles, "model"_a = "fast", py::kw_only(),
           "on_progress"_a = none, WithoutGil(),
           "Its time, from a few simulations in which its long loops run fewer rounds.")
      .def("carried_reads", &Program::carried_reads, "Which write carries which read's data.")
      .def("save_trace", save_trace, "folder"_a, "op_id"_a = 1, py::kw_only(),
           "dialect"_a = "complete", "on_progress"_a = none, WithoutGil(),
           "Simulates the program, and writes its synthetic trace.")
      .def("__repr__", [](const Program& self) {
        return to_text(fmt::format("<FrozenProgram {} on {}>", self.name(),
                                   self.data().program.device().name));
      });
  module.def("read_program",
             [](py::handle document, const Device& device, py::handle name, bool profiled) {
               const detail::Json tree = to_tree(document);
               const detail::run::OpLabel label{text_from(name), {}, {}, {}};
               return without_gil([&] {
                 return detail::run::make_program(
                     detail::program::read_program(
                         {tree, label.name}, detail::device::make_system(device.data()), profiled),
                     label);
               });
             });
  module.def("check_change", detail::whatif::check);
  module.def("apply", py::overload_cast<const Program&, const Change&>(npe::apply), WithoutGil());
  module.def("simulate", simulate, WithoutGil());
}

py::object run_statistics(const Run& run, bool keep_transfers, py::handle most_links, bool compact,
                          py::handle jobs, py::handle on_progress) {
  const std::size_t most = most_links.is_none() ? SIZE_MAX : integer_from(most_links, 0, INT64_MAX);
  const Control control = control_of(py::make_tuple(jobs, on_progress));
  const auto compute = [&] {
    OpResult result = detail::analysis::result_of(run, most, control);
    if (keep_transfers) result.transfers = transfers(run, control);
    return result;
  };
  return result_to_python(without_gil(compute), compact);
}

Findings run_findings(const Run& run, bool advise, py::handle jobs, py::handle on_progress) {
  const Control control = control_of(py::make_tuple(jobs, on_progress));
  return without_gil([&] { return findings(run, advise, control); });
}

void run_timeline(const Run& run, const Path& file, bool compress, const Control& control) {
  write_timeline(run, file, {.compress = compress}, control);
}

// The processors, the first and last cycle, and the columns.
using PipelineParts = std::tuple<std::vector<std::uint32_t>, std::int64_t, std::int64_t, int>;

std::string page_data(const Run& run, const std::optional<PipelineParts>& pipeline,
                      const Control& control) {
  const detail::analysis::DetailedRun detailed(run, control);
  if (!pipeline) return detail::writers::op_detail_json(detailed.view());
  const auto& [processors, first, last, columns] = *pipeline;
  return detail::writers::pipeline_json(detailed.view(), {processors, first, last, columns});
}

// Returns the op's length in nanoseconds, and its first chip.
auto write_chrome_events(const Run& run, const Path& file, std::int64_t start_ns,
                         const Control& control) {
  const detail::run::LoadedOp& op = run.program().data();
  const std::string title = op.label.name + (op.label.id ? fmt::format(" #{}", *op.label.id) : "");
  detail::writers::write_chrome_events(file, detail::analysis::DetailedRun(run, control).view(),
                                       title, start_ns, control);
  const double clock_ghz = op.program.device().constants.clock_ghz;
  return std::pair(static_cast<double>(run.predicted_cycles()) / clock_ghz,
                   op.program.chips.front());
}

void bind_run(py::module_& module) {
  const py::none none;
  unpicklable_class<Run>(module, "Run", "The times and counters of one simulation.")
      .def_property_readonly("program", [](const Run& self) { return self.program(); })
      .def_property_readonly("predicted_cycles", &Run::predicted_cycles)
      .def("statistics", run_statistics, py::kw_only(), "keep_transfers"_a = true,
           "most_links"_a = none, "compact"_a = false, "jobs"_a = none, "on_progress"_a = none,
           "All of the op's figures, with its bottleneck and, after a change, its gain.")
      .def("findings", run_findings, py::kw_only(), "advise"_a = true, "jobs"_a = none,
           "on_progress"_a = none,
           "The critical path and, with `advise`, the best of about a dozen changes, each "
           "simulated.")
      .def("write_timeline", run_timeline, "file"_a, py::kw_only(), "compress"_a = false,
           "on_progress"_a = none, WithoutGil(), "For ttnn-visualizer.")
      .def("page_data", page_data, py::kw_only(), "pipeline"_a = none, "on_progress"_a = none,
           WithoutGil(),
           "What the report page draws, as JSON, or one view of its pipeline. The arguments and "
           "keys belong to the page, and may change.")
      .def("__repr__", [](const Run& self) {
        return to_text(
            fmt::format("<Run of {}: {} cycles>", self.program().name(), self.predicted_cycles()));
      });
  module.def(
      "search",
      [](const Run& run, const SearchOptions& options, const Control& control) {
        const Optimum best = optimize(run, options, control);
        return std::pair(best.changes, best.tries);
      },
      WithoutGil());
  module.def("write_chrome_events", write_chrome_events, WithoutGil());
  module.def("write_timeline", write_timeline, WithoutGil());
}

}  // namespace

void bind_values(py::module_& module) {
  bind_device(module);
  bind_program(module);
  bind_trace(module);
  bind_run(module);
}

}  // namespace npe::bindings
