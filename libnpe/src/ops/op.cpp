#include "ops/op.hpp"

#include <fmt/format.h>

#include <regex>

#include "support/fields.hpp"
#include "support/text.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::size_t kMostRepeatedInputs = 64;

void take_choice(const OutputChoice& choice, const DeviceOp& op, kernels::Output& output) {
  if (choice.shape && *choice.shape != output.shape)
    throw InputError(fmt::format("shape: {} gives another shape; leave this out", op.function));
  if (choice.input) {
    if (*choice.input < 0 || *choice.input >= std::ssize(op.inputs) ||
        op.inputs[*choice.input].shape != output.shape ||
        op.inputs[*choice.input].is_tiled != output.is_tiled)
      throw InputError("input: only an input of the output's shape and layout can be updated");
    output = {op.inputs[*choice.input], *choice.input};
    if (choice.dtype || choice.memory)
      throw InputError("an input that is updated in place keeps its dtype and its memory");
  }
  output.type = choice.dtype.value_or(output.type);
  output.memory = choice.memory.value_or(output.memory);
}

// The widest one within its cores that has a core for each shard, if there is any.
void gather_into_rectangle(TensorSpec& spec) {
  const CoreRange bounds = spec.memory.bounds();
  if (spec.memory.sharding != Sharding::width || spec.memory.cores.size() != 1) return;
  const std::int64_t columns = divisors_of(spec.shard_columns(), bounds.size().column).front();
  const std::int64_t rows = spec.shard_columns() / columns;
  if (rows > bounds.size().row) return;
  spec.memory.cores[0].last = {bounds.first.column + static_cast<int>(columns) - 1,
                               bounds.first.row + static_cast<int>(rows) - 1};
}

void check_activation_parameters(std::string_view text) {
  static const std::regex kParameters(
      R"((\(-?[\d.]{1,20}(e[-+]?\d{1,3})?(, -?[\d.]{1,20}(e[-+]?\d{1,3})?){0,2}\))?)");
  const std::string rest(text.substr(activation_name(text).size(), 100));
  if (!std::regex_match(rest, kParameters))
    throw InputError(fmt::format("'{:.60}' is not of the form leaky_relu(0.1)", text));
}

void check_dram_capacity(const Launch& op) {
  constexpr double kBytesPerMib = 1 << 20;
  double bytes = 0;
  const auto count = [&](const TensorSpec& spec) {
    if (!spec.memory.is_l1) bytes += as_real(spec.pages()) * as_real(spec.page_bytes());
  };
  std::ranges::for_each(op.inputs, count);
  for (const kernels::Output& output : op.outputs) {
    if (!output.updated_input) count(output);
  }
  const double room = op.device.constants.dram_bank_mib * kBytesPerMib *
                      as_real(std::ssize(op.device.dram_banks()));
  if (bytes <= room || room == 0) return;
  throw InputError(fmt::format("the op's tensors need {:.0f} bytes of DRAM, and {} has {:.0f}",
                               bytes, op.device.name, room));
}

}  // namespace

std::string Op::content() const {
  std::string bytes;
  append_bytes(function, bytes);
  append_bytes(inputs, bytes);
  for (const kernels::Input& input : inputs) {
    append_bytes(input.name, bytes);
    append_bytes(input.values, bytes);
  }
  append_bytes(outputs, bytes);
  append_bytes(settings, bytes);
  attributes->append_content(bytes);
  return bytes;
}

void name_inputs(const std::string& function, const Signature& signature,
                 std::vector<kernels::Input>& inputs) {
  const std::vector<Parameter>& parameters = signature.inputs;
  const bool repeats = parameters.back().kind == Parameter::repeated;
  const auto is_given = [&](std::string_view name) {
    return std::ranges::count(inputs, name, &kernels::Input::name);
  };
  std::vector<std::string_view> names;
  std::ranges::transform(parameters, std::back_inserter(names), &Parameter::name);
  const std::size_t most = repeats ? kMostRepeatedInputs : names.size();
  if (inputs.size() > most)
    throw InputError(fmt::format("{} takes at most {}, not {}", function, most, inputs.size()));
  for (kernels::Input& input : inputs) {
    const auto next = std::ranges::find_if(parameters, [&](const Parameter& one) {
      return (one.kind == Parameter::repeated || is_given(one.name) == 0) &&
             (one.kind != Parameter::like_first || input.shape == inputs[0].shape);
    });
    if (input.name.empty() && next == parameters.end())
      throw InputError(fmt::format("{} has no further input of that shape", function));
    input.name = input.name.empty() ? next->name : names[position_among(input.name, names)];
  }
  for (const auto& [name, kind] : parameters) {
    if (is_given(name) == 0 && (kind == Parameter::required || kind == Parameter::repeated))
      throw InputError(fmt::format("{} needs its {}", function, name));
    if (is_given(name) > 1 && kind != Parameter::repeated)
      throw InputError(fmt::format("{} is given twice", name));
  }
  std::ranges::stable_sort(
      inputs, {}, [&](const kernels::Input& one) { return position_among(one.name, names); });
}

std::vector<TensorSpec> Attributes::infer(const DeviceOp& op) { return {op.inputs[0]}; }

DeviceOp::DeviceOp(Op given, npe::Target on, std::string place)
    : call(std::move(given)), target(std::move(on)), origin(std::move(place)) {
  at_place(origin, [&] {
    function = call.function;
    device = target.device().data();
    for (const auto& [name, value] : target.data().constants)
      device.constants.*device::constant_spec(name).member = value;
    grid = call.settings.compute_grid.value_or(tensor::usual_compute_grid(device));
    const std::shared_ptr<Attributes> own = call.attributes->copy();
    attributes = own;
    const Core shard_grid = own->shard_grid().value_or(grid);

    at_place("inputs", [&] { name_inputs(function, own->signature(), call.inputs); });
    inputs = call.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      at_place(fmt::format("inputs[{}]", i), [&] {
        complete_shards(inputs[i], shard_grid);
        inputs[i].check();
      });
    }
    add_outputs(own->infer(*this), shard_grid);
    choose_compute();
    own->choose(*this);
    at_place("output", [&] { std::ranges::for_each(outputs, &TensorSpec::check); });
    fit_grid();
  });
}

void DeviceOp::add_outputs(std::vector<TensorSpec> usual, Core shard_grid) {
  if (call.outputs.size() > usual.size())
    throw InputError(fmt::format("outputs: {} has only {}", function, usual.size()));
  call.outputs.resize(usual.size());
  for (std::size_t i = 0; i < usual.size(); ++i) {
    at_place("output", [&] {
      take_choice(call.outputs[i], *this, outputs.emplace_back(kernels::Output{usual[i]}));
      complete_shards(outputs.back(), shard_grid);
    });
  }
}

// Shards that are left open take only the cores that they need, and in DRAM one bank each.
void DeviceOp::complete_shards(TensorSpec& spec, Core shard_grid) const {
  const bool is_open = spec.lacks_shards();
  const auto banks = static_cast<int>(std::max<std::size_t>(1, device.dram_banks().size()));
  spec.complete(spec.memory.is_l1 ? shard_grid : Core{banks, 1});
  if (!is_open) return;
  if (attributes->signature().shards_in_rectangle) gather_into_rectangle(spec);
  tensor::drop_idle_cores(spec);
}

void DeviceOp::choose_compute() {
  const Settings& settings = call.settings;
  const bool is_wide = output().element_bytes() == 4;
  fidelity = settings.fidelity.value_or(Fidelity::hifi4);
  fp32_dest_acc = settings.fp32_dest_acc.value_or(is_wide);
  packer_l1_acc = settings.packer_l1_acc.value_or(!is_wide);
  approximates = settings.approximate.value_or(false);
  dst_full_sync = settings.dst_full_sync.value_or(false);
  is_unrolled = settings.extrapolate == false;
  is_traced = settings.traced.value_or(false);
  older_kernels = settings.older_kernels;
  before_release(kernels::kFlushingRelease, OlderKernel::barrier_per_write);
  // An op file has no release, so those writers stand for one that had them.
  release =
      std::min(target.data().release,
               uses(OlderKernel::barrier_per_write) ? kernels::kFlushingRelease - 1 : INT32_MAX);
  // An activation is a unary function, or a binary one with a scalar, on the vector engine.
  for (const std::string& name : settings.activations) {
    at_place("activations", [&] {
      check_activation_parameters(name);
      functions.push_back(kernels::element_function(activation_name(name)));
    });
    if (name.starts_with("gelu(")) approximates = name == "gelu(1)";
    const std::string_view own = functions.back().name;
    if (functions.back().operands > 1 && own != "pow") functions.back() = kernels::with_scalar(own);
  }
}

// A card's harvesting is its own, so a grid that only a whole chip has is taken as proof of one.
void DeviceOp::fit_grid() {
  Core needed = grid;
  const auto include = [&](Core end) {
    needed = {std::max(needed.column, end.column), std::max(needed.row, end.row)};
  };
  const auto include_shards = [&](const TensorSpec& spec) {
    const Core last = spec.memory.bounds().last;
    if (spec.is_in_shards_of_l1()) include({last.column + 1, last.row + 1});
  };
  include(program_grid);
  std::ranges::for_each(inputs, include_shards);
  std::ranges::for_each(outputs, include_shards);
  if (!call.settings.compute_grid) grid = needed;

  const auto fits = [&] {
    return needed.column <= std::ssize(device.worker_columns()) &&
           needed.row <= std::ssize(device.worker_rows());
  };
  if (fits()) return;
  beyond_device = fmt::format("{} x {} cores", needed.column, needed.row);
  device.harvested_rows = device.harvested_columns = {};
  if (fits()) return;
  throw InputError(fmt::format("the op needs {}, and even an unharvested {} has {} x {}",
                               beyond_device, device.name, device.worker_columns().size(),
                               device.worker_rows().size()));
}

std::array<double, 2> DeviceOp::range_around(double time) const {
  const std::map<std::string, double>& costs = target.data().costs.cycles;
  const auto own = costs.find(fmt::format("op.error.{}", attributes->signature().family));
  const double factor = 1 + (own == costs.end() ? threshold::kOpErrorShare : own->second);
  return {time / factor, time * factor};
}

Core DeviceOp::widest_grid() const {
  const Core usual = tensor::usual_compute_grid(target.device().data());
  const Core stated = call.settings.compute_grid.value_or(usual);
  return {std::max(usual.column, stated.column), std::max(usual.row, stated.row)};
}

void DeviceOp::require_cores(Core needed) const {
  const Core most = widest_grid();
  if (is_within(needed, most)) return;
  throw InputError(fmt::format("the op needs {} x {} cores, and ttnn has {} x {} on {}",
                               needed.column, needed.row, most.column, most.row, device.name));
}

void DeviceOp::check_rules() const {
  if (has_run) return;
  at_place(origin, [&] {
    if (!call.settings.activations.empty() && !attributes->signature().takes_activations)
      throw InputError(fmt::format("{} takes no activations", function));
    require_cores(grid);
    require_cores(program_grid);
    check_dram_capacity(*this);
    attributes->check(*this);
  });
}

TensorSpec DeviceOp::like_first(const Shape& shape) const {
  TensorSpec made = inputs[0];
  if (shape == made.shape) return made;
  tensor::drop_idle_cores(made);
  made.shape = shape;
  made.memory.shard_height = made.memory.shard_width = 0;
  return made;
}

std::size_t DeviceOp::dimension(std::int64_t dim) const {
  const std::int64_t rank = std::ssize(inputs[0].shape);
  if (dim >= -rank && dim < rank) return (dim + rank) % rank;
  throw InputError(fmt::format("the input has dimensions {} to {}, not {}", -rank, rank - 1, dim));
}

void DeviceOp::before_release(int first, OlderKernel kernel) {
  if (target.data().release < first && !uses(kernel)) older_kernels.push_back(kernel);
}

Op DeviceOp::part(std::string_view function, std::vector<kernels::Input> tensors) const {
  Op made = call_of(function);
  made.inputs = std::move(tensors);
  for (kernels::Input& input : made.inputs) input.name.clear();
  made.outputs.resize(1);
  made.settings = {.compute_grid = grid,
                   .extrapolate = call.settings.extrapolate,
                   .traced = call.settings.traced};
  return made;
}

Op DeviceOp::pinned() const {
  Op op{function, attributes, inputs, call.outputs, call.settings};
  // A matmul's kernels see a transposed input as it multiplies.
  for (std::size_t i = 0; i < inputs.size(); ++i) op.inputs[i].shape = call.inputs[i].shape;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!op.outputs[i].input)
      op.outputs[i] = {outputs[i].type, outputs[i].memory, outputs[i].shape};
  }
  op.settings.compute_grid = grid;
  op.settings.older_kernels = older_kernels;
  op.settings.fidelity = fidelity;
  op.settings.fp32_dest_acc = fp32_dest_acc;
  op.settings.packer_l1_acc = packer_l1_acc;
  return op;
}

}  // namespace npe::detail::ops
