// What only the layer that replaces tt-npe needs.

#include <nlohmann/json.hpp>

#include "analysis/answers.hpp"
#include "analysis/load.hpp"
#include "module.hpp"
#include "run/offered_load.hpp"
#include "trace/reader.hpp"
#include "whatif/tt_npe_options.hpp"

namespace npe::bindings {
namespace {

py::list chip_loads(const Run& run, Cycle step_cycles, const Control& control) {
  const auto [loads, free_ends] = without_gil([&] {
    return std::pair(detail::run::offered_loads(detail::analysis::DetailedRun(run, control).view(),
                                                std::max<Cycle>(1, step_cycles)),
                     run.program().data().free_ends(run.data(), control));
  });
  const detail::reconstruct::Evidence& evidence = run.program().data().evidence;
  py::list chips;
  for (std::size_t i = 0; i < free_ends.size(); ++i) {
    const detail::run::OfferedLoad& load = loads[i];
    py::dict figures;
    const auto add = [&](const std::string& name, const detail::run::LoadFigure& figure) {
      figures[name.c_str()] = py::make_tuple(figure.percent_cycles, figure.peak_pct);
    };
    add("link_demand", load.link_demand);
    add("link_util", load.link_util);
    add("mcast_write_link_util", load.multicast_util);
    add("niu_demand", load.niu_demand);
    for (const int noc : {0, 1}) {
      add(fmt::format("noc{}_link_demand", noc), load.noc_demand[noc]);
      add(fmt::format("noc{}_link_util", noc), load.noc_util[noc]);
    }
    chips.append(py::dict("last_arrival"_a = evidence.padded(run.data().chips[i].last_data_arrival),
                          "free_last_arrival"_a = evidence.padded(free_ends[i].last_data_arrival),
                          "step_cycles"_a = load.step_cycles, "loads"_a = figures));
  }
  return chips;
}

Program with_options(const Program& program, double schedule_factor, bool drops_local) {
  if (std::isnan(schedule_factor) || schedule_factor < 0 || schedule_factor > 1e6)
    throw InputError("a schedule is scaled by 0 to 1000000");
  if (schedule_factor == 0 && !drops_local) return program;
  detail::program::Program changed = program.data().program;
  if (schedule_factor > 0) detail::whatif::scale_schedule(changed, schedule_factor);
  detail::reconstruct::Evidence evidence = program.data().evidence;
  if (drops_local) {
    detail::whatif::drop_local_transfers(changed);
    evidence.forget_steps();
  }
  return detail::run::make_program(std::move(changed), program.data().label,
                                   program.data().warnings, {}, {}, std::move(evidence));
}

// For each fabric record of a trace, by its position: the links that it crosses.
py::dict fabric_paths(const Path& topology_file, const std::optional<Path>& trace_file) {
  const detail::trace::Topology topology = detail::trace::read_topology(topology_file);
  const auto port = [&](detail::device::EthernetPort at) {
    const auto tile = topology.ethernet_channels.find(at.channel);
    if (tile == topology.ethernet_channels.end()) {
      throw InputError(
          fmt::format("the topology gives no tile for Ethernet channel {}", at.channel));
    }
    return py::make_tuple(at.chip, tile->second.x, tile->second.y);
  };
  detail::trace::Trace trace;
  if (trace_file) detail::trace::read_trace_file(*trace_file, std::nullopt, trace);
  py::dict routes;
  for (const detail::trace::Stream& stream : trace.streams) {
    for (const detail::trace::Event& event : stream.events) {
      if (!detail::trace::is_fabric(event.action)) continue;
      py::list crossings;
      for (const auto& crossing :
           topology.fabric->route(stream.chip, trace.fabric_sends[event.detail])) {
        crossings.append(py::dict("parent"_a = crossing.parent, "from"_a = port(crossing.from),
                                  "to"_a = port(crossing.to), "delivers"_a = crossing.delivers));
      }
      routes[py::int_(event.record)] = crossings;
    }
  }
  return routes;
}

}  // namespace

void bind_tt_npe(py::module_& module) {
  module.def("chip_loads", chip_loads);
  module.def("with_tt_npe_options", with_options);
  module.def("fabric_paths", fabric_paths);
  module.def("load_workload", [](const detail::analysis::Loader& loader, py::handle document) {
    const detail::Json tree = to_tree(document);
    return loader.load_workload({tree, "workload"}, {});
  });
}

}  // namespace npe::bindings
