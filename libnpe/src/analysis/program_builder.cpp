#include "npe/program_builder.hpp"

#include "analysis/op.hpp"
#include "device/config.hpp"
#include "program/draft.hpp"
#include "program/rewrites.hpp"
#include "writers/trace_writer.hpp"

namespace npe {

ProgramBuilder::ProgramBuilder(const std::string& device, bool profiled)
    : draft_(std::make_shared<detail::Draft>(detail::make_system(detail::load_device(device)),
                                             profiled)) {}

Core ProgramBuilder::grid() const { return draft_->grid(); }

void ProgramBuilder::add_queue(const std::string& name, std::int64_t slots) {
  draft_->add_queue(name, slots);
}

Kernel ProgramBuilder::kernel(Core core, const std::string& proc, int chip) {
  return draft_->kernel(core, proc, chip);
}

OpResult ProgramBuilder::simulate(Model model) const {
  detail::EvaluateOptions options;
  options.model = model;
  options.keep_transfers = true;
  return detail::evaluate(detail::written_op(draft_->system(), draft_->finish(), "program"),
                          options)
      .result;
}

void ProgramBuilder::save_trace(const std::filesystem::path& folder, const std::string& op_name,
                                std::int64_t op_id) const {
  detail::Program program = draft_->finish();
  detail::separate_signals(program);
  const auto outcome =
      detail::simulate(program, draft_->system().device, {.keep_step_times = true});
  detail::write_trace(folder, {draft_->system(), program, outcome}, op_name, op_id);
}

}  // namespace npe
