#pragma once

#include <set>

#include "search/space.hpp"

// The ledger of L1. ttnn puts each tensor as high in every core's L1 as it fits, and an op's
// circular buffers grow from the bottom. So an op runs if its buffers end below the lowest tensor.
namespace npe::detail::search {

/// The inputs, each by its site and its place, that are deallocated after their calls.
using Frees = std::set<std::pair<std::size_t, std::size_t>>;
/// The option of a site, or kNone if it has none yet.
using Chosen = std::function<std::size_t(std::size_t site)>;

/// The steps of one site that have tensors of the same sites alive.
struct Moment {
  struct Held {
    std::size_t tensor = 0;
    std::int64_t count = 0;  ///< Of those that are like it.
  };
  std::size_t step = 0;  ///< One of them.
  std::vector<Held> held;
  std::vector<std::size_t> sites;  ///< Those that it depends on, and that have a choice.
  std::int64_t fixed_bytes = 0;    ///< Of the tensors that no choice moves.
  std::int64_t present_bytes = 0;  ///< Its need as the run stands.
  std::int64_t room_bytes = 0;
  std::vector<Choice> overflowing;  ///< Options of its `sites` whose holes left no room.
};

/// The most that a call's device ops need beside the tensors that come in and go out.
std::int64_t scratch_of(const std::vector<Stage>& stages);

class Ledger {
 public:
  explicit Ledger(Space& space);

  /// What is left of L1 if the tensors lie without holes. What is not chosen yet counts with the
  /// least that it can need.
  std::int64_t slack_bytes(const Moment& moment, const Chosen& chosen) const;

  /// What an option needs beside the tensors that come in and go out.
  std::int64_t scratch_bytes(std::size_t site, std::size_t option) const {
    return scratch_bytes_[site][option];
  }

  /// Places every tensor as ttnn would. If a step then does not fit, returns false, and sees that
  /// this choice is not made again: at first by name, and then by taking room from its moment.
  bool admit(const Choice& choice);
  /// The fewest of the possible frees with which an admitted choice still fits.
  Frees needed_frees(const Choice& choice) const;
  bool fits(const Choice& choice, const Frees& frees) const;

  /// Of one core, when its producer takes that option.
  std::int64_t bytes_of(std::size_t tensor, std::size_t option) const;
  /// The first step at which its memory is free again.
  std::size_t end_of(std::size_t tensor, const Frees& frees) const;
  /// Of the copy that a link's reader needs.
  std::int64_t converted_bytes(std::size_t link, const Chosen& chosen) const;

  std::vector<Moment> moments;
  Frees possible_frees;

 private:
  struct Need {
    std::int64_t bytes = 0;
    std::size_t lowest_made_at = 0;  // The step that placed the lowest tensor.
  };
  class Replay;

  void find_frees();
  void find_moments();
  void add_moment(std::size_t step, const std::set<std::size_t>& alive,
                  std::map<std::vector<std::size_t>, std::size_t>& known);
  std::vector<Stage> stages_of(std::size_t step, std::size_t option) const;
  std::int64_t need_bytes(const Moment& moment, const Chosen& chosen) const;
  bool may_keep_its_need(std::size_t step, std::size_t option) const;
  std::vector<Need> needs(const Choice& choice, const Frees& frees) const;
  std::size_t first_overflow(const std::vector<Need>& needs, const Choice& choice) const;

  Space& space_;
  const Steps& run_;
  std::vector<std::vector<Stage>> present_stages_;  // By step.
  std::vector<bool> is_unknown_;                    // By step: it may need all that is free.
  std::vector<Need> present_needs_;
  std::vector<std::size_t> moment_of_step_;
  std::vector<std::vector<std::int64_t>> scratch_bytes_;  // By site and option.
};

}  // namespace npe::detail::search
