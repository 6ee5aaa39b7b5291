#include "module.hpp"

#include <chrono>

#include "writers/packed_lists.hpp"
#include "writers/results.hpp"

namespace npe::bindings {
namespace {

void raise(const char* type_name, const Error& error) {
  PyErr_SetObject(py::module_::import("npe._support.errors").attr(type_name).ptr(),
                  to_text(error.what()).ptr());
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

// In the order of TRANSFER_FIELDS in npe/_results/results.py.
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

void bind_results(py::module_& module) {
  module.attr("SCHEMA_VERSION") = detail::writers::kResultSchemaVersion;
  module.def("register_dataclass", register_dataclass);
  module.def("read_results", [](const Analysis& analysis) { return analysis; });
  module.def("read_op",
             [](OpResult op, bool compact) { return result_to_python(std::move(op), compact); });
  module.def("unpack_lists", [](std::string_view packed, const std::set<std::string>& names) {
    OpResult op;
    detail::writers::unpack_lists(packed, op);
    py::dict lists;
    detail::for_each_field(op, [&](std::size_t i, const auto& field) {
      const std::string& name = detail::keys_of<OpResult>()[i];
      if (names.contains(name)) lists[name.c_str()] = to_python(field);
    });
    return lists;
  });
  module.def("json_line", [](OpResult op, std::string_view packed) {
    if (!packed.empty()) detail::writers::unpack_lists(packed, op);
    return detail::writers::json_line(op);
  });
  module.def("empty_document",
             [](const Analysis& rest) { return detail::writers::result_document({}, rest); });
}

}  // namespace

py::object result_to_python(OpResult op, bool compact) {
  const py::bytes transfers = pack(std::exchange(op.transfers, {}));
  const py::bytes lists = compact ? detail::writers::pack_lists(op) : "";
  py::object result = to_python(op);
  result.attr("_transfers") = transfers;
  return compact ? result.attr("_with_packed_lists")(lists) : result;
}

Control control_of(py::handle given) {
  const bool has_jobs = py::isinstance<py::tuple>(given);
  const py::handle jobs = has_jobs ? PyTuple_GetItem(given.ptr(), 0) : Py_None;
  const py::handle on_progress = has_jobs ? PyTuple_GetItem(given.ptr(), 1) : given;
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(40);  // Taking the GIL is too slow to do always.
  return {jobs.is_none() ? 0 : static_cast<int>(integer_from(jobs, 0, INT32_MAX)),
          [on_progress, kInterval, last = Clock::now()](double share_done) mutable {
            if (Clock::now() - last < kInterval) return;
            last = Clock::now();
            const py::gil_scoped_acquire gil;
            stop_if_python_is_ending();
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            if (!on_progress.is_none()) on_progress(share_done);
          }};
}

ReadOptions read_options_of(py::handle device, py::handle saturated_bytes) {
  return {from_python<std::optional<Device>>(device),
          from_python<std::optional<std::uint32_t>>(saturated_bytes).value_or(0)};
}

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  stop_threads_at_exit();
  module.def("check_options", [](Model /*model*/, Replay /*replay*/) {});
  bind_results(module);
  bind_values(module);
  bind_folders(module);
  bind_network(module);
  bind_ops(module);
  bind_op_set(module);
  bind_plan(module);
  bind_patterns(module);
  bind_tt_npe(module);
}

}  // namespace npe::bindings
