// The plan of a run or of one op, and an op's advice.

#include "npe/plan.hpp"

#include "analysis/answers.hpp"
#include "module.hpp"

namespace npe::bindings {
namespace {

// `estimate` is None, or is called as PlanOptions::estimate is.
RunPlan plan_of_run(const OpSet& ops, PlanOptions options, py::handle estimate,
                    const Control& control) {
  if (!estimate.is_none()) {
    options.estimate = [estimate](const std::vector<Op>& batch, bool is_rough) {
      const py::gil_scoped_acquire gil;
      return from_python<std::vector<Estimate>>(estimate(batch, is_rough));
    };
  }
  return without_gil([&] { return plan(ops, options, control); });
}

RunPlan plan_of_program(const Program& program, const PlanOptions& options,
                        const Control& control) {
  const std::optional<Op> op = program.op();
  if (!op) throw InputError("only a ttnn op has such a plan");
  return plan(*op, options, control);
}

}  // namespace

void bind_plan(py::module_& module) {
  module.def("plan_run", plan_of_run);
  module.def("findings_of", detail::analysis::findings_of, WithoutGil());
  module.def("plan_op", plan_of_program, WithoutGil());
}

}  // namespace npe::bindings
