#include "convert.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "support/text.hpp"

namespace npe::bindings {
namespace {

// Never released, since the interpreter may be gone before the statics are.
std::map<std::set<std::string>, py::handle>& dataclasses() {
  static std::map<std::set<std::string>, py::handle> by_keys;
  return by_keys;
}

}  // namespace

py::str to_text(std::string_view text) {
  const char* bytes = text.data();
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(bytes, std::ssize(text), "replace"));
}

void register_dataclass(const py::object& dataclass) {
  std::set<std::string> keys;
  for (const py::handle key : dataclass.attr("__dataclass_fields__")) {
    if (!text_from(key).starts_with('_')) keys.insert(text_from(key));
  }
  dataclasses()[keys] = dataclass.inc_ref();
}

py::handle dataclass_with(const std::vector<std::string>& keys) {
  const auto found = dataclasses().find({keys.begin(), keys.end()});
  if (found != dataclasses().end()) return found->second;
  throw std::logic_error(fmt::format("no dataclass has just the fields {}", fmt::join(keys, ", ")));
}

py::handle interned(const std::vector<std::string>& keys) {
  py::list texts;
  for (const std::string& key : keys)
    texts.append(py::handle(PyUnicode_InternFromString(key.c_str())));
  return py::tuple(texts).release();
}

py::object field_of(py::handle source, py::handle key) {
  if (!py::isinstance<py::dict>(source)) return py::getattr(source, key, py::none());
  PyObject* item = PyDict_GetItem(source.ptr(), key.ptr());
  return py::reinterpret_borrow<py::object>(item != nullptr ? item : Py_None);
}

void refuse(py::handle value, std::string_view expected) {
  throw InputError(fmt::format("expected {}, not {:.60}", expected, text_from(py::repr(value))));
}

double number_from(py::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  refuse(value, "a number");
}

std::int64_t integer_from(py::handle value, std::int64_t lowest, std::int64_t highest) {
  const bool is_whole_float =
      py::isinstance<py::float_>(value) && std::fmod(number_from(value), 1) == 0;
  if (is_whole_float || PyIndex_Check(value.ptr()) != 0 || py::hasattr(value, "item")) {
    int overflow = 0;
    const auto number = PyLong_AsLongLongAndOverflow(
        py::int_(py::reinterpret_borrow<py::object>(value)).ptr(), &overflow);
    if (overflow == 0 && number >= lowest && number <= highest) return number;
  }
  refuse(value, highest < INT32_MAX || lowest >= 0
                    ? fmt::format("a whole number from {} to {}", lowest, highest)
                    : "a whole number");
}

std::string text_from(py::handle value) {
  if (!py::isinstance<py::str>(value)) refuse(value, "text");
  return py::reinterpret_steal<py::bytes>(
      PyUnicode_AsEncodedString(value.ptr(), "utf-8", "replace"));
}

std::size_t choice_from(py::handle value, const std::vector<std::string_view>& choices) {
  const std::string text = text_from(value);
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (detail::equal_ignoring_case(text, choices[i])) return i;
  }
  throw InputError(fmt::format("'{}' is unknown; {}", text, detail::suggestion(text, choices)));
}

py::list items_from(py::handle value, std::optional<std::size_t> count) {
  py::list items;
  if (py::isinstance<py::str>(value)) {
    items.append(value);  // One name stands for a list of it.
  } else if (py::isinstance<py::iterable>(value)) {
    items = py::list(py::reinterpret_borrow<py::object>(value));
  } else {
    refuse(value, "a list");
  }
  if (count && items.size() != *count) refuse(value, fmt::format("a list of {}", *count));
  return items;
}

Device device_from(py::handle value) {
  if (py::isinstance<Device>(value)) return value.cast<Device>();
  if (!py::isinstance<py::str>(value) && !py::hasattr(value, "__fspath__"))
    refuse(value, "a device's name or file");
  return Device(value.cast<std::filesystem::path>().string());
}

detail::Json to_tree(py::handle value, int depth) {
  constexpr int kDeepest = 200;
  if (depth > kDeepest) throw InputError("lists and objects nest too deeply");
  if (value.is_none()) return nullptr;
  if (py::isinstance<py::bool_>(value)) return value.cast<bool>();
  if (py::isinstance<py::str>(value)) return text_from(value);
  if (py::isinstance<py::int_>(value) && std::abs(number_from(value)) < 0x1p63)
    return value.cast<std::int64_t>();
  if (py::isinstance<py::int_>(value) || py::isinstance<py::float_>(value)) {
    if (!std::isfinite(number_from(value))) throw InputError("a value is not a finite number");
    return number_from(value);
  }
  if (py::hasattr(value, "tolist")) return to_tree(value.attr("tolist")(), depth + 1);  // NumPy's.
  if (py::hasattr(value, "keys")) {
    detail::Json object = detail::Json::object();
    for (const py::handle key : value) object[text_from(key)] = to_tree(value[key], depth + 1);
    return object;
  }
  if (!py::isinstance<py::iterable>(value)) refuse(value, "a number, a text or a list");
  detail::Json list = detail::Json::array();
  for (const py::handle item : value) list.push_back(to_tree(item, depth + 1));
  return list;
}

py::object from_tree(const detail::Json& tree) {
  const std::string text = tree.dump(-1, ' ', false, detail::Json::error_handler_t::replace);
  return py::module_::import("json").attr("loads")(text);
}

}  // namespace npe::bindings
