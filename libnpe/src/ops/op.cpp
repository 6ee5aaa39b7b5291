#include "ops/op.hpp"

#include <fmt/format.h>

#include "support/fields.hpp"
#include "support/text.hpp"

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
        inputs[i].complete(shard_grid);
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
      outputs.back().complete(shard_grid);
    });
  }
}

void DeviceOp::choose_compute() {
  const Settings& settings = call.settings;
  const bool is_wide = output().element_bytes() == 4;
  fidelity = settings.fidelity.value_or(Fidelity::hifi4);
  fp32_dest_acc = settings.fp32_dest_acc.value_or(is_wide);
  packer_l1_acc = settings.packer_l1_acc.value_or(!is_wide);
  approximates = settings.approximate.value_or(false);
  dst_full_sync = settings.dst_full_sync.value_or(false);
  older_kernels = settings.older_kernels;
  before_release(kernels::kFlushingRelease, OlderKernel::barrier_per_write);
  // An activation is a unary function, or a binary one with a scalar, on the vector engine.
  for (const std::string& name : settings.activations) {
    at_place("activations", [&] { functions.push_back(kernels::element_function(name)); });
    functions.back().work = std::max(functions.back().work, kernels::VectorWork::simple);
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

TensorSpec DeviceOp::like_first(const Shape& shape) const {
  TensorSpec made{shape, inputs[0].type, inputs[0].is_tiled, inputs[0].memory};
  if (shape != inputs[0].shape) made.memory.shard_height = made.memory.shard_width = 0;
  return made;
}

std::size_t DeviceOp::dimension(std::int64_t dim) const {
  const std::int64_t rank = std::ssize(inputs[0].shape);
  if (dim >= -rank && dim < rank) return (dim + rank) % rank;
  throw InputError(fmt::format("the input has dimensions {} to {}, not {}", -rank, rank - 1, dim));
}

void DeviceOp::before_release(int release, OlderKernel kernel) {
  if (target.data().release < release && !uses(kernel)) older_kernels.push_back(kernel);
}

Op DeviceOp::pinned() const {
  Op op{function, attributes, inputs, call.outputs, call.settings};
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
