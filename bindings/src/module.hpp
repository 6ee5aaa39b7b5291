#pragma once

#include "convert.hpp"
#include "threads.hpp"

namespace npe::bindings {

using namespace py::literals;
using Path = std::filesystem::path;
using WithoutGil = py::call_guard<GilReleased>;

/// Ctrl-C interrupts work under this control. `given` must outlive it, and is a progress function
/// or None, perhaps in a pair after the number of jobs.
Control control_of(py::handle given);

/// Its transfers are packed for NumPy. With `compact`, its other lists stay packed until they are
/// used.
py::object result_to_python(OpResult op, bool compact);

ReadOptions read_options_of(py::handle device, py::handle saturated_bytes);

/// Threads and Python each allocate apart, and so cannot reuse what listing many ops has freed.
void release_memory(std::size_t op_count);

/// A class that is public in `npe`, and says so in messages and pickles.
template <class Value>
py::class_<Value> value_class(py::module_& module, const char* name, const char* text) {
  py::class_<Value> bound(module, name, text);
  bound.attr("__module__") = "npe";
  // They never change, so each is its own copy.
  bound.def("__copy__", [](py::object self) { return self; });
  bound.def("__deepcopy__", [](py::object self, py::handle /*memo*/) { return self; });
  return bound;
}

/// Runs `work`, which must not touch Python, while other threads may.
template <class Work>
auto without_gil(const Work& work) {
  const GilReleased released;
  return work();
}

void bind_values(py::module_& module);
void bind_folders(py::module_& module);
void bind_network(py::module_& module);
void bind_op_set(py::module_& module);
void bind_ops(py::module_& module);
void bind_plan(py::module_& module);
void bind_patterns(py::module_& module);
void bind_tt_npe(py::module_& module);

}  // namespace npe::bindings

// With these, the library's functions are bound as they are.
namespace pybind11::detail {

template <class Value>
struct converting_caster {
  PYBIND11_TYPE_CASTER(Value, const_name("object"));

  bool load(handle source, bool /*convert*/) {
    if constexpr (std::same_as<Value, npe::Control>) {
      value = npe::bindings::control_of(source);
    } else {
      value = npe::bindings::from_python<Value>(source);
    }
    return true;
  }
  static handle cast(const Value& source, return_value_policy /*policy*/, handle /*parent*/) {
    return npe::bindings::to_python(source).release();
  }
};

template <npe::bindings::Described Value>
struct type_caster<Value> : converting_caster<Value> {};
template <>
struct type_caster<npe::Model> : converting_caster<npe::Model> {};
template <>
struct type_caster<npe::Replay> : converting_caster<npe::Replay> {};
template <>
struct type_caster<npe::Dialect> : converting_caster<npe::Dialect> {};
template <>
struct type_caster<npe::Control> : converting_caster<npe::Control> {};

}  // namespace pybind11::detail
