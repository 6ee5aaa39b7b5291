#include "findings/candidates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "device/routing.hpp"
#include "program/step_cursor.hpp"
#include "support/fields.hpp"
#include "support/thresholds.hpp"
#include "whatif/banks.hpp"

namespace npe::detail::findings {
namespace {

// The transfers of one type.
struct Traffic {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::array<std::set<std::string>, device::kMostNocs> procs_on_noc;
  bool changes_bank = false;                   // From one page to the next.
  std::multiset<program::Target> first_banks;  // Of each processor.
};

// One transfer cannot reach two banks.
std::string layout_for(std::int64_t factor, bool changes_bank) {
  if (!changes_bank) return "";
  return fmt::format(", which needs pages {0} times as large, or shards of {0} pages in a bank",
                     factor);
}

class CandidateList {
 public:
  explicit CandidateList(const program::Program& program) : constants_(program.device().constants) {
    for (const program::Processor& processor : program.processors) survey(program, processor);
    const bool has_choice = program.device().noc_count > 1;
    for (const auto& [kind, traffic] : traffic_) {
      if (has_choice) add_noc_choices(kind, traffic);
      add_merge(kind, traffic);
    }
    if (has_choice && traffic_.size() > 1)
      add("noc", "swap the NoCs of all transfers", "--swap-noc").swap_noc = true;
    // A reader and a writer that are equally slow gain only together.
    if (merge_factors_.size() > 1) {
      const int factor = std::ranges::min(merge_factors_);
      add("size",
          fmt::format("merge all transfers {} at a time{}", factor,
                      layout_for(factor, std::ranges::any_of(traffic_,
                                                             [](const auto& one) {
                                                               return one.second.changes_bank;
                                                             }))),
          fmt::format("--merge {}", factor))
          .merge = factor;
    }
    add_read_ahead();
    if (program.processors.size() < 2 || traffic_.empty()) return;
    add_spreading(program);
    add("place", "transpose the grid of cores", "--remap transpose").remap = Remap::transpose;
    add("place", "mirror the cores left to right", "--remap flip-x").remap = Remap::flip_x;
    add("place", "mirror the cores top to bottom", "--remap flip-y").remap = Remap::flip_y;
  }

  const std::vector<Candidate>& list() const { return list_; }

 private:
  void survey(const program::Program& program, const program::Processor& processor) {
    bool has_read = false;
    bool after_barrier = false;
    std::map<TransferKind, program::Target> last_bank;
    for (program::StepCursor cursor(program, processor); cursor.next();) {
      const auto* barrier = cursor.step().as<program::Barrier>();
      after_barrier |=
          has_read && barrier != nullptr && barrier->awaited == program::Awaited::reads;
      const auto* transfer = cursor.step().as<program::Transfer>();
      if (!transfer || transfer->kind == TransferKind::send || transfer->only_signals()) continue;
      Traffic& traffic = traffic_[transfer->kind];
      ++traffic.count;
      traffic.bytes += transfer->bytes;
      traffic.procs_on_noc[device::index_of(transfer->noc)].insert(processor.name);
      if (program::is_at_dram(*transfer, program.device())) {
        const auto [last, is_first] = last_bank.try_emplace(transfer->kind, transfer->target);
        if (is_first) traffic.first_banks.insert(transfer->target);
        traffic.changes_bank |= std::exchange(last->second, transfer->target) != transfer->target;
      }
      if (!transfer->is_read()) continue;
      if (!has_read || after_barrier) ++read_bursts_;
      reads_in_a_loop_ |= std::exchange(after_barrier, false);
      has_read = true;
    }
  }

  Change& add(std::string family, std::string text, std::string flags) {
    return list_.emplace_back(Candidate{std::move(family), std::move(text), std::move(flags), {}})
        .change;
  }

  void add_noc_choices(TransferKind kind, const Traffic& traffic) {
    const std::string_view type = name_of(kind);
    const std::string family = fmt::format("noc of {}", type);
    for (const Noc noc : {Noc::noc0, Noc::noc1}) {
      const std::set<std::string>& elsewhere = traffic.procs_on_noc[1 - device::index_of(noc)];
      if (elsewhere.empty()) continue;
      const std::string text = fmt::format("use NoC{} for the {}s", device::index_of(noc), type);
      const std::string flags = fmt::format("--noc {} --type {}", device::index_of(noc), type);
      const auto add_choice = [&](const std::string& more_text,
                                  const std::string& more_flags) -> Change& {
        Change& change = add(family, text + more_text, flags + more_flags);
        change.noc = noc;
        change.types = {kind};
        return change;
      };
      add_choice("", "");
      if (elsewhere.contains("BRISC") && elsewhere.size() > 1)
        add_choice(" of BRISC", " --proc BRISC").procs = {"BRISC"};
    }
    if (traffic.procs_on_noc[0].empty() || traffic.procs_on_noc[1].empty()) {
      if (kind == TransferKind::read && traffic.count > 1)
        add(family, "split the reads over both NoCs", "--both-nocs").both_nocs = true;
      return;
    }
    Change& change = add(family, fmt::format("swap the NoCs of the {}s", type),
                         fmt::format("--swap-noc --type {}", type));
    change.swap_noc = true;
    change.types = {kind};
  }

  void add_merge(TransferKind kind, const Traffic& traffic) {
    const std::int64_t bytes = std::max<std::int64_t>(1, traffic.bytes / traffic.count);
    const std::int64_t factor = std::min(
        threshold::kAdvisedMerge, static_cast<std::int64_t>(constants_.max_packet_bytes) / bytes);
    if (factor < 2 || traffic.count < factor) return;
    const std::string_view type = name_of(kind);
    Change& change =
        add(fmt::format("size of {}", type),
            fmt::format("merge the {}s {} at a time, to about {} bytes each{}", type, factor,
                        factor * bytes, layout_for(factor, traffic.changes_bank)),
            fmt::format("--merge {} --type {}", factor, type));
    change.merge = merge_factors_.emplace_back(static_cast<int>(factor));
    change.types = {kind};
  }

  void add_spreading(const program::Program& program) {
    const auto start_together = [&](const auto& entry) {
      const std::multiset<program::Target>& banks = entry.second.first_banks;
      const std::size_t fair_share = (banks.size() / program.device().dram_channels.size()) + 1;
      return entry.second.changes_bank && std::ranges::any_of(banks, [&](program::Target bank) {
               return banks.count(bank) > fair_share;
             });
    };
    if (std::ranges::any_of(traffic_, start_together))
      add("order", "start each core at another bank", "--stagger-banks").stagger_banks = true;
    if (traffic_.contains(TransferKind::write))
      add("channel", "give neighbouring cores different virtual channels", "--rotate-vcs")
          .rotate_vcs = true;
    if (program.rectangles.empty() && !whatif::find_own_banks(program).empty())
      add("place", "put each reader beside its bank", "--remap beside-banks").remap =
          Remap::beside_banks;
  }

  void add_read_ahead() {
    if (!reads_in_a_loop_) return;
    const int reads = std::max<int>(threshold::kAdvisedReadsInFlight,
                                    2 * traffic_.at(TransferKind::read).count / read_bursts_);
    add("depth", fmt::format("keep {} reads in flight instead of waiting for each batch", reads),
        fmt::format("--reads-in-flight {}", reads))
        .reads_in_flight = reads;
  }

  const device::Constants& constants_;
  std::map<TransferKind, Traffic> traffic_;
  std::vector<int> merge_factors_;
  std::int64_t read_bursts_ = 0;
  bool reads_in_a_loop_ = false;
  std::vector<Candidate> list_;
};

}  // namespace

std::vector<Candidate> candidates_for(const program::Program& program) {
  return CandidateList(program).list();
}

}  // namespace npe::detail::findings
