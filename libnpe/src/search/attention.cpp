#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ops/layouts.hpp"
#include "search/alone.hpp"
#include "search/rewrites.hpp"
#include "search/search.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

// The steps from the scores' matmul to the values', the last first. Empty if there is no such
// chain.
std::vector<const Step*> attention_chain(const Steps& run, const Step& last) {
  const auto is_batched_product = [](const Step& step) {
    return step.op && step.op->function() == "matmul" && step.op->data().inputs[1].batches() > 1;
  };
  if (!is_batched_product(last)) return {};
  std::vector chain{&last};
  bool has_softmax = false;
  while (chain.back()->inputs[0].tensor != kNone) {
    const Tensor& tensor = run.tensors[chain.back()->inputs[0].tensor];
    if (tensor.producer == kNone || tensor.uses != 1) break;
    const Step& step = *chain.emplace_back(&run.steps[tensor.producer]);
    if (is_batched_product(step)) return has_softmax ? chain : std::vector<const Step*>();
    const std::string function = step.op ? step.op->function() : "";
    constexpr std::array kOnScores{"softmax", "add", "mul", "multiply", "div", "divide"};
    if (std::ranges::count(kOnScores, function) == 0) break;
    has_softmax |= function == "softmax";
  }
  return {};
}

// From and to DRAM, so that it needs nothing of the ops around it.
npe::Op fused_attention(const std::vector<const Step*>& chain, const ops::DeviceOp& like) {
  const TensorSpec& q = chain.back()->inputs[0].spec;
  const TensorSpec& v = chain.front()->inputs[1].spec;
  const auto in_dram = [](const TensorSpec& spec) {
    return kernels::Input{{{spec.side(3), spec.side(2), spec.side(1), spec.side(0)}, spec.type}};
  };
  ops::Op call = like.part("scaled_dot_product_attention", {in_dram(q), in_dram(v), in_dram(v)});
  for (const Step* step : std::span(chain).subspan(1, chain.size() - 2)) {
    if (step->inputs.size() < 2 || call.inputs.size() > 3) continue;
    const TensorSpec& mask = step->inputs[1].spec;
    call.inputs.push_back({{{mask.side(3), mask.side(2), q.side(1), v.side(1)}}});
  }
  const Json keys{{"is_causal", false}};
  const std::shared_ptr<ops::Attributes> attributes = call.attributes->copy();
  attributes->read(JsonNode(keys, "attention"));
  call.attributes = attributes;
  return npe::Op(std::make_shared<const ops::DeviceOp>(std::move(call), like.target, ""));
}

}  // namespace

std::vector<Rewrite> attention_rewrites(Space& space, const Choice& choice,
                                        const Control& control) {
  const double least_ns = threshold::kLeastRewriteShare * time_ns_of(space, choice);
  std::vector<Rewrite> found;
  for (const Site& site : space.sites) {
    const std::vector<const Step*> chain =
        attention_chain(space.run, space.run.steps[site.steps[0]]);
    Rewrite rewrite{"attention", "", {}};
    for (const Step* step : std::views::reverse(chain)) {
      const Site& own = space.sites[step->site];
      if (own.weight > 0)
        rewrite.gain_ns +=
            space.time_ns(step->site, choice[step->site]) * std::min(1.0, site.weight / own.weight);
      if (step->source) ops::add_once(rewrite.sources, *step->source);
    }
    if (!site.is_searched || rewrite.gain_ns < least_ns) continue;
    try {
      const npe::Op op = fused_attention(chain, space.sample_op.data());
      const std::vector<Ranked> ranking =
          search_alone(npe::lower(op), {.moves_tensors = false, .may_stay_rough = true, .tries = 4},
                       Model::fast, control);
      rewrite.gain_ns -= site.weight * ranking.at(0).estimate.time_ns;
      rewrite.text = fmt::format(
          "{} ops write out an attention of {}, with its scores in memory. "
          "ttnn.transformer.scaled_dot_product_attention does it in one",
          chain.size(), op.data().inputs[0].shape);
    } catch (const InputError&) {
      continue;  // ttnn's attention does not take these tensors.
    }
    if (rewrite.gain_ns >= least_ns) found.push_back(rewrite);
  }
  return found;
}

}  // namespace npe::detail::search
