// Microbenchmarks, and the fit to their measurements.

#include <nlohmann/json.hpp>

#include "analysis/answers.hpp"
#include "calibration/calibrate.hpp"
#include "calibration/measure.hpp"
#include "module.hpp"
#include "support/parallel.hpp"

namespace npe::bindings {
namespace {

std::vector<detail::PatternSpec> specs_from(py::handle list) {
  std::vector<detail::PatternSpec> specs;
  for (const py::handle spec : list) {
    const detail::Json tree = to_tree(spec);
    specs.push_back(detail::read_pattern_spec({tree, "the pattern"}));
  }
  return specs;
}

// A device, with the costs of the benchmarks' kernels on it.
struct Testbed {
  detail::Device device;
  detail::KernelCosts costs;
};

Testbed make_testbed(const Device& device, const std::optional<Path>& kernel_costs) {
  return {device.data(), detail::load_kernel_costs(device.arch(), kernel_costs)};
}

template <class Measure>
auto measure_each(py::handle list, const Control& control, const Measure& measure) {
  const std::vector<detail::PatternSpec> specs = specs_from(list);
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
    return detail::flit_count(spec, bed.device, bed.costs);
  });
}

std::vector<double> time_patterns(const Testbed& bed, py::handle specs, Model model,
                                  const Control& control) {
  return measure_each(specs, control, [&](const auto& spec, const Control& own) {
    return detail::measured_cycles_of(spec, bed.device, bed.costs, model, own);
  });
}

// For each spec: its cycles, bytes per cycle, mean latency and result.
auto run_patterns(Testbed bed, py::handle specs, Model model, const Control& control) {
  bed.costs.full_grid = {};  // That of the measured card.
  const auto measure = [&](const detail::PatternSpec& spec, const Control& own) {
    const detail::Benchmark benchmark = detail::build_benchmark(spec, bed.device, bed.costs);
    const Run run =
        simulate(detail::make_program(benchmark.program, {spec.pattern, {}, {}, {}}), {model}, own);
    const std::vector<TransferResult> all = transfers(run, own);
    double latency_cycles = 0;
    for (const TransferResult& one : all)
      latency_cycles += static_cast<double>(one.end - one.start);
    const auto [cycles, rate] = detail::figures_of(benchmark, run.data());
    return std::tuple(cycles, rate, latency_cycles / static_cast<double>(all.size()),
                      statistics(run, own));
  };
  return measure_each(specs, control, measure);
}

auto calibrate(const Device& device, const std::optional<Path>& kernel_costs, py::handle specs,
               const std::vector<double>& cycles, const std::vector<Path>& traces, int rounds,
               const Control& control) {
  detail::CalibrationJob job{.device = device.data(),
                             .costs = detail::load_kernel_costs(device.arch(), kernel_costs),
                             .rows = {},
                             .traces = traces,
                             .rounds = rounds,
                             .control = control};
  for (const detail::PatternSpec& spec : specs_from(specs))
    job.rows.push_back({spec, cycles.at(job.rows.size())});
  const detail::Calibration fit = without_gil([&] { return detail::calibrate(job); });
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
