// Microbenchmarks, and the fit to their measurements.

#include <nlohmann/json.hpp>

#include "analysis/bench_point.hpp"
#include "calibration/calibrate.hpp"
#include "calibration/measure.hpp"
#include "module.hpp"
#include "support/parallel.hpp"

namespace npe::bindings {
namespace {

std::vector<detail::patterns::PatternSpec> specs_from(py::handle list) {
  std::vector<detail::patterns::PatternSpec> specs;
  for (const py::handle spec : list) {
    const detail::Json tree = to_tree(spec);
    specs.push_back(detail::patterns::read_pattern_spec({tree, "the pattern"}));
  }
  return specs;
}

// A device, with the costs of the benchmarks' kernels on it.
struct Testbed {
  detail::device::Device device;
  detail::program::KernelCosts costs;
};

Testbed make_testbed(const Device& device, const std::optional<Path>& kernel_costs) {
  return {device.data(), detail::program::load_kernel_costs(device.arch(), kernel_costs)};
}

template <class Measure>
auto measure_each(py::handle list, const Control& control, const Measure& measure) {
  const std::vector<detail::patterns::PatternSpec> specs = specs_from(list);
  std::vector<decltype(measure(specs.front(), control))> results(specs.size());
  without_gil([&] {
    detail::run_parallel(specs.size(), control, [&](std::size_t i, const Control& own) {
      results[i] = measure(specs[i], own);
    });
  });
  return results;
}

std::vector<std::int64_t> count_flits(const Testbed& bed, py::handle specs) {
  return measure_each(specs, control_of(py::none()), [&](const auto& spec, const Control& /*own*/) {
    return detail::calibration::flit_count(spec, bed.device, bed.costs);
  });
}

std::vector<double> time_patterns(const Testbed& bed, py::handle specs, Model model,
                                  const Control& control) {
  return measure_each(specs, control, [&](const auto& spec, const Control& own) {
    return detail::calibration::measured_cycles_of(spec, bed.device, bed.costs, model, own);
  });
}

// For each spec, the fields of an npe.BenchPoint that follow its parameters.
auto run_patterns(Testbed bed, py::handle specs, Model model, const Control& control) {
  bed.costs.full_grid = {};  // That of the measured card.
  return measure_each(
      specs, control, [&](const detail::patterns::PatternSpec& spec, const Control& own) {
        const detail::analysis::BenchPoint point =
            detail::analysis::run_pattern(spec, bed.device, bed.costs, model, own);
        return std::tuple(point.cycles, point.bytes_per_cycle, point.latency_cycles, point.result,
                          point.accepted_load, point.p99_latency_cycles, point.saturated,
                          point.cycles_range);
      });
}

auto calibrate(const Device& device, const std::optional<Path>& kernel_costs, py::handle specs,
               const std::vector<double>& cycles, const std::vector<Path>& traces, int rounds,
               const Control& control) {
  detail::calibration::CalibrationJob job{
      .device = device.data(),
      .costs = detail::program::load_kernel_costs(device.arch(), kernel_costs),
      .rows = {},
      .traces = traces,
      .rounds = rounds,
      .control = control};
  for (const detail::patterns::PatternSpec& spec : specs_from(specs))
    job.rows.push_back({spec, cycles.at(job.rows.size())});
  const detail::calibration::Calibration fit =
      without_gil([&] { return detail::calibration::calibrate(job); });
  return std::pair(fit.device, fit.costs);
}

}  // namespace

void bind_patterns(py::module_& module) {
  py::class_<Testbed>(module, "Testbed")
      .def(py::init(&make_testbed))
      .def("count_flits", count_flits)
      .def("time", time_patterns)
      .def("run", run_patterns);
  module.def("calibrate", calibrate);
}

}  // namespace npe::bindings
