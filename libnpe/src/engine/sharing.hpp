#pragma once

#include <boost/pending/disjoint_sets.hpp>
#include <cstdint>
#include <vector>

#include "engine/shared_state.hpp"

namespace npe::detail {

/// Groups the processors that can affect each other: through a tile, a DRAM channel or a link.
class Sharing {
 public:
  explicit Sharing(const SharedState& shared)
      : shared_(shared), groups_(shared.program.processors.size()) {}

  void note_use(std::uint32_t flow, std::uint32_t processor);
  /// For each processor: whether more than one of its group issues transfers.
  std::vector<bool> find_contended();

 private:
  void claim(std::uint32_t& owner, std::uint32_t processor);
  void claim_ends();
  void claim_links();
  std::vector<int> count_issuers_by_group();

  const SharedState& shared_;
  boost::disjoint_sets_with_storage<> groups_;
  std::vector<std::uint32_t> user_of_flow_;
  std::vector<bool> issues_ = std::vector<bool>(shared_.program.processors.size());
};

}  // namespace npe::detail
