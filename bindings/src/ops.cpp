// ttnn ops: lowering, tuning, and the fit to their measurements.

#include "calibration/op_costs.hpp"
#include "module.hpp"
#include "ops/functions.hpp"
#include "ops/lower.hpp"
#include "run/loaded_op.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::bindings {
namespace {

detail::ops::OpCall call_of(py::handle document, py::handle device,
                            const std::optional<Path>& costs) {
  return {to_tree(document), "the op", from_python<std::optional<Device>>(device), costs};
}

// Each row is a document, its measured cycles, and whether those end with the math.
std::vector<detail::calibration::MeasuredOp> measured_ops(py::handle rows, py::handle device,
                                                          const std::optional<Path>& costs) {
  std::vector<detail::calibration::MeasuredOp> ops;
  for (const py::handle row : rows) {
    const py::list parts = items_from(row, 3);
    ops.push_back(
        {call_of(parts[0], device, costs), number_from(parts[1]), from_python<bool>(parts[2])});
  }
  return ops;
}

std::vector<double> time_ops(py::handle rows, py::handle device, const std::optional<Path>& costs,
                             Model model, const Control& control) {
  const auto ops = measured_ops(rows, device, costs);
  std::vector<double> cycles(ops.size());
  without_gil([&] {
    detail::run_parallel(ops.size(), control, [&](std::size_t i, const Control& own) {
      cycles[i] = detail::calibration::timed_cycles_of(ops[i], ops[i].call.costs, model,
                                                       detail::threshold::kOpWork, own);
    });
  });
  return cycles;
}

// The number of pages and their bytes, and for the pages from `first` on a core or a bank each.
auto tensor_pages(py::handle document, const Device& device, std::int64_t first,
                  std::int64_t count) {
  const detail::Json tree = to_tree(document);
  const Core grid = detail::ops::usual_compute_grid(device.data());
  const detail::ops::PlacedTensor tensor{detail::ops::read_tensor({tree, "the tensor"}, grid),
                                         detail::ops::l1_banks_of(grid)};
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

}  // namespace

void bind_ops(py::module_& module) {
  module.def("ttnn_functions", [] {
    std::vector<std::string_view> names;
    for (const detail::ops::Function& function : detail::ops::ttnn_functions())
      names.push_back(function.name);
    return names;
  });
  module.def("lower", [](py::handle document, py::handle device, const std::optional<Path>& costs) {
    const auto call = std::make_shared<const detail::ops::OpCall>(call_of(document, device, costs));
    return without_gil([&] { return lower(Op(call)); });
  });
  module.def("check_op", [](py::handle document, py::handle device) {
    const detail::ops::OpCall call = call_of(document, device, std::nullopt);
    detail::ops::check_model(call.op, call.costs);
    return Op(std::make_shared<const detail::ops::OpCall>(call)).json();
  });
  module.def("tune", tune, WithoutGil());
  module.def("tensor_pages", tensor_pages);
  module.def("time_ops", time_ops);
  module.def(
      "fit_op_costs", [](py::handle rows, py::handle device, const std::optional<Path>& costs,
                         int rounds, const Control& control) {
        const auto ops = measured_ops(rows, device, costs);
        return without_gil([&] { return detail::calibration::fit_op_costs(ops, rounds, control); });
      });
}

}  // namespace npe::bindings
