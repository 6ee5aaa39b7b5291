#include "trace/fabric_records.hpp"

namespace npe::detail::trace {
namespace {

using Object = simdjson::dom::object;

std::optional<Value> find(Object object, std::string_view key) {
  Value value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  return value;
}

Value required(Object object, std::string_view key) {
  if (const auto value = find(object, key)) return *value;
  throw InputError(fmt::format("a fabric record lacks '{}'", key));
}

int count(Object object, std::string_view key) {
  constexpr int kMaxCount = 1024;
  return static_cast<int>(whole_number(key, required(object, key), 0, kMaxCount));
}

int count_or(Object object, std::string_view key, int absent) {
  return find(object, key) ? count(object, key) : absent;
}

// Each segment is a stretch on one chip, and a packet crosses wherever the chip changes.
std::vector<device::TracedCrossing> read_path(Value segments) {
  struct Reached {
    int chip = 0;
    Coord tile;
    int crossing = -1;
  };
  std::vector<Reached> ends;
  std::vector<device::TracedCrossing> path;
  for (const Value item : typed<simdjson::dom::array>("path", segments, "a list")) {
    const auto segment = typed<Object>("path", item, "a list of objects");
    const auto named = find(segment, "parent_id");
    const auto last = std::ssize(ends) - 1;
    const auto parent = named ? whole_number("parent_id", *named, -1, last) : last;
    Reached end{count(segment, "device"),
                {count_or(segment, "forward_x", count_or(segment, "segment_end_x", 0)),
                 count_or(segment, "forward_y", count_or(segment, "segment_end_y", 0))},
                parent < 0 ? -1 : ends[parent].crossing};
    if (parent >= 0 && ends[parent].chip != end.chip) {
      path.push_back({end.crossing,
                      ends[parent].chip,
                      ends[parent].tile,
                      end.chip,
                      {count(segment, "segment_start_x"), count(segment, "segment_start_y")}});
      end.crossing = static_cast<int>(path.size()) - 1;
    }
    if (end.crossing >= 0 && find(segment, "local_writes")) path[end.crossing].delivers = true;
    ends.push_back(end);
  }
  if (!path.empty()) path.back().delivers = true;
  return path;
}

}  // namespace

device::FabricSend read_fabric_send(Value routing, std::optional<Value> destinations) {
  const auto fields = typed<Object>("fabric_send", routing, "an object");
  device::FabricSend send;
  send.channel = count(fields, "eth_chan");
  if (find(fields, "hops")) {
    send.reach = device::LineReach{count(fields, "hops"), 1};
  } else if (find(fields, "start_distance")) {
    send.reach = device::LineReach{count(fields, "start_distance"), count_or(fields, "range", 1)};
  } else {
    const auto multicast = find(fields, "is_mcast");
    send.reach = device::GridReach{
        count(fields, "ns_hops"), count(fields, "e_hops"), count(fields, "w_hops"),
        multicast && (multicast->is_bool() ? typed<bool>("is_mcast", *multicast, "true or false")
                                           : count(fields, "is_mcast") != 0)};
  }
  if (const auto mux = find(fields, "fabric_mux")) {
    const auto relay = typed<Object>("fabric_mux", *mux, "an object");
    send.mux = device::Mux{{count(relay, "x"), count(relay, "y")},
                           noc_named("noc", required(relay, "noc"))};
  }
  if (const auto path = find(fields, "path")) send.path = read_path(*path);
  if (destinations) {
    for (const Value item : typed<simdjson::dom::array>("dst", *destinations, "a list")) {
      const auto target = typed<Object>("dst", item, "a list of objects");
      const auto bytes = find(target, "num_bytes");
      send.targets.push_back({{count(target, "dx"), count(target, "dy")},
                              bytes ? byte_count("num_bytes", *bytes) : device::kWholePayload});
    }
  }
  return send;
}

}  // namespace npe::detail::trace
