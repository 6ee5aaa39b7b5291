#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "engine/shared_state.hpp"

namespace npe::detail::engine {

/// Whose transfers took the flows of one chip.
struct FlowUsers {
  const Flows* flows = nullptr;
  std::vector<std::uint32_t> first;  ///< By flow.
  std::set<std::pair<std::uint32_t, std::uint32_t>>
      together;  ///< Processors with a flow in common.

  void note(std::uint32_t flow, std::uint32_t processor) {
    if (flow >= first.size()) first.resize(flow + 1, program::kNone);
    if (first[flow] == program::kNone) first[flow] = processor;
    if (first[flow] != processor) together.insert({first[flow], processor});
  }
};

/// For each processor: whether more than one issues transfers, among those that can affect each
/// other through a tile, a DRAM channel or a link.
std::vector<bool> find_contended(const program::Program& program,
                                 std::span<const FlowUsers* const> chips);

}  // namespace npe::detail::engine
