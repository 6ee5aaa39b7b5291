#include "writers/timeline_zones.hpp"

namespace npe::detail::writers {
namespace {

struct OpenZone {
  std::string path;
  bool shown = false;
};

void write_processor(TextSink& out, const run::Run& run, std::size_t index, Cycle first, Cycle last,
                     std::map<std::uint32_t, std::string>& paths) {
  const std::vector<program::Step>& steps = run.program.processors[index].steps;
  std::map<std::uint32_t, int> visits;
  std::vector<OpenZone> open{{"", false}};
  paths[0] = json_string("");
  for (std::uint32_t i = 0; i < steps.size(); ++i) {
    const program::Step& step = steps[i];
    const Cycle time = run.outcome.processors[index].step_times[i].entered;
    if (const auto* begin = step.as<program::ZoneBegin>()) {
      const std::string id =
          fmt::format("{}[{}]", run.program.zones[begin->zone].name, visits[begin->zone]++);
      open.push_back(
          {open.size() == 1 ? id : open.back().path + "/" + id, time >= first && time < last});
      if (open.back().shown) {
        out.next_item();
        out.print(R"({{"id":{},"start":{},"zones":[)", json_string(id), time);
      }
    } else if (step.is<program::ZoneEnd>()) {
      if (open.back().shown) out.print(R"(],"end":{}}})", time);
      open.pop_back();
    } else {
      continue;
    }
    paths[i] = json_string(open.back().path);
  }
}

}  // namespace

ZonePaths write_zones(TextSink& out, const run::Run& run, Cycle first, Cycle last) {
  ZonePaths paths(run.program.processors.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const program::Processor& processor = run.program.processors[i];
    const Coord at = run.device().coord(processor.tile);
    out.next_item();
    out.print(R"({{"core":[{},{},{}],"proc":{},"zones":[)", run.chip_of(processor.tile), at.y, at.x,
              json_string(processor.name == "TENSIX_RISC_AGG" ? "CORE_AGG" : processor.name));
    write_processor(out, run, i, first, last, paths[i]);
    out.put("]}");
  }
  return paths;
}

}  // namespace npe::detail::writers
