#include "search/steps.hpp"

#include <map>

#include "ops/op.hpp"

namespace npe::detail::search {

void Steps::link() {
  std::map<std::size_t, std::size_t> numbers;
  for (Tensor& tensor : tensors) std::tie(tensor.producer, tensor.uses) = std::pair(kNone, 0);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    step.site = numbers.try_emplace(step.site, numbers.size()).first->second;
    for (const Use& use : step.inputs) {
      if (use.tensor == kNone) continue;
      Tensor& tensor = tensors[use.tensor];
      if (tensor.uses++ == 0 && tensor.producer == kNone) tensor.made_at = i;
      tensor.last_use = i;
    }
    for (std::size_t slot = 0; slot < step.outputs.size(); ++slot) {
      Tensor& tensor = tensors[step.outputs[slot]];
      std::tie(tensor.producer, tensor.slot, tensor.made_at, tensor.last_use) =
          std::tie(i, slot, i, i);
    }
  }
  for (Tensor& tensor : tensors)
    tensor.freed_at = std::max(is_script ? tensor.freed_at : 0, tensor.last_use + 1);
}

std::vector<std::vector<std::size_t>> Steps::sites() const {
  std::vector<std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    members.resize(std::max(members.size(), steps[i].site + 1));
    members[steps[i].site].push_back(i);
  }
  return members;
}

bool only_converts(const npe::Op& op) {
  const ops::DeviceOp& own = op.data();
  constexpr std::array kFunctions{"interleaved_to_sharded", "sharded_to_interleaved", "reshard",
                                  "copy"};
  return std::ranges::count(kFunctions, own.function) > 0 &&
         own.inputs[0].type == own.output().type && own.inputs[0].memory != own.output().memory;
}

bool is_alike(const TensorSpec& left, const TensorSpec& right) {
  const auto likeness = [](const TensorSpec& spec) {
    return std::tuple(spec.type, spec.is_tiled, spec.memory.is_l1, spec.memory.sharding,
                      spec.height(), spec.width());
  };
  return likeness(left) == likeness(right);
}

}  // namespace npe::detail::search
