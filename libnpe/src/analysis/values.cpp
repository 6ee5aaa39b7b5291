// Making a Device, a Trace, a Program and a Run. answers.cpp has what can be asked of a Run.

#include <fmt/format.h>

#include "analysis/load.hpp"
#include "device/config.hpp"
#include "ops/change.hpp"
#include "ops/lower.hpp"
#include "ops/op.hpp"
#include "program/assembler.hpp"
#include "program/data_flow.hpp"
#include "program/sampling.hpp"
#include "run/common_op.hpp"
#include "search/port.hpp"
#include "support/thresholds.hpp"
#include "whatif/change.hpp"
#include "writers/trace_writer.hpp"

namespace npe {
namespace {

detail::trace::RunFolder only_op_in(const std::filesystem::path& path) {
  detail::trace::RunFolder run = detail::trace::find_ops(path);
  if (run.ops.size() == 1) return run;
  throw InputError(
      fmt::format("{} holds {} ops; name one op's file", path.string(), run.ops.size()));
}

}  // namespace

Device::Device(const std::string& name_or_file) {
  std::string config;
  data_ = std::make_shared<const detail::device::Device>(
      detail::device::load_device(name_or_file, &config));
  config_ = std::make_shared<const std::string>(std::move(config));
  source_ = detail::device::is_builtin_device(name_or_file)
                ? name_or_file
                : std::filesystem::absolute(name_or_file).string();
}

const std::string& Device::name() const { return data_->name; }
const std::string& Device::arch() const { return data_->arch; }
int Device::chips() const { return data_->chip_count(); }
std::vector<int> Device::columns() const { return data_->worker_columns(); }
std::vector<int> Device::rows() const { return data_->worker_rows(); }
int Device::banks() const { return static_cast<int>(data_->dram_banks().size()); }
double Device::constant(const std::string& name) const {
  return data_->constants.*detail::device::constant_spec(name).member;
}

std::vector<std::string> devices() {
  std::vector<std::string> names;
  for (const detail::device::EmbeddedFile& file : detail::device::embedded_devices())
    names.emplace_back(file.name);
  return names;
}

const std::string& Trace::name() const { return data_->label.name; }
std::vector<Warning> Trace::warnings() const { return data_->trace.warnings.list(); }
std::int64_t Trace::event_count() const {
  std::int64_t count = 0;
  for (const detail::trace::Stream& stream : data_->trace.streams)
    count += std::ssize(stream.events);
  return count;
}

std::optional<Op> Program::op() const { return data_->call; }
const std::string& Program::name() const { return data_->label.name; }
std::optional<Program> Program::baseline() const { return data_->baseline; }
std::vector<CarriedRead> Program::carried_reads() const {
  return detail::program::find_carried_reads(data_->program);
}

Cycle Run::predicted_cycles() const { return program_.data().evidence.padded(data_->end); }

Trace read_trace(const std::filesystem::path& path, const ReadOptions& options,
                 const Control& control) {
  const detail::trace::RunFolder run = only_op_in(path);
  return Trace(std::make_shared<const detail::analysis::LoadedTrace>(
      detail::analysis::Loader(run.folder, options).read_trace(run.ops.front(), control)));
}

Program reconstruct(const Trace& trace, Replay replay, const RunOptions& options,
                    const Control& control) {
  return detail::analysis::reconstruct_op(trace.data(), replay, options, control);
}

Program apply(const Program& program, const Change& change) {
  const detail::run::LoadedOp& op = program.data();
  if (op.alike_calls) return op.alike_calls->changed_call(program, change, apply);
  std::vector<Change> changes = op.changes;
  changes.push_back(change);
  detail::whatif::check(change);
  if (op.call) {
    return detail::run::make_program(detail::search::ported(*op.call, change), op.label,
                                     op.baseline.value_or(program), std::move(changes));
  }
  if (detail::ops::changes_call(change)) {
    throw InputError(
        "changing tensors, core grids, fidelities or program configs needs the ttnn call, which "
        "this input does not show. Give a graph, an op file or an ops report, or keep the report "
        "beside the traces");
  }
  detail::program::Program changed = op.program;
  detail::reconstruct::Evidence evidence = op.evidence;
  detail::Warnings warnings = op.warnings;
  warnings.merge(detail::reconstruct::change_with_evidence(change, changed, evidence));
  return detail::run::make_program(std::move(changed), op.label, std::move(warnings),
                                   op.baseline.value_or(program), std::move(changes),
                                   std::move(evidence));
}

Run simulate(const Program& program, const RunOptions& options, const Control& control) {
  return {program, program.data().outcome(options, control)};
}

Cycle extrapolated_cycles(const Program& program, Model model, const Control& control) {
  const detail::run::LoadedOp& op = program.data();
  const auto cycles_of = [&](const Program& one) {
    return simulate(one, {model, false}, control).predicted_cycles();
  };
  double cycles = 0;
  try {
    detail::program::settle([&](detail::program::Budget budget) {
      detail::Warnings warnings;
      auto samples = detail::program::sample(op.program, budget, warnings);
      double work = 0;
      cycles = samples.size() == 1 ? static_cast<double>(cycles_of(program)) : 0;
      for (auto& [weight, sample] :
           std::span(samples).first(samples.size() == 1 ? 0 : samples.size())) {
        work += detail::program::work_of(sample);
        cycles += weight * static_cast<double>(
                               cycles_of(detail::run::make_program(std::move(sample), op.label)));
      }
      return std::pair(cycles, work);
    });
  } catch (const SimulationError&) {
    return cycles_of(program);  // Its processors nest their loops differently, so none can be cut.
  }
  return detail::device::whole_cycles(cycles);
}

void save_trace(const Program& program, const std::filesystem::path& folder, std::int64_t op_id,
                Dialect dialect, const Control& control) {
  if (const detail::run::LoadedOp& op = program.data(); op.call) {
    const std::vector<Op> parts = detail::ops::parts_of(op.call->data());
    for (const Op& part : parts) {
      save_trace(detail::run::make_program(part, {part.function(), {}, {}, {}}, {}, op.changes),
                 folder, op_id++, dialect, control);
    }
    if (!parts.empty()) return;
  }
  if (const detail::run::LoadedOp& op = program.data(); op.call && !op.call->data().is_unrolled) {
    const auto whole = std::make_shared<detail::ops::DeviceOp>(op.call->data());
    whole->call.settings.extrapolate = false;
    whole->is_unrolled = true;
    return save_trace(detail::run::make_program(Op(whole), op.label, op.baseline, op.changes),
                      folder, op_id, dialect, control);
  }
  detail::writers::write_trace(folder, program.data().program, program.data().evidence,
                               program.name(), op_id, dialect, control);
}

ProgramBuilder::ProgramBuilder(const std::string& device, bool profiled)
    : ProgramBuilder(Device(device), profiled) {}

ProgramBuilder::ProgramBuilder(const Device& device, bool profiled)
    : assembler_(std::make_shared<detail::program::Assembler>(
          detail::device::make_system(device.data()), profiled)) {}

Core ProgramBuilder::grid() const { return assembler_->grid(); }

void ProgramBuilder::add_queue(const std::string& name, std::int64_t slots) {
  assembler_->add_queue(name, slots);
}

Kernel ProgramBuilder::kernel(Core core, const std::string& proc, int chip) {
  return assembler_->kernel(core, proc, chip);
}

Program ProgramBuilder::build(const std::string& name) const {
  return detail::run::make_program(assembler_->finish(), {name, {}, {}, {}});
}

OpResult ProgramBuilder::simulate(Model model) const {
  const Run run = npe::simulate(build(), {model});
  OpResult result = statistics(run);
  result.transfers = transfers(run);
  return result;
}

void ProgramBuilder::save_trace(const std::filesystem::path& folder, const std::string& op_name,
                                std::int64_t op_id) const {
  npe::save_trace(build(op_name), folder, op_id);
}

}  // namespace npe
