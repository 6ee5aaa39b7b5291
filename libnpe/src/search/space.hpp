#pragma once

#include <array>
#include <map>

#include "search/steps.hpp"
#include "search/timings.hpp"

// What the search chooses among. Each site takes one of its options, and wherever a tensor lies
// otherwise than its reader wants it, that reader pays for a conversion.
namespace npe::detail::search {

using MemoryId = std::uint32_t;
/// Where the tensor lies as the run stands, which may differ among a site's steps.
constexpr MemoryId kOwnMemory = UINT32_MAX;
/// The option that each site takes. The first of a site leaves it as it is.
using Choice = std::vector<std::size_t>;

struct Option {
  Timing* timing = nullptr;  ///< None for the site as it is, and for a conversion.
  std::vector<MemoryId> inputs;
  std::vector<MemoryId> outputs;  ///< As later steps find them.
  MemoryId made = kOwnMemory;     ///< The first output, before any conversion.
  bool lowers_precision = false;
};

/// What the simulations of one family have shown of its guesses.
struct Learnt {
  double least_ratio = HUGE_VAL;  ///< Of time to guess.
  double most_ratio = 0;
  int count = 0;
};

struct Site {
  std::vector<std::size_t> steps;
  std::vector<Option> options;
  /// Of each input: whether it is always a weight that no other site reads.
  std::vector<bool> lays_out;
  // Of all its steps, as they stand.
  double weight = 0;
  double time_ns = 0;  ///< Measured, where it was.
  double model_ns = 0;
  std::vector<double> gaps_ns;  ///< Before each step's first device op, its second, and so on.
  bool is_modelled = true;
  bool is_measured = false;
  bool is_understood = true;
  bool is_searched = false;
  bool is_passed_over = false;  ///< It could be, but is not among the longest.
  std::int64_t tries = 0;       ///< Simulations that it has left.
  double doubt = 0;  ///< The share by which one simulation leaves the rest of its family in doubt.
  std::map<std::string, Learnt> learnt;  ///< By family.

  /// Its steps' time, if the model gives that much for one. Whatever the model misses of the
  /// measurement is taken to remain.
  double time_with(double one_ns) const;
};

/// Tensors that go from one site to another, and are alike.
struct Link {
  std::size_t producer = kNone;  ///< A site.
  std::size_t slot = 0;
  std::size_t consumer = 0;
  std::size_t input = 0;
  MemoryId stored = 0;  ///< As the run stands.
  MemoryId wanted = 0;
  std::size_t spec = 0;
  bool must_copy =
      false;  ///< A conversion that hands its input on would make the two share a fate.
  double weight = 0;
};

struct SearchSettings {
  bool moves_tensors = true;
  bool lowers_precision = false;
  bool is_alone = false;
  bool may_stay_rough = false;  ///< Otherwise what is chosen is simulated exactly in the end.
  std::int64_t tries = 24;      ///< For a site that is all of the run. Shorter ones get fewer.
  std::int64_t most_sites = INT64_MAX;
  std::int64_t reserved_l1_bytes = 0;
};

class Space {
 public:
  /// Simulates the device ops of the steps as they stand. `run` needs a step that has a model.
  Space(const Steps& run, const SearchSettings& settings, Timings& timings, const Control& control);

  /// What a link's tensors lie in, and what their reader wants. None if that is no conversion.
  std::optional<std::pair<MemoryId, MemoryId>> conversion_at(const Link& link,
                                                             std::size_t producer_option,
                                                             std::size_t consumer_option) const;
  /// Whether the reader has them laid out once, as they are loaded.
  bool is_laid_out(const Link& link, MemoryId wanted) const;
  /// One that is refused if ttnn cannot make it.
  Timing& conversion(std::size_t spec, MemoryId from, MemoryId to);
  /// That of an option's first output. Null if it has none.
  Timing* last_conversion(std::size_t site, const Option& option);
  /// Gives a conversion its op, so that it can be simulated.
  void prepare(Timing& conversion) const;

  /// The time that the search counts on: the simulated one, or a hopeful guess. Infinite for what
  /// cannot be had.
  double hoped_ns(const Site& site, const Timing& timing) const;
  /// With the gaps that it adds, and its output's conversion.
  double time_ns(std::size_t site, std::size_t option);
  double time_ns(const Link& link, std::size_t producer_option, std::size_t consumer_option);
  /// That, and the least that an edit must gain.
  double cost_ns(std::size_t site, std::size_t option);
  double cost_ns(const Link& link, std::size_t producer_option, std::size_t consumer_option);
  double added_gaps_ns(const Site& site, const Option& option) const;
  /// Takes note of how far a simulation was from its guess.
  void learn(Site& site, const Timing& timing);

  /// With the idle cores left out, so that equal places have equal ids.
  MemoryId id_of(TensorSpec spec);
  std::size_t spec_of(TensorSpec spec);
  TensorSpec placed(std::size_t spec, MemoryId memory) const;
  std::int64_t l1_bytes(std::size_t spec, MemoryId memory) const;

  const Steps& run;
  const SearchSettings settings;
  Timings& timings;
  npe::Op sample_op;  ///< It has the run's target and cores.
  std::vector<Site> sites;
  std::vector<Link> links;
  std::vector<std::vector<std::size_t>> links_of_step;  ///< By input; kNone where it has no tensor.
  std::vector<MemoryId> memory_of_tensor;
  std::vector<std::size_t> spec_of_tensor;
  std::deque<MemoryConfig> memories;
  double total_ns = 0;
  double gap_ns = 0;  ///< Before an op that is added.
  std::int64_t l1_room_bytes = 0;

 private:
  double least_gain_ns(const Site& site) const;
  void time_sites();
  void link_sites();
  void find_weights();

  std::int64_t l1_banks_ = 1;
  std::deque<TensorSpec> specs_;
  std::unordered_map<std::string, MemoryId> memory_ids_;
  std::unordered_map<std::string, std::size_t> spec_ids_;
  struct Conversion : Timing {
    TensorSpec from;
    TensorSpec to;
  };
  std::map<std::array<std::size_t, 3>, Conversion> conversions_;
  std::map<std::string, double> least_ratios_;
};

/// Gives the longest sites their options, in the order of the run.
void list_options(Space& space, const Control& control);

}  // namespace npe::detail::search
