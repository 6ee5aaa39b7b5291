// Finding a folder's ops, and taking them through the pipeline on threads.

#include <nlohmann/json.hpp>
#include <thread>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "analysis/batch.hpp"
#include "analysis/load.hpp"
#include "module.hpp"

namespace npe::bindings {
namespace {

using detail::trace::OpFile;
using detail::trace::OpFiles;

OpFiles narrowed(OpFiles op, const std::optional<std::string>& name, const std::set<int>& chips) {
  op.name = name.value_or(op.name);
  std::erase_if(op.files, [&](const OpFile& file) {
    return !chips.empty() && !chips.contains(file.chip.value_or(0));
  });
  return op;
}

// By file name: the duration of all kernels, and of the longest compute thread.
OpFiles with_durations(OpFiles op, const std::map<std::string, std::pair<double, double>>& ns) {
  for (OpFile& file : op.files) {
    const auto known = ns.find(file.path.filename().string());
    if (known != ns.end()) file.durations = {known->second.first, known->second.second};
  }
  return op;
}

// Threads and Python each allocate apart, and so cannot reuse what listing many ops has freed.
void release_memory(std::size_t op_count) {
#ifdef __GLIBC__
  if (op_count > 1000) malloc_trim(0);
#endif
}

void for_each_op(const std::vector<const OpFiles*>& ops, py::handle work, const Control& control) {
  release_memory(ops.size());
  const auto caller = std::this_thread::get_id();
  detail::analysis::for_each_op(ops, control, [&](std::size_t index, const Control& own) {
    if (std::this_thread::get_id() != caller) mark_as_worker();
    const py::gil_scoped_acquire gil;
    work(index, own.jobs, py::cpp_function([&](double share_done) { own.report(share_done); }));
  });
}

detail::analysis::Loader make_loader(const Path& folder, py::handle device,
                                     py::handle saturated_bytes,
                                     const std::optional<Path>& topology,
                                     const std::optional<Path>& kernel_costs) {
  ReadOptions options = read_options_of(device, saturated_bytes);
  options.kernel_costs = kernel_costs;
  return {folder, options, topology.value_or("")};
}

npe::Program load_report_row(const detail::analysis::Loader& loader, py::handle document,
                             const OpFiles& files) {
  const detail::Json tree = to_tree(document);
  return without_gil([&] { return loader.load_call(tree, files, true); });
}

}  // namespace

void bind_folders(py::module_& module) {
  py::class_<OpFile>(module, "OpFile")
      .def_readonly("path", &OpFile::path)
      .def_readonly("run_host_id", &OpFile::run_host_id)
      .def_property_readonly(
          "name", [](const OpFile& self) { return to_text(self.path.filename().string()); })
      .def_property_readonly("chip", [](const OpFile& self) { return self.chip.value_or(0); });
  py::class_<OpFiles>(module, "OpFiles")
      .def(py::init(
          [](py::handle name, std::optional<std::int64_t> id, const Path& place, int chip) {
            return OpFiles{text_from(name), id, {}, {{place, chip, id}}, {}};
          }))
      .def_readonly("id", &OpFiles::id)
      .def_readonly("metal_trace_id", &OpFiles::metal_trace_id)
      .def_readonly("files", &OpFiles::files)
      .def_property_readonly("name", [](const OpFiles& self) { return to_text(self.name); })
      .def("narrowed", narrowed)
      .def("with_durations", with_durations)
      .def("error", [](const OpFiles& self, py::handle message) {
        return detail::analysis::error_of(self, text_from(message));
      });
  module.def("find_ops", [](const Path& path, bool by_order) {
    detail::trace::RunFolder run = detail::trace::find_ops(
        path, by_order ? detail::trace::Grouping::by_order : detail::trace::Grouping::by_id);
    return std::pair(std::move(run.folder), std::move(run.ops));
  });
  module.def("release_memory", release_memory);
  module.def("for_each_op", for_each_op, WithoutGil());
  py::class_<detail::analysis::Loader>(module, "Loader")
      .def(py::init(&make_loader), "folder"_a, "device"_a, "saturated_bytes"_a, "topology"_a,
           "kernel_costs"_a = py::none())
      .def_property_readonly(
          "arch", [](const detail::analysis::Loader& self) { return to_text(self.arch()); })
      .def("load_report_row", load_report_row)
      .def("load", &detail::analysis::Loader::load, WithoutGil());
  py::class_<detail::analysis::TimelineFolder>(module, "TimelineFolder")
      .def(py::init<Path, const std::vector<OpFiles>&, const TimelineOptions&>())
      .def("write", &detail::analysis::TimelineFolder::write, WithoutGil())
      .def("write_manifest", &detail::analysis::TimelineFolder::write_manifest);
}

}  // namespace npe::bindings
