// Finding a folder's ops, and taking them through the pipeline on threads.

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

void for_each_op(const std::vector<const OpFiles*>& ops, py::handle work, const Control& control) {
  release_memory(ops.size());
  const auto caller = std::this_thread::get_id();
  detail::analysis::for_each_op(ops, control, [&](std::size_t index, const Control& own) {
    if (std::this_thread::get_id() != caller) mark_as_worker();
    const py::gil_scoped_acquire gil;
    work(index, own.jobs, py::cpp_function([&](double share_done) { own.report(share_done); }));
  });
}

}  // namespace

void release_memory(std::size_t op_count) {
#ifdef __GLIBC__
  if (op_count > 1000) malloc_trim(0);
#endif
}

void bind_folders(py::module_& module) {
  py::class_<OpFile>(module, "OpFile")
      .def_readonly("path", &OpFile::path)
      .def_readonly("run_host_id", &OpFile::run_host_id)
      .def_property_readonly(
          "name", [](const OpFile& self) { return to_text(self.path.filename().string()); })
      .def_property_readonly("chip", [](const OpFile& self) { return self.chip.value_or(0); });
  py::class_<OpFiles>(module, "OpFiles")
      .def_readonly("id", &OpFiles::id)
      .def_readonly("metal_trace_id", &OpFiles::metal_trace_id)
      .def_readonly("files", &OpFiles::files)
      .def_property_readonly("name", [](const OpFiles& self) { return to_text(self.name); })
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
      .def(py::init([](const Path& folder, py::handle device, py::handle saturated_bytes,
                       const std::optional<Path>& topology) {
        return std::make_unique<detail::analysis::Loader>(
            folder, read_options_of(device, saturated_bytes), topology.value_or(""));
      }))
      .def(
          "load",
          [](const detail::analysis::Loader& self, const OpFiles& files, Replay replay,
             const RunOptions& options,
             const Control& control) { return self.load(files, replay, options, control); },
          WithoutGil());
  py::class_<detail::analysis::TimelineFolder>(module, "TimelineFolder")
      .def(py::init<Path, const std::vector<OpFiles>&, const TimelineOptions&>())
      .def("write", &detail::analysis::TimelineFolder::write, WithoutGil())
      .def("write_manifest", &detail::analysis::TimelineFolder::write_manifest);
}

}  // namespace npe::bindings
