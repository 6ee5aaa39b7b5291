// Target, TensorSpec and Op: lowering, estimates, tuning, and the fit to measurements.

#include <nlohmann/json.hpp>

#include "calibration/op_costs.hpp"
#include "module.hpp"
#include "ops/op_file.hpp"
#include "support/parallel.hpp"
#include "tensor/document.hpp"

namespace npe::bindings {
namespace {

using detail::ops::DeviceOp;

template <class Value>
bool is_equal(const Value& left, const Value& right) {
  return left == right;
}

Op op_from(py::handle document, const Target& target, bool has_run) {
  const detail::Json tree = to_tree(document);
  const auto op =
      std::make_shared<DeviceOp>(detail::ops::read_op({tree, "the op"}), target, "the op");
  op->has_run = has_run;
  return Op(op);
}

TensorSpec spec_from(py::handle document) {
  const detail::Json tree = to_tree(document);
  TensorSpec spec = detail::tensor::read_spec({tree, "the tensor"});
  detail::at_place("the tensor", [&] { TensorSpec{spec.shape, spec.type, spec.is_tiled}.check(); });
  return spec;
}

py::object document_of(const TensorSpec& spec) {
  return from_tree(detail::tensor::spec_document(spec));
}

void bind_target(py::module_& module) {
  using Constants = std::map<std::string, double>;
  value_class<Target>(
      module, "Target",
      "What ops run on: a device, a release of ttnn, and what its kernels cost there. It remembers "
      "their estimates.")
      .def(py::init([](py::handle device, const std::optional<Path>& costs, py::handle release) {
             return Target(device_from(device), costs,
                           from_python<std::optional<std::string>>(release));
           }),
           "device"_a = "N150", "kernel_costs"_a = py::none(), "ttnn_release"_a = py::none())
      .def_property_readonly("ttnn_release", &Target::ttnn_release)
      .def_property_readonly("device", &Target::device)
      .def("__eq__", is_equal<Target>, py::is_operator())
      .def("__hash__",
           [](const Target& self) { return std::hash<std::string>()(self.device().config()); })
      .def(py::pickle(
          [](const Target& self) {
            return std::tuple(self.device(), self.data().costs_file, self.data().release,
                              self.data().constants);
          },
          [](const std::tuple<Device, std::optional<Path>, int, Constants>& state) {
            const auto& [device, file, release, constants] = state;
            return Target(std::make_shared<const detail::kernels::Target>(
                device, Target(device, file).data().costs, file, release, constants));
          }))
      .def("__repr__", [](const Target& self) {
        return to_text(fmt::format("<Target {}>", self.device().name()));
      });
}

// The number of pages and their bytes, and for the pages from `first` on a core or a bank each.
auto tensor_pages(TensorSpec spec, const Device& device, std::int64_t first, std::int64_t count) {
  const Core grid = detail::tensor::usual_compute_grid(device.data());
  spec.complete(grid);
  spec.check();
  const detail::tensor::PlacedTensor tensor{spec, detail::tensor::l1_banks_of(grid)};
  std::vector<std::variant<std::int64_t, std::pair<int, int>>> places;
  for (std::int64_t page = first; page < std::min(first + count, tensor.pages()); ++page) {
    const Place place = tensor.place(page);
    if (const auto* core = std::get_if<Core>(&place)) {
      places.emplace_back(std::pair(core->column, core->row));
    } else {
      places.emplace_back(std::get<Page>(place).index / std::get<Page>(place).buffer.shard_pages %
                          std::max(1, device.banks()));
    }
  }
  return std::tuple(tensor.pages(), tensor.page_bytes(), places);
}

void bind_tensor(py::module_& module) {
  const auto make = [](py::handle shape, py::handle dtype, py::handle layout, py::handle memory) {
    return spec_from(py::module_::import("npe._values.ttnn_objects")
                         .attr("tensor_document")(shape, dtype, layout, memory));
  };
  auto bound = value_class<TensorSpec>(module, "TensorSpec",
                                       "A tensor's shape, type, layout and memory. `memory` is "
                                       "\"dram\", \"l1\", \"height\", \"width\" or "
                                       "\"block\", an op file's dict, or ttnn's own config.");
  bound
      .def(py::init(make), "shape"_a, "dtype"_a = "bfloat16", "layout"_a = "tile",
           "memory"_a = "dram")
      .def("to_dict", document_of, "As in an op file.")
      .def("__eq__", is_equal<TensorSpec>, py::is_operator())
      .def("__hash__",
           [](const TensorSpec& self) {
             std::string bytes;
             detail::append_bytes(self, bytes);
             return std::hash<std::string>()(bytes);
           })
      .def(py::pickle([](const TensorSpec& self) { return document_of(self); },
                      [](const py::object& state) { return spec_from(state); }))
      .def("__repr__", [](const TensorSpec& self) {
        return py::str("TensorSpec({shape}, {dtype!r}, {layout!r}, {memory})")
            .attr("format")(**document_of(self));
      });
  for (const char* key : {"shape", "dtype", "layout", "memory"})
    bound.def_property_readonly(
        key, [key](const TensorSpec& self) { return py::object(document_of(self)[key]); });
  module.def("tensor_pages", tensor_pages);
}

// For each function: its inputs' names, how many come before its other arguments, and those.
auto signatures() {
  using Names = std::vector<std::string_view>;
  std::map<std::string_view, std::tuple<Names, std::int64_t, Names>> all;
  for (const auto& op : detail::ops::all_ops()) {
    const detail::ops::Signature& signature = op->signature();
    Names inputs;
    std::ranges::transform(signature.inputs, std::back_inserter(inputs),
                           &detail::ops::Parameter::name);
    const auto required = std::ranges::count(signature.inputs, detail::ops::Parameter::required,
                                             &detail::ops::Parameter::kind);
    for (const std::string_view function : signature.functions)
      all[function] = {inputs, required, signature.positional};
  }
  return all;
}

void bind_op(py::module_& module) {
  py::class_<Op>(module, "Op")
      .def(py::init(&op_from), "document"_a, "target"_a, "has_run"_a = false)
      .def_property_readonly("function", &Op::function)
      .def_property_readonly("target", &Op::target)
      .def_property_readonly("inputs", &Op::inputs)
      .def_property_readonly("outputs", &Op::outputs)
      .def_property_readonly("device_ops", &Op::device_ops)
      .def("to_dict",
           [](const Op& self) {
             return from_tree(detail::ops::op_document(self.data().pinned(), self.target()));
           })
      .def("lower", lower, WithoutGil())
      .def("changed", py::overload_cast<const Op&, const Change&>(npe::apply))
      .def("estimate", estimate, WithoutGil())
      .def("rough_estimate", rough_estimate, WithoutGil())
      .def("__eq__", is_equal<Op>, py::is_operator())
      .def("__hash__", &Op::hash)
      .def("__reduce__", [](py::handle self) {
        const DeviceOp& op = self.cast<const Op&>().data();
        return py::make_tuple(
            py::type::of(self),
            py::make_tuple(from_tree(detail::ops::op_document(op.call, op.target)), op.target,
                           op.has_run));
      });
  module.def("signatures", signatures);
  module.def("element_functions", detail::kernels::element_function_names);
  module.def("family_of", [](std::string_view function) {
    return detail::ops::call_of(function).attributes->signature().family;
  });
  module.def("tune", tune, WithoutGil());
}

// Each row is a document, and whether its time ends with the math.
template <class Result, class Work>
std::vector<Result> for_each_op(py::handle rows, py::handle device,
                                const std::optional<Path>& costs, const Control& control,
                                const Work& work) {
  std::vector<detail::calibration::MeasuredOp> ops;
  std::map<std::string, Target> targets;
  for (const py::handle row : rows) {
    const py::list parts = items_from(row, 2);
    const py::object own = device.is_none() ? py::object(parts[0]["device"])
                                            : py::reinterpret_borrow<py::object>(device);
    const std::string name = py::str(own);
    if (!targets.contains(name)) targets.emplace(name, Target(device_from(own), costs));
    ops.push_back({op_from(parts[0], targets.at(name), true), from_python<bool>(parts[1])});
  }
  std::vector<Result> results(ops.size());
  without_gil([&] {
    detail::run_parallel(ops.size(), control, [&](std::size_t i, const Control& own) {
      results[i] = work(ops[i], own);
    });
  });
  return results;
}

std::vector<double> time_ops(py::handle rows, py::handle device, const std::optional<Path>& costs,
                             Model model, const Control& control) {
  return for_each_op<double>(rows, device, costs, control, [&](const auto& op, const Control& own) {
    return timed_cycles_of(op, model, own);
  });
}

auto cost_slopes(py::handle rows, py::handle device, const std::optional<Path>& costs,
                 const std::vector<std::string>& names, const Control& control) {
  return for_each_op<std::map<std::string, double>>(
      rows, device, costs, control, [&](const auto& op, const Control& own) {
        return detail::calibration::cost_slopes(op, names, own);
      });
}

}  // namespace

void bind_ops(py::module_& module) {
  bind_target(module);
  bind_tensor(module);
  bind_op(module);
  module.def("time_ops", time_ops);
  module.def("cost_slopes", cost_slopes);
}

}  // namespace npe::bindings
