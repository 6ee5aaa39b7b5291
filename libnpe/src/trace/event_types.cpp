#include "trace/event_types.hpp"

#include <algorithm>
#include <array>

namespace npe::detail::trace {
namespace {

constexpr std::uint32_t kWordBytes = 4;

// The commonest come first, because the search is linear.
constexpr auto kTypes = std::to_array<EventType>({
    {"READ", Action::read},
    {"WRITE_", Action::write},
    {"READ_BARRIER_START", Action::read_barrier_start},
    {"READ_BARRIER_END", Action::read_barrier_end},
    {"WRITE_BARRIER_START", Action::write_barrier_start},
    {"WRITE_BARRIER_END", Action::write_barrier_end},
    {"WRITE_MULTICAST", Action::multicast},
    {"WRITE_WITH_TRID", Action::write},
    {"WRITE_INLINE", Action::write, kWordBytes},
    {"READ_SET_STATE", Action::set_read_state},
    {"READ_DRAM_SHARDED_SET_STATE", Action::set_read_state},
    {"READ_WITH_STATE", Action::read_with_state},
    {"READ_WITH_STATE_AND_TRID", Action::read_with_state},
    {"READ_DRAM_SHARDED_WITH_STATE", Action::read_with_state},
    {"WRITE_SET_STATE", Action::set_write_state},
    {"WRITE_WITH_TRID_SET_STATE", Action::set_write_state},
    {"WRITE_WITH_STATE", Action::write_with_state},
    {"WRITE_WITH_TRID_WITH_STATE", Action::write_with_state},
    {"READ_SET_TRID", Action::new_read_group},
    {"WRITE_SET_TRID", Action::new_write_group},
    {"SEMAPHORE_INC", Action::semaphore_increment, kWordBytes},
    {"SEMAPHORE_SET_REMOTE", Action::semaphore_set_remote, kWordBytes},
    {"SEMAPHORE_SET_MULTICAST", Action::semaphore_multicast, kWordBytes},
    {"SEMAPHORE_INC_MULTICAST", Action::semaphore_multicast, kWordBytes},
    {"SEMAPHORE_SET", Action::semaphore_set_local},
    {"SEMAPHORE_WAIT", Action::semaphore_wait},
    {"READ_BARRIER_WITH_TRID", Action::read_group_barrier},
    {"WRITE_BARRIER_WITH_TRID", Action::write_group_barrier},
    {"WRITE_FLUSH", Action::flush},
    {"WRITE_FLUSH_WITH_TRID", Action::group_flush},
    {"FULL_BARRIER", Action::full_barrier},
    {"ATOMIC_BARRIER", Action::atomic_barrier},
    {"FABRIC_UNICAST_WRITE", Action::fabric_write},
    {"FABRIC_UNICAST_INLINE_WRITE", Action::fabric_write},
    {"FABRIC_UNICAST_SCATTER_WRITE", Action::fabric_write},
    {"FABRIC_UNICAST_ATOMIC_INC", Action::fabric_increment},
    {"FABRIC_FUSED_UNICAST_ATOMIC_INC", Action::fabric_write_and_increment},
    {"FABRIC_MULTICAST_WRITE", Action::fabric_write},
    {"FABRIC_MULTICAST_ATOMIC_INC", Action::fabric_increment},
    {"FABRIC_ROUTING_FIELDS_1D", Action::nothing},
    {"FABRIC_ROUTING_FIELDS_2D", Action::nothing},
    {"FABRIC_ROUTING_METADATA_UNAVAILABLE_2D", Action::nothing},
    {"UNDEF", Action::nothing},
    {"UNSUPPORTED", Action::nothing},
});

}  // namespace

const EventType* find_event_type(std::string_view name) {
  const auto* const found = std::ranges::find(kTypes, name, &EventType::name);
  return found == kTypes.end() ? nullptr : found;
}

bool is_known_processor(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"BRISC", "NCRISC", "TRISC", "ERISC", "TENSIX_RISC_AGG", "CORE_AGG", "QUASAR_"});
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace npe::detail::trace
