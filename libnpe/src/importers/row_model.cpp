#include "importers/row_model.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "ops/lower.hpp"
#include "ops/reported_call.hpp"
#include "support/fields.hpp"
#include "support/text.hpp"

namespace npe::detail::importers {
namespace {

using ops::Printed;

// As Signature::report_keys, for every op. So are its memory configs and data types.
constexpr std::string_view kCommonKeys =
    "math_fidelity math_approx_mode fp32_dest_acc_en packer_l1_acc dst_full_sync_en "
    "throttle_level=no_throttle "
    "worker_grid sub_device_id pad_value bfp8_pack_precise preserve_fp32_precision";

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
  if (compute["dst_full_sync_en"].flag() == true) settings.dst_full_sync = true;
  if (const std::vector<Core> corners = call.attributes["sub_core_grids"].cores();
      corners.size() == 2)
    settings.compute_grid =
        std::ranges::max(CoreRange{corners[0], corners[1]}.size(), Core{1, 1}, {},
                         [](Core size) { return std::min(size.column, size.row); });
  for (const Printed& attribute : call.attributes.items) {
    const std::string_view key = attribute.key;
    const bool lists_functions = key == "op_chain" || key == "config" || key == "program_config" ||
                                 key.ends_with("activation") || key.ends_with("activations");
    attribute.for_each([&](const Printed& one) {
      if (lists_functions && one.word.starts_with("UnaryOpType::"))
        settings.activations.push_back(activation_of(one));
      const std::string function = one["op_type"].name();
      const Shape parameters = one["param"].integers();
      if ((parameters == Shape{1} &&
           (function.ends_with("gelu") || function == "exp" || function == "tanh")) ||
          (function == "sigmoid" && parameters == Shape{4, 1}))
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

bool is_default(const Printed& value) {
  const bool is_empty_list = value.word == "SmallVector" && value.items.empty();
  return !value || is_empty_list || value.flag() == false || value.word == "0.0";
}

// An attribute that the model does not know may change the kernels, so it leaves the row without
// one.
void check_attributes(const Printed& attributes, const std::vector<std::string>& known) {
  for (const Printed& one : attributes.items) {
    const std::string key(one.key);
    if (key == "compute_kernel_config" || key == "program_config" || key == "config") {
      check_attributes(one, known);
      continue;
    }
    const bool is_common = key.empty() || key.ends_with("_config") || key.ends_with("dtype") ||
                           (key == "sub_core_grids" && one.cores().size() == 2);
    const auto is_it = [&](const std::string& allowed) {
      return allowed == key || allowed == key + "=" + one.name();
    };
    if (is_common || is_default(one) || std::ranges::any_of(known, is_it)) continue;
    throw InputError(fmt::format("there is no model of its attribute {:.60}{}{:.60}", key,
                                 one.word.empty() ? "" : "=", one.word));
  }
}

// Slices, and ops that pad, print a shape with all its dimensions.
void check_rank(const ops::ReportedCall& call) {
  for (const char* key : {"output_padded_shape", "output_tensor_shape", "output_tensor_end"}) {
    const Shape shape = call.attributes[key].integers();
    const std::int64_t single = std::string_view(key).ends_with("end") ? 0 : 1;
    if (shape.size() > 4 && std::any_of(shape.begin(), shape.end() - 4,
                                        [&](std::int64_t side) { return side != single; }))
      throw InputError(std::string(ops::kHiddenDimensions));
  }
}

npe::Op op_of(const OpsReport& report, const CallCells& cells, const npe::Target& target,
              const RowContext& context, ops::ReportedCall& call) {
  for (const char* column : {"ATTRIBUTES", "CORE COUNT"}) {
    if (!report.has_column(column))
      throw InputError(fmt::format("the report has no column '{}'", column));
  }
  ops::Op& op = call.op;
  const ops::Signature& signature = op.attributes->signature();
  std::vector<std::string> known;
  boost::split(known, fmt::format("{} {}", kCommonKeys, signature.report_keys), boost::is_space());
  check_attributes(call.attributes, known);
  check_rank(call);

  for (const TensorSpec& input : cells.inputs) op.inputs.push_back({input});
  if (op.inputs.size() > signature.inputs.size() &&
      signature.inputs.back().kind != ops::Parameter::repeated && call.ends_with_output())
    op.inputs.pop_back();
  op.outputs.resize(1);
  op.settings = settings_of(cells, call);
  if (context.is_traced) op.settings.traced = true;
  for (std::size_t i = 0;
       signature.reads_values && i < std::min(context.values.size(), op.inputs.size()); ++i)
    op.inputs[i].values = context.values[i];
  const std::shared_ptr<ops::Attributes> attributes = op.attributes->copy();
  attributes->from_report(call);
  // A row's function may be another op's, as is a unary op that adds a scalar.
  if (std::ranges::count(ops::all_functions(), op.function) == 0)
    throw InputError(fmt::format("there is no model of the function {:.60}", op.function));
  const auto named = ops::call_of(op.function).attributes;
  op.attributes = &named->signature() == &signature ? attributes : named;
  call.guess_shards(target.device().banks());
  if (!op.outputs.back().input) {
    op.outputs.back().dtype = call.output.type;
    op.outputs.back().memory = call.output.memory;
  }

  const auto made = std::make_shared<ops::DeviceOp>(std::move(op), target, "");
  made->has_run = true;
  made->origin = report.path.filename().string();
  if (report.known_flow && made->outputs.back().shape != call.output.shape)
    throw InputError("there is no model of a call that gives this output");
  ops::check_model(*made);
  return npe::Op(made);
}

}  // namespace

Modelled model_row(const OpsReport& report, const CallCells& cells, const ReportedTarget& target,
                   const RowContext& context) {
  if (!cells.is_on_device) return {{}, "it does not run on the device", {}};
  Modelled made;
  const std::optional<ops::Op> op = call_coded(cells.code);
  try {
    if (!cells.problem.empty()) throw InputError(cells.problem);
    const Core grid = grid_of(cells, target);
    ops::ReportedCall call{op.value_or(ops::Op{}),
                           cells.outputs.back(),
                           Printed::parse(cells.attributes),
                           kernel_names(cells.compute_kernels),
                           kernel_names(cells.data_kernels),
                           cells.cores.value_or(area(grid)),
                           grid,
                           context.shards,
                           cells.cores.has_value() || !report.known_flow,
                           cells.outputs,
                           cells.factory,
                           target.position};
    // Even an op without a model may show the shards of the next one's input.
    for (const char* key :
         {"output_mem_config", "output_memory_config", "memory_config", "mem_config"})
      ops::take_shards(call.output, call.attributes[key].sharded_memory());
    made.output_memory = call.output.memory;
    if (op) made.op = op_of(report, cells, target.target, context, call);
    if (made.op) made.output_memory = made.op->data().outputs.back().memory;
  } catch (const InputError& error) {
    made.reason = error.what();
  }
  if (!op) made.reason = "there is no model of this op";
  return made;
}

}  // namespace npe::detail::importers
