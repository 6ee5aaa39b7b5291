#include "importers/report_ops.hpp"

#include <cmath>
#include <map>

#include "ops/lower.hpp"
#include "ops/reported_call.hpp"
#include "support/fields.hpp"
#include "support/text.hpp"

namespace npe::detail::importers {
namespace {

using ops::Printed;

constexpr int kWormholeColumns = 8;
constexpr int kBlackholeRows = 10;

// None if no op is large enough to show it.
std::optional<Core> compute_grid_of(const OpsReport& report) {
  const auto count = static_cast<int>(report.most_cores);
  for (const CallCells& cells : report.cells) {
    const std::size_t start = cells.attributes.find("'worker_grid'");
    if (start == std::string::npos) continue;
    const auto corners =
        Printed::parse(std::string_view(cells.attributes).substr(start, 200))["worker_grid"]
            .cores();
    if (corners.size() == 2 && area(CoreRange{{}, corners[1]}.size()) == count)
      return CoreRange{{}, corners[1]}.size();
  }
  if (count > kWormholeColumns * kBlackholeRows && count % kBlackholeRows == 0)
    return Core{count / kBlackholeRows, kBlackholeRows};
  if (count % kWormholeColumns == 0 && count / kWormholeColumns <= kBlackholeRows)
    return Core{kWormholeColumns, count / kWormholeColumns};
  const auto rows =
      static_cast<int>(divisors_of(count, static_cast<std::int64_t>(std::sqrt(count))).front());
  return count / rows <= 2 * rows ? std::optional(Core{count / rows, rows}) : std::nullopt;
}

npe::Device device_of(const OpsReport& report, std::optional<Core> grid,
                      std::vector<Warning>& warnings) {
  for (const std::string& arch : report.archs) {
    if (arch != "blackhole" && arch != "wormhole_b0")
      throw InputError(
          fmt::format("{} is of a {}; name a device for it", report.path.string(), arch));
  }
  if (report.archs.contains("blackhole") || (grid && grid->column > kWormholeColumns))
    return npe::Device("P150");
  if (report.archs.empty())
    warnings.push_back(
        {"device-guessed",
         "the report does not name its chip, so a Wormhole is assumed; give --device"});
  return npe::Device(grid == Core{8, 7} ? "N300" : "N150");
}

std::vector<std::string> kernel_names(std::string_view sources) {
  std::vector<std::string> names;
  Printed::parse(sources).for_each([&](const Printed& one) {
    if (one.word.ends_with(".cpp"))
      names.push_back(std::filesystem::path(one.word).stem().string());
  });
  return names;
}

// `add` for `UnaryOpType::ADD_UNARY_SFPU`.
std::string activation_of(const Printed& type) {
  std::string name = type.name();
  if (name.ends_with("_unary_sfpu")) name.erase(name.rfind("_unary_sfpu"));
  return name.starts_with("unary_") ? name.substr(name.find('_') + 1) : name;
}

ops::Settings settings_of(const CallCells& cells, const ops::ReportedCall& call) {
  const Printed& compute = call.attributes["compute_kernel_config"];
  ops::Settings settings{.compute_grid = call.grid,
                         .fp32_dest_acc = compute["fp32_dest_acc_en"].flag(),
                         .packer_l1_acc = compute["packer_l1_acc"].flag()};
  if (const std::string fidelity =
          compute["math_fidelity"] ? compute["math_fidelity"].name() : cells.fidelity;
      !fidelity.empty())
    at_place("fidelity", [&] { settings.fidelity = value_named<ops::Fidelity>(fidelity); });
  if (call.is_old) settings.older_kernels.push_back(ops::OlderKernel::barrier_per_write);
  for (const Printed& attribute : call.attributes.items) {
    const std::string_view key = attribute.key;
    const bool lists_functions = key == "op_chain" || key == "config" || key == "program_config" ||
                                 key.ends_with("activation") || key.ends_with("activations");
    attribute.for_each([&](const Printed& one) {
      if (lists_functions && one.word.starts_with("UnaryOpType::"))
        settings.activations.push_back(activation_of(one));
      if (one["op_type"].name().ends_with("gelu") && one["param"].integers() == Shape{1})
        settings.approximate = true;
    });
  }
  return settings;
}

std::optional<ops::Op> call_coded(std::string_view code) {
  for (const auto& op : ops::all_ops()) {
    for (const auto& [known, function] : op->signature().op_codes) {
      if (known == code) return ops::Op{std::string(function), op};
    }
  }
  return std::nullopt;
}

// What equal rows with equal shards come to.
struct Modelled {
  std::optional<npe::Op> op;
  std::string reason;
  std::optional<MemoryConfig> output_memory;
};

class RowModeller {
 public:
  RowModeller(const OpsReport& report, npe::Target target, Core grid)
      : report_(report), target_(std::move(target)), grid_(grid) {}

  Modelled model(const CallCells& cells, std::vector<std::optional<MemoryConfig>> inherited) const {
    if (!cells.is_on_device) return {{}, "it does not run on the device", {}};
    Modelled made;
    const std::optional<ops::Op> op = call_coded(cells.code);
    try {
      if (!cells.problem.empty()) throw InputError(cells.problem);
      ops::ReportedCall call{op.value_or(ops::Op{}),
                             cells.outputs.back(),
                             Printed::parse(cells.attributes),
                             kernel_names(cells.compute_kernels),
                             kernel_names(cells.data_kernels),
                             cells.cores.value_or(area(grid_)),
                             grid_,
                             target_.device().arch(),
                             !report_.has_program_hash,
                             std::move(inherited)};
      // Even an op without a model may show the shards of the next one's input.
      for (const char* key :
           {"output_mem_config", "output_memory_config", "memory_config", "mem_config"})
        ops::take_shards(call.output, call.attributes[key].sharded_memory());
      made.output_memory = call.output.memory;
      if (op) made.op = complete(cells, call);
      if (made.op) made.output_memory = made.op->data().output().memory;
    } catch (const InputError& error) {
      made.reason = error.what();
    }
    if (!op) made.reason = "there is no model of this op";
    return made;
  }

 private:
  npe::Op complete(const CallCells& cells, ops::ReportedCall& call) const {
    ops::Op& op = call.op;
    for (const TensorSpec& input : cells.inputs) op.inputs.push_back({input});
    op.outputs.resize(1);
    op.settings = settings_of(cells, call);
    const std::shared_ptr<ops::Attributes> attributes = op.attributes->copy();
    attributes->from_report(call);
    // A row's function may be another op's, as is a unary op that adds a scalar.
    const auto named = ops::call_of(op.function).attributes;
    op.attributes = &named->signature() == &attributes->signature() ? attributes : named;
    call.guess_shards(target_.device().banks());
    op.outputs[0].dtype = call.output.type;
    op.outputs[0].memory = call.output.memory;

    const auto made = std::make_shared<ops::DeviceOp>(std::move(op), target_, "");
    made->has_run = true;
    made->origin = report_.path.filename().string();
    ops::check_model(*made);
    return npe::Op(made);
  }

  const OpsReport& report_;
  npe::Target target_;
  Core grid_;
};

}  // namespace

graph::OpSet model_report(const OpsReport& report, const ReadOptions& options) {
  if (report.rows.empty() || !report.has_calls)
    throw InputError(report.path.string() +
                     ": an ops_perf_results report has rows, with an OP CODE and tensors");
  for (const ReportRow& row : report.rows) {
    if (!row.problem.empty()) throw InputError(row.problem);
  }
  std::vector<Warning> warnings;
  const std::optional<Core> grid = compute_grid_of(report);
  const npe::Device device = options.device ? *options.device : device_of(report, grid, warnings);
  if (report.clocked_arch && report.clocked_arch != device.arch()) {
    warnings = {{"device-mismatch",
                 fmt::format("the report's clock is not that of {}; give --device {}",
                             device.name(), report.clocked_arch == "blackhole" ? "P150" : "N150")}};
  }
  const Core all_but_a_row{static_cast<int>(device.columns().size()),
                           std::max(1, static_cast<int>(device.rows().size()) - 1)};
  const RowModeller modeller(report, npe::Target(device, options.kernel_costs),
                             grid.value_or(all_but_a_row));

  const auto flow = std::make_shared<graph::Flow>(infer_flow(report));
  graph::OpSet set{flow, true};
  std::map<std::pair<std::size_t, std::string>, std::pair<Modelled, std::size_t>> by_shards;
  std::map<std::pair<std::size_t, std::string>, std::size_t> by_content;
  for (std::size_t i = 0; i < report.rows.size(); ++i) {
    Call& call = flow->calls[i];
    if (call.name.empty()) call.name = "UnknownOP";
    const std::size_t cells = report.rows[i].cells;
    std::vector<std::optional<MemoryConfig>> inherited(report.cells[cells].inputs.size());
    for (std::size_t input = 0; input < call.inputs.size(); ++input) {
      const TensorSpec& spec = flow->tensors[call.inputs[input].tensor].spec;
      if (spec.is_sharded() && !spec.lacks_shards()) inherited[input] = spec.memory;
    }
    std::string shards;
    append_bytes(inherited, shards);
    const auto [entry, is_new] = by_shards.try_emplace({cells, shards});
    auto& [modelled, index] = entry->second;
    if (is_new) modelled = modeller.model(report.cells[cells], std::move(inherited));
    std::vector<graph::Node>& nodes = modelled.op ? set.ops : set.unmodelled;
    if (is_new) {
      const std::string content =
          modelled.op ? modelled.op->data().call.content() : modelled.reason;
      index = by_content.try_emplace({cells, content}, nodes.size()).first->second;
    }
    if (index == nodes.size()) nodes.push_back({{}, {}, modelled.op, modelled.reason, warnings});
    nodes[index].calls.push_back(static_cast<std::int64_t>(i));
    if (nodes[index].calls.size() == 1) set.label(nodes[index]);
    if (!call.outputs.empty())
      ops::take_shards(flow->tensors[call.outputs.back()].spec, modelled.output_memory);
  }
  return set;
}

}  // namespace npe::detail::importers
