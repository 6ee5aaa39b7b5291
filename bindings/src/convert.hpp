#pragma once

#include <fmt/format.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <cmath>
#include <limits>
#include <string>

#include "npe/op_set.hpp"
#include "support/fields.hpp"
#include "support/json_node.hpp"

// Structs that describe themselves, to and from Python's dataclasses. All of it needs the GIL.
namespace npe::bindings {

namespace py = pybind11;

/// A value that has a class of its own in Python.
template <class Value>
concept HasClass =
    std::same_as<Value, Device> || std::same_as<Value, TensorSpec> || std::same_as<Value, Op>;
template <class Value>
concept Described = detail::Described<Value> && !HasClass<Value>;

/// Text from files need not be UTF-8.
py::str to_text(std::string_view text);

/// A dataclass stands for the struct that has the same fields.
void register_dataclass(const py::object& dataclass);
py::handle dataclass_with(const std::vector<std::string>& keys);

/// Python's dicts, lists and numbers as a tree, for the readers of our documents.
detail::Json to_tree(py::handle value, int depth = 0);
py::object from_tree(const detail::Json& tree);

[[noreturn]] void refuse(py::handle value, std::string_view expected);
double number_from(py::handle value);
std::int64_t integer_from(py::handle value, std::int64_t lowest, std::int64_t highest);
std::string text_from(py::handle value);
std::size_t choice_from(py::handle value, const std::vector<std::string_view>& choices);
py::list items_from(py::handle value, std::optional<std::size_t> count = std::nullopt);
Device device_from(py::handle value);

/// From a dict or an object; None if it has no such field.
py::object field_of(py::handle source, py::handle key);
py::handle interned(const std::vector<std::string>& keys);

template <Described Struct>
py::handle python_keys() {
  static const py::handle kKeys = interned(detail::keys_of<Struct>());
  return kKeys;
}

template <class Value>
py::object to_python(const Value& value) {
  if constexpr (Described<Value>) {
    static const py::handle kClass = dataclass_with(detail::keys_of<Value>());
    // Calling its __init__ would take three times as long, and results have hundreds of these.
    static const bool kHasChecks = py::hasattr(kClass, "__post_init__");
    auto* const type = reinterpret_cast<PyTypeObject*>(kClass.ptr());
    const auto made = py::reinterpret_steal<py::object>(
        PyBaseObject_Type.tp_new(type, py::tuple().ptr(), nullptr));
    if (!made) throw py::error_already_set();
    detail::for_each_field(value, [&](std::size_t i, const auto& field) {
      PyObject* key = PyTuple_GET_ITEM(python_keys<Value>().ptr(), i);
      if (PyObject_GenericSetAttr(made.ptr(), key, to_python(field).ptr()) != 0)
        throw py::error_already_set();
    });
    if (kHasChecks) made.attr("__post_init__")();
    return made;
  } else if constexpr (HasClass<Value> || std::is_arithmetic_v<Value> ||
                       requires { typename Value::mapped_type; }) {
    return py::cast(value);
  } else if constexpr (detail::List<Value>) {
    py::list items;
    for (const auto& item : value) items.append(to_python(item));
    return items;
  } else if constexpr (detail::Optional<Value>) {
    return value ? to_python(*value) : py::none();
  } else if constexpr (detail::NamedEnum<Value>) {
    return to_text(detail::name_of(value));
  } else if constexpr (std::is_enum_v<Value>) {
    return py::int_(static_cast<int>(value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    return to_text(value);
  } else {
    const auto& [first, second] = value;  // A tile, or a pair of them.
    return py::make_tuple(to_python(first), to_python(second));
  }
}

template <class Value>
Value from_python(py::handle source);

/// From a dataclass, or from a dict with its keys. Options may be left out, results may not.
template <Described Struct>
Struct struct_from(py::handle source) {
  constexpr bool kIsOptions = std::same_as<Struct, Change> || std::same_as<Struct, Selection> ||
                              std::same_as<Struct, TimelineOptions>;
  Struct value;
  detail::for_each_field(value, [&]<class Field>(std::size_t i, Field& field) {
    const py::handle key = PyTuple_GET_ITEM(python_keys<Struct>().ptr(), i);
    const py::object item = field_of(source, key);
    if (kIsOptions && item.is_none()) return;
    try {
      field = from_python<Field>(item);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", detail::keys_of<Struct>()[i], error.what()));
    }
  });
  return value;
}

/// Throws an InputError that names the field.
template <class Value>
Value from_python(py::handle source) {
  if constexpr (Described<Value>) {
    return struct_from<Value>(source);
  } else if constexpr (std::is_same_v<Value, Device>) {
    return device_from(source);
  } else if constexpr (detail::List<Value>) {
    Value list{};
    constexpr bool kGrows = requires { list.resize(0); };
    const py::list items = items_from(source, kGrows ? std::nullopt : std::optional(list.size()));
    if constexpr (kGrows) list.resize(items.size());
    for (std::size_t i = 0; i < list.size(); ++i)
      list[i] = from_python<typename Value::value_type>(items[i]);
    return list;
  } else if constexpr (detail::Optional<Value>) {
    return source.is_none() ? Value() : from_python<typename Value::value_type>(source);
  } else if constexpr (detail::NamedEnum<Value>) {
    return static_cast<Value>(choice_from(source, detail::names_of(Value{})));
  } else if constexpr (std::is_same_v<Value, Noc>) {
    return static_cast<Noc>(integer_from(source, 0, static_cast<int>(Noc::noc3)));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    return text_from(source);
  } else if constexpr (std::is_same_v<Value, bool>) {
    return integer_from(source, 0, 1) == 1;
  } else if constexpr (std::is_same_v<Value, std::uint64_t>) {
    return py::isinstance<py::int_>(source) ? PyLong_AsUnsignedLongLongMask(source.ptr())
                                            : integer_from(source, 0, INT64_MAX);
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(
        integer_from(source, std::numeric_limits<Value>::min(), std::numeric_limits<Value>::max()));
  } else if constexpr (std::is_floating_point_v<Value>) {
    return number_from(source);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    if (!py::hasattr(source, "items")) refuse(source, "names with their values");
    using Pairs = std::vector<std::pair<std::string, typename Value::mapped_type>>;
    const auto pairs = from_python<Pairs>(source.attr("items")());
    return {pairs.begin(), pairs.end()};
  } else {
    Value pair;  // A tile, or a pair of them.
    auto& [first, second] = pair;
    const py::list items = items_from(source, 2);
    first = from_python<std::remove_reference_t<decltype(first)>>(items[0]);
    second = from_python<std::remove_reference_t<decltype(second)>>(items[1]);
    return pair;
  }
}

}  // namespace npe::bindings
