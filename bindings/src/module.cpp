#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>

#include "npe/error.hpp"
#include "services.hpp"

namespace py = pybind11;

namespace npe::bindings {
namespace {

using Service = Reply (*)(std::string_view, const Paths&, const Progress&);

// In the order of TRANSFER_FIELDS in npe/_results.py.
py::bytes pack(const std::vector<TransferResult>& transfers) {
  std::vector<std::int64_t> table;
  for (const TransferResult& row : transfers) {
    table.insert(table.end(),
                 {row.processor, static_cast<int>(row.kind), static_cast<int>(row.noc),
                  row.source.x, row.source.y, row.destination.x, row.destination.y,
                  row.destination_device, row.bytes, row.start, row.end, row.delay_cycles});
  }
  return {reinterpret_cast<const char*>(table.data()), table.size() * sizeof(std::int64_t)};
}

py::tuple call(Service service, const std::string& request, const Paths& paths,
               const py::object& on_progress) {
  const auto progress = [&](double done) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!on_progress.is_none()) on_progress(done);
  };
  Reply reply;
  {
    const py::gil_scoped_release no_gil;
    reply = service(request, paths, progress);
  }
  py::list transfers;
  for (const auto& rows : reply.transfers) transfers.append(pack(rows));
  return py::make_tuple(reply.document, reply.extras, transfers);
}

// Messages hold file names and text from traces, which need not be UTF-8.
void raise(const char* type_name, const Error& error) {
  const py::object message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
  PyErr_SetObject(py::module_::import("npe._errors").attr(type_name).ptr(), message.ptr());
}

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const SimulationError& error) {
    raise("SimulationError", error);
  } catch (const OutputError& error) {
    raise("OutputError", error);
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  const auto add = [&](const char* name, Service service) {
    module.def(name, [service](const std::string& request, const Paths& paths,
                               const py::object& on_progress) {
      return call(service, request, paths, on_progress);
    });
  };
  add("list_ops", list_ops);
  add("analyze", analyze);
  add("run_program", run_program);
  add("run_workload", run_workload);
  add("describe_device", describe_device);
  add("run_patterns", run_patterns);
  add("calibrate", calibrate);
  add("fabric_paths", fabric_paths);
}

}  // namespace npe::bindings
