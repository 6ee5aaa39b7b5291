#pragma once

#include "graph/op_set.hpp"

namespace npe::detail::writers {

/// A buffer in L1 or DRAM, from the first call that it lives through to the last.
struct HeldTensor {
  TensorSpec spec;
  int chip = 0;
  std::int64_t bytes = 0;  ///< Of its fullest core in L1, or of all the banks in DRAM.
  std::int64_t first = 0;  ///< These two index the run's calls.
  std::int64_t last = 0;
  std::optional<std::int64_t> producer;
  std::optional<std::int64_t> first_user;
  std::optional<std::string> name;    ///< The script's own for it.
  std::optional<std::string> source;  ///< Where it is made.
  NPE_FIELDS(spec, chip, bytes, first, last, producer, first_user, name, source)
};

/// Those that live during the set's stretch. `known` is the flow of the run's graph, which tells
/// when each is made and freed. Without one, each lives from its first use to its last. `grid` has
/// the cores that hold L1.
std::vector<HeldTensor> held_tensors(const graph::OpSet& set, const graph::Flow* known, Core grid);

}  // namespace npe::detail::writers
