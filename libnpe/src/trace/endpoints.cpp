#include "trace/endpoints.hpp"

#include <array>
#include <map>

#include "device/routing.hpp"
#include "npe/error.hpp"

namespace npe::detail::trace {
namespace {

class Resolver {
 public:
  Resolver(Trace& trace, Stream& stream, const device::Device& device)
      : trace_(trace), stream_(stream), device_(device) {}

  void run() {
    check_tile(stream_.events.front(), stream_.core);
    for (Event& event : stream_.events) resolve(event);
  }

 private:
  using SavedState = std::array<Event, 2>;  // One per NoC.

  void resolve(Event& event) {
    switch (event.action) {
      case Action::set_read_state:
        return save(event, read_state_);
      case Action::set_write_state:
        return save(event, write_state_);
      case Action::read_with_state:
        return restore(event, read_state_, Action::read);
      case Action::write_with_state:
        return restore(event, write_state_, Action::write);
      case Action::multicast:
        check_endpoint(event, event.corner, "'mcast_end_x' and 'mcast_end_y'");
        check_endpoint(event, event.remote, "'mcast_start_x' and 'mcast_start_y'");
        end_corners_[event.remote.unpack()] = event.corner;
        return;
      case Action::semaphore_multicast:
        return complete_rectangle(event);
      case Action::read:
      case Action::write:
      case Action::semaphore_increment:
      case Action::semaphore_set_remote:
        return check_remote(event);
      default:
        if (is_fabric(event.action)) check_fabric_send(event);
    }
  }

  void save(Event& event, SavedState& state) {
    check_remote(event);
    state[device::index_of(event.noc)] = event;
    event.action = Action::nothing;
  }

  // A stateful call's own coordinates are never used: some profilers write (0,0) there.
  void restore(Event& event, const SavedState& state, Action action) {
    const Event& saved = state[device::index_of(event.noc)];
    if (!saved.remote.present()) {
      event.action = Action::nothing;
      trace_.warnings.add("state-missing", [&] {
        return trace_.place(stream_, event) +
               ": a stateful transfer has no SET_STATE before it, so it is left out and traffic is "
               "understated; capture again with a larger profiler buffer";
      });
      return;
    }
    event.action = action;
    event.remote = saved.remote;
    if (event.bytes == 0) event.bytes = saved.bytes;
    if (event.vc < 0) event.vc = saved.vc;
  }

  void complete_rectangle(Event& event) {
    check_remote(event);
    if (event.corner.present()) return check_tile(event, event.corner.unpack());
    const auto known = end_corners_.find(event.remote.unpack());
    event.corner = known == end_corners_.end() ? event.remote : known->second;
    if (known != end_corners_.end()) return;
    trace_.warnings.add("multicast-extent-unknown", [&] {
      return trace_.place(stream_, event) +
             ": a semaphore multicast is recorded with only its first corner, and no data "
             "multicast shows its other receivers. Those keep their recorded waits, so a what-if "
             "may gain more than is shown";
    });
  }

  void check_fabric_send(const Event& event) const {
    const device::FabricSend& send = trace_.fabric_sends[event.detail];
    if (send.mux) check_tile(event, send.mux->core);
    for (const device::FabricTarget& target : send.targets) check_tile(event, target.tile);
  }

  void check_remote(const Event& event) const {
    check_endpoint(event, event.remote, "'dx' and 'dy'");
  }

  void check_endpoint(const Event& event, PackedCoord at, std::string_view keys) const {
    if (!at.present()) {
      throw InputError(fmt::format("{}: the record has no {}", trace_.place(stream_, event), keys));
    }
    check_tile(event, at.unpack());
  }

  void check_tile(const Event& event, Coord at) const {
    if (device_.contains(at)) return;
    throw InputError(fmt::format(
        "{}: ({},{}) is outside the {}x{} grid of {}; is that the right "
        "device?",
        trace_.place(stream_, event), at.x, at.y, device_.width, device_.height, device_.name));
  }

  Trace& trace_;
  Stream& stream_;
  const device::Device& device_;
  SavedState read_state_;
  SavedState write_state_;
  std::map<Coord, PackedCoord> end_corners_;  // Of the latest multicast from each start corner.
};

}  // namespace

void resolve_endpoints(Trace& trace, Stream& stream, const device::Device& device) {
  Resolver(trace, stream, device).run();
}

}  // namespace npe::detail::trace
