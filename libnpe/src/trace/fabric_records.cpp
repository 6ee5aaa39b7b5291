#include "trace/fabric_records.hpp"

namespace npe::detail {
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

}  // namespace

FabricSend read_fabric_send(Value routing, std::optional<Value> destinations) {
  const auto fields = typed<Object>("fabric_send", routing, "an object");
  FabricSend send;
  send.channel = count(fields, "eth_chan");
  if (find(fields, "hops")) {
    send.reach = LineReach{count(fields, "hops"), 1};
  } else if (find(fields, "start_distance")) {
    send.reach = LineReach{count(fields, "start_distance"), count_or(fields, "range", 1)};
  } else {
    const auto multicast = find(fields, "is_mcast");
    send.reach = GridReach{
        count(fields, "ns_hops"), count(fields, "e_hops"), count(fields, "w_hops"),
        multicast && (multicast->is_bool() ? typed<bool>("is_mcast", *multicast, "true or false")
                                           : count(fields, "is_mcast") != 0)};
  }
  if (const auto mux = find(fields, "fabric_mux")) {
    const auto relay = typed<Object>("fabric_mux", *mux, "an object");
    send.mux =
        Mux{{count(relay, "x"), count(relay, "y")}, noc_named("noc", required(relay, "noc"))};
  }
  if (destinations) {
    for (const Value item : typed<simdjson::dom::array>("dst", *destinations, "a list")) {
      const auto target = typed<Object>("dst", item, "a list of objects");
      const auto bytes = find(target, "num_bytes");
      send.targets.push_back({{count(target, "dx"), count(target, "dy")},
                              bytes ? byte_count("num_bytes", *bytes) : kWholePayload});
    }
  }
  return send;
}

}  // namespace npe::detail
