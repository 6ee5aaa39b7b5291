#include "whatif/edited_steps.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "device/routing.hpp"
#include "support/text.hpp"

namespace npe::detail::whatif {
namespace {

template <class Item, class Wanted>
bool passes(const std::vector<Item>& allowed, const Wanted& wanted) {
  return allowed.empty() || std::ranges::count(allowed, wanted) > 0;
}

bool passes(const std::vector<std::string>& allowed, const std::string& name) {
  return allowed.empty() || std::ranges::any_of(allowed, [&](const std::string& one) {
           return equal_ignoring_case(one, name);
         });
}

int bank_of(const program::Transfer& transfer, const device::Device& device,
            const std::vector<int>& banks) {
  if (!transfer.is_unicast()) return -1;
  const auto bank = std::ranges::find(banks, device.dram_channel_at(device.coord(transfer.tile())));
  return bank == banks.end() ? -1 : static_cast<int>(bank - banks.begin());
}

// One value for each command buffer, or each kind of barrier, of each NoC.
template <class Value>
class ByLane {
 public:
  template <class Kind>
  Value& operator()(Kind kind, Noc noc) {
    return values_[static_cast<std::size_t>(kind)][device::index_of(noc)];
  }

 private:
  std::array<std::array<Value, device::kMostNocs>, 4> values_{};
};

// Folds the steps that only compute into the next one.
void append(std::vector<program::Step>& steps, program::Step step) {
  if (!steps.empty() && steps.back().is<program::OnlyCompute>()) {
    step.compute_cycles += steps.back().compute_cycles;
    steps.pop_back();
  }
  steps.push_back(step);
}

}  // namespace

EditedSteps select_steps(const Change& change, const program::Program& program,
                         const program::Processor& processor) {
  const device::Device& device = program.device();
  if (!passes(change.cores, device.coord(processor.tile)) ||
      !passes(change.chips, program.chip_of(processor.tile)) ||
      !passes(change.procs, processor.name))
    return {};
  const std::vector<int> banks = device.dram_banks();
  EditedSteps steps;
  steps.reserve(processor.steps.size());
  int named_zones = 0;
  // Any other step goes with the transfer before it.
  bool is_wanted = change.types.empty() && change.banks.empty();
  for (const program::Step& step : processor.steps) {
    if (const auto* begin = step.as<program::ZoneBegin>())
      named_zones += passes(change.zones, program.zones[begin->zone].name) ? 1 : 0;
    if (const auto* end = step.as<program::ZoneEnd>())
      named_zones -= passes(change.zones, program.zones[end->zone].name) ? 1 : 0;
    if (const auto* transfer = step.as<program::Transfer>()) {
      is_wanted = passes(change.types, transfer->kind) &&
                  (change.banks.empty() || passes(change.banks, bank_of(*transfer, device, banks)));
    }
    steps.push_back({step, is_wanted && (change.zones.empty() || named_zones > 0)});
  }
  return steps;
}

void name_barriers(EditedSteps& steps) {
  ByLane<std::vector<EditedStep*>> issued;
  ByLane<std::int64_t> awaited;
  std::uint32_t barriers = 0;
  for (EditedStep& step : steps) {
    if (const auto* transfer = step.as<program::Transfer>())
      issued(transfer->buffer(), transfer->noc).push_back(&step);
    const auto* barrier = step.as<program::Barrier>();
    if (barrier == nullptr) continue;
    step.barrier = barriers++;
    const std::vector<EditedStep*>& transfers = issued(barrier->buffer(), barrier->noc);
    for (std::int64_t& next = awaited(barrier->awaited, barrier->noc);
         next < std::ssize(transfers) - barrier->skips_latest; ++next) {
      (barrier->awaited == program::Awaited::departures ? transfers[next]->flush
                                                        : transfers[next]->barrier) = step.barrier;
      step.awaited_anything = true;
    }
  }
}

std::vector<program::Step> count_barriers(const EditedSteps& steps) {
  ByLane<std::int64_t> issued;
  ByLane<std::int64_t> awaited;
  std::map<std::uint32_t, std::array<std::int64_t, device::kMostNocs>>
      needs;  // Transfers, by barrier and NoC.
  std::vector<program::Step> counted;
  for (const EditedStep& step : steps) {
    if (const auto* transfer = step.as<program::Transfer>()) {
      const std::int64_t count = ++issued(transfer->buffer(), transfer->noc);
      for (const std::uint32_t barrier : {step.barrier, step.flush})
        needs[barrier][device::index_of(transfer->noc)] = count;
    }
    const auto* old = step.as<program::Barrier>();
    if (old == nullptr) {
      append(counted, step);
      continue;
    }
    // Its transfers may now be on either NoC or on both, but it is still one call.
    append(counted, {step.compute_cycles, program::OnlyCompute{}});
    program::Step call{0, program::OnlyCompute{}, step.profiled, step.call_cycles};
    for (const Noc noc : device::kAllNocs) {
      std::int64_t& done = awaited(old->awaited, noc);
      const std::int64_t need = needs[step.barrier][device::index_of(noc)];
      if (need <= done && (step.awaited_anything || noc != old->noc)) continue;
      done = std::max(done, need);
      call.effect = program::Barrier{issued(old->buffer(), noc) - done, 0, old->awaited, noc};
      append(counted, call);
      call.call_cycles = 0;
    }
    if (auto* last = counted.back().as<program::Barrier>()) last->exit_cycles = old->exit_cycles;
    needs.erase(step.barrier);
  }
  return counted;
}

}  // namespace npe::detail::whatif
