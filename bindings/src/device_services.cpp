#include <fmt/format.h>

#include "device/config.hpp"
#include "npe/error.hpp"
#include "patterns/kernel_costs.hpp"
#include "request.hpp"
#include "services.hpp"
#include "trace/reader.hpp"
#include "trace/side_files.hpp"

namespace npe::bindings {

using detail::Json;

Reply describe_device(std::string_view /*request*/, const Paths& paths,
                      const Progress& /*progress*/) {
  if (paths.empty()) {
    Json names = Json::array();
    for (const detail::EmbeddedFile& file : detail::embedded_devices()) names.push_back(file.name);
    return {"", dump(names), {}};
  }
  const detail::Device device = detail::load_device(paths.front());
  return {"",
          dump({{"name", device.name},
                {"arch", device.arch},
                {"chips", device.chip_count()},
                {"columns", device.worker_columns()},
                {"rows", device.worker_rows()},
                {"banks", device.dram_banks().size()},
                {"config", detail::device_config_text(paths.front())},
                {"kernel_costs", detail::builtin_kernel_costs(device.arch)}}),
          {}};
}

// For each fabric record of a trace, by its position: the links that it crosses.
Reply fabric_paths(std::string_view /*request*/, const Paths& paths, const Progress& /*progress*/) {
  const detail::Topology topology = detail::read_topology(paths.at(0));
  const auto port = [&](detail::EthernetPort at) {
    const auto tile = topology.ethernet_channels.find(at.channel);
    if (tile == topology.ethernet_channels.end()) {
      throw InputError(
          fmt::format("the topology gives no tile for Ethernet channel {}", at.channel));
    }
    return Json{at.chip, tile->second.x, tile->second.y};
  };
  Json routes = Json::object();
  if (paths.size() == 1) return {"", dump(routes), {}};
  detail::Trace trace;
  detail::read_trace_file(paths[1], std::nullopt, trace);
  auto& by_record = routes.get_ref<Json::object_t&>();
  for (const detail::Stream& stream : trace.streams) {
    for (const detail::Event& event : stream.events) {
      if (!detail::is_fabric(event.action)) continue;
      Json crossings = Json::array();
      for (const auto& crossing :
           topology.fabric->route(stream.chip, trace.fabric_sends[event.detail])) {
        crossings.push_back({{"parent", crossing.parent},
                             {"from", port(crossing.from)},
                             {"to", port(crossing.to)},
                             {"delivers", crossing.delivers}});
      }
      by_record.emplace_back(std::to_string(event.record), std::move(crossings));
    }
  }
  return {"", dump(routes), {}};
}

}  // namespace npe::bindings
