#include "ops/op.hpp"
#include "support/text.hpp"

namespace npe::detail::ops {

/// Each op's file instantiates this.
template <class Struct>
std::shared_ptr<const Attributes> defaults_of();

template <class... Structs>
struct OpList {
  static std::vector<std::shared_ptr<const Attributes>> all() {
    return {defaults_of<Structs>()...};
  }
};

// clang-format off
using AllOps = OpList<
    struct Matmul,
    struct Unary,
    struct Binary,
    struct Ternary,
    struct Typecast,
    struct Copy,
    struct Permute,
    struct Slice,
    struct Split,
    struct Concat,
    struct Reshape,
    struct Pad,
    struct FillPad,
    struct Repeat,
    struct Reduction,
    struct Reduce,
    struct FastReduceNc,
    struct Accumulation,
    struct Argmax,
    struct Topk,
    struct Tilize,
    struct Untilize,
    struct Embedding,
    struct InterleavedToSharded,
    struct ShardedToInterleaved,
    struct Reshard,
    struct Halo,
    struct Conv2d,
    struct PrimConv2d,
    struct PaddedSlice,
    struct SliceWrite,
    struct Pool2d,
    struct PrimPool2d,
    struct ImageFold,
    struct Upsample,
    struct GridSample,
    struct GroupNorm,
    struct LayerNorm,
    struct Softmax,
    struct Attention,
    struct DecodeAttention,
    struct SplitHeads,
    struct JoinHeads,
    struct SplitDecodeHeads,
    struct JoinDecodeHeads,
    struct Rotary,
    struct CacheWrite,
    struct Collective>;
// clang-format on

const std::vector<std::shared_ptr<const Attributes>>& all_ops() {
  static const auto kOps = AllOps::all();
  return kOps;
}

std::vector<std::string_view> all_functions() {
  std::vector<std::string_view> names;
  for (const auto& op : all_ops())
    std::ranges::copy(op->signature().functions, std::back_inserter(names));
  return names;
}

Op call_of(std::string_view function) {
  std::size_t position = position_among(function, all_functions());
  auto op = all_ops().begin();
  for (; position >= (*op)->signature().functions.size(); ++op)
    position -= (*op)->signature().functions.size();
  return {std::string((*op)->signature().functions[position]), *op};
}

}  // namespace npe::detail::ops
