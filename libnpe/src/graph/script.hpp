#pragma once

#include <map>

#include "npe/plan.hpp"

// A script's own calls of ttnn, as a graph records them. Each launches any number of device ops.
// Tensors are known by the numbers of their buffers, which a view shares with its base.
namespace npe::detail::graph {

struct Operand {
  std::string key;  ///< As CallArgument's. An item of a list has its index after a dot.
  TensorSpec spec;
  bool is_named = false;  ///< The script has a name for it, and could free it.
};

struct ScriptSite {
  CallSite site;
  std::vector<Operand> inputs;
  std::vector<TensorSpec> outputs;
  std::string values;  ///< The other arguments of a convolution or a pooling, as a JSON object.
};

struct ScriptCall {
  std::size_t site = 0;
  std::vector<std::int64_t> inputs;
  std::vector<std::int64_t> outputs;
  std::int64_t first_id = 0;  ///< Of its device ops, up to but not including `end_id`.
  std::int64_t end_id = 0;
  std::vector<std::int64_t> freed_before;
  std::vector<std::int64_t> freed_within;
  std::int64_t other_l1_bytes = 0;  ///< What ttnn holds afterwards, beside the script's tensors.
};

struct Script {
  /// A call's id is that of its launch times this, plus its chip.
  static constexpr std::int64_t kIdsPerLaunch = 1024;

  std::vector<ScriptSite> sites;
  std::vector<ScriptCall> calls;  ///< In the order in which it made them. A replay makes none.
  std::map<std::int64_t, std::int64_t> l1_bytes_of_buffer;
  std::vector<std::int64_t> buffer_of_tensor;  ///< For each of the flow's tensors.
  std::optional<std::int64_t> l1_bytes;        ///< What its device offers of each core.
};

}  // namespace npe::detail::graph
