#include "writers/chrome_trace.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "run/load_grid.hpp"
#include "writers/activity.hpp"
#include "writers/names.hpp"
#include "writers/text_sink.hpp"

// A chip is a process and a processor is a thread, so that consecutive ops share their tracks.
namespace npe::detail::writers {
namespace {

constexpr int kCounterWindows = 200;
constexpr std::size_t kCountedLinks = 5;
constexpr std::array<std::string_view, 6> kUsualProcs{"BRISC",   "NCRISC",  "TRISC_0",
                                                      "TRISC_1", "TRISC_2", "ERISC"};
constexpr std::array kBarrierNames{"read barrier", "write barrier", "atomic barrier", "flush"};
// Perfetto needs numbers as arrow ids. Each op has those from its start time, shifted by this.
constexpr int kArrowBits = 20;
constexpr std::int64_t kThreadsPerTile = 64;
// Thread ids are shared between processes, and 0 is the kernel's own.
constexpr std::int64_t kFirstThread = 1 << 12;

class ChromeWriter {
 public:
  ChromeWriter(const std::filesystem::path& file, const run::Run& run, std::int64_t start_ns)
      : out_(file, false), run_(run), start_ns_(start_ns) {
    std::map<device::TileId, std::size_t> others;
    for (const program::Processor& processor : run.program.processors) {
      std::size_t slot = std::ranges::find(kUsualProcs, processor.name) - kUsualProcs.begin();
      if (slot == kUsualProcs.size()) slot += others[processor.tile]++;
      const std::int64_t tile =
          (std::int64_t{run.chip_of(processor.tile)} * run.device().tile_count()) +
          (processor.tile % run.device().tile_count());
      tracks_.push_back(
          fmt::format(R"("pid":{},"tid":{})", run.chip_of(processor.tile) + 1,
                      kFirstThread + (tile * kThreadsPerTile) + (slot % kThreadsPerTile)));
    }
  }

  void write(const std::string& title, const Control& control) {
    for (const int chip : run_.program.chips) {
      const std::string track = fmt::format(R"("pid":{0},"tid":{0})", chip + 1);
      name_track("process", track, fmt::format("chip {}", chip));
      name_track("thread", track, "ops");
      slice(track, "op", title, 0, run_.outcome.end);
    }
    for (std::uint32_t i = 0; i < tracks_.size(); ++i) {
      control.report();
      write_processor(i);
    }
    write_counters();
    out_.commit();
  }

 private:
  // Whole nanoseconds, so that rounding cannot make slices overlap.
  std::int64_t nanoseconds(Cycle time) const {
    return start_ns_ + std::llround(static_cast<double>(time) / run_.device().constants.clock_ghz);
  }
  static std::string microseconds(std::int64_t ns) {
    return fmt::format("{}.{:03}", ns / 1000, ns % 1000);
  }

  template <class... Values>
  void event(fmt::format_string<Values...> members, Values&&... values) {
    out_.put(",\n{");
    out_.print(members, std::forward<Values>(values)...);
    out_.put("}");
    out_.write_out_if_full();
  }

  void name_track(std::string_view kind, std::string_view track, std::string_view name) {
    event(R"("ph":"M","name":"{}_name",{},"args":{{"name":{}}})", kind, track, json_string(name));
  }

  void slice(std::string_view track, std::string_view category, std::string_view name, Cycle start,
             Cycle end, std::string_view arguments = "") {
    event(R"("ph":"X","cat":"{}","name":{},{},"ts":{},"dur":{},"args":{{"cycles":{}{}}})", category,
          json_string(name), track, microseconds(nanoseconds(start)),
          microseconds(nanoseconds(end) - nanoseconds(start)), end - start, arguments);
  }

  void write_processor(std::uint32_t index) {
    const program::Processor& processor = run_.program.processors[index];
    const std::vector<program::StepTimes>& times = run_.outcome.processors[index].step_times;
    const Coord at = run_.device().coord(processor.tile);
    name_track("thread", tracks_[index], fmt::format("{} ({},{})", processor.name, at.x, at.y));
    // Outer slices come before those inside them, which matters where both begin together.
    std::vector<std::size_t> open;
    std::map<std::size_t, Cycle> zone_ends;
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (processor.steps[i].is<program::ZoneBegin>()) open.push_back(i);
      if (!processor.steps[i].is<program::ZoneEnd>()) continue;
      zone_ends[open.back()] = times[i].entered;
      open.pop_back();
    }
    for (const auto& [begin, end] : zone_ends) {
      slice(tracks_[index], "zone",
            run_.program.zones[processor.steps[begin].as<program::ZoneBegin>()->zone].name,
            times[begin].entered, end);
    }
    for_each_activity(processor, processor.start, times,
                      [&](std::uint32_t step, Activity activity, Cycle start, Cycle end) {
                        if (activity == Activity::issue) write_call({index, step}, start, end);
                        if (activity == Activity::wait) write_wait({index, step}, start, end);
                      });
  }

  const program::Step& step_at(program::StepRef at) const {
    return run_.program.processors[at.processor].steps[at.step];
  }

  void write_call(program::StepRef at, Cycle start, Cycle end) {
    const auto* transfer = step_at(at).as<program::Transfer>();
    if (!transfer) return slice(tracks_[at.processor], "issue", "SEMAPHORE_SET", start, end);
    std::string arguments =
        fmt::format(R"(,"bytes":{},"noc":{})", transfer->bytes, device::index_of(transfer->noc));
    if (transfer->is_unicast()) {
      const Coord peer = run_.device().coord(transfer->tile());
      arguments += fmt::format(R"json(,"peer":"({},{})")json", peer.x, peer.y);
    }
    slice(tracks_[at.processor], "issue", event_type_of(*transfer), start, end, arguments);
  }

  // The arrow runs from the call that a wait was for. It must start inside a slice.
  void write_wait(program::StepRef at, Cycle start, Cycle end) {
    const program::Step& step = step_at(at);
    std::string_view name = step.is<program::SemaphoreWait>() ? "semaphore" : "command buffer";
    if (step.is<program::QueueStep>()) name = "circular buffer";
    if (const auto* barrier = step.as<program::Barrier>())
      name = kBarrierNames[static_cast<std::size_t>(barrier->awaited)];
    slice(tracks_[at.processor], "wait", name, start, end);

    const auto stall = std::ranges::equal_range(run_.outcome.processors[at.processor].stalls,
                                                at.step, {}, &engine::Stall::step);
    if (stall.empty()) return;
    program::StepRef source = stall.front().by.step;
    while (source.step > 0 && step_at(source).call_cycles == 0) --source.step;
    const std::int64_t from_ns =
        nanoseconds(run_.outcome.processors[source.processor].step_times[source.step].entered);
    const std::int64_t to_ns = nanoseconds(end) - 1;
    if (step_at(source).call_cycles < 2 || to_ns < std::max(from_ns + 1, nanoseconds(start)))
      return;
    const std::string arrow = fmt::format(R"("cat":"flow","name":"releases","id":"0x{:x}")",
                                          (start_ns_ << kArrowBits) + ++arrows_);
    event(R"("ph":"s",{},{},"ts":{})", arrow, tracks_[source.processor], microseconds(from_ns));
    event(R"("ph":"f","bp":"e",{},{},"ts":{})", arrow, tracks_[at.processor], microseconds(to_ns));
  }

  void write_counters() {
    const run::LoadGrid load(run_, kCounterWindows);
    const auto counter = [&](int chip, const std::string& name, const auto& percent_in) {
      double shown = -1;
      for (std::size_t window = 0; window <= load.windows(); ++window) {
        const double percent =
            window < load.windows() ? std::round(10 * percent_in(window)) / 10 : 0;
        if (std::exchange(shown, percent) == percent) continue;
        const Cycle time =
            std::min(run_.outcome.end, static_cast<Cycle>(window) * load.window_cycles());
        event(R"("ph":"C","name":"{}","pid":{},"ts":{},"args":{{"%":{:.1f}}})", name, chip + 1,
              microseconds(nanoseconds(time)), percent);
      }
    };
    for (std::size_t chip = 0; chip < run_.program.chips.size(); ++chip) {
      counter(run_.program.chips[chip], "DRAM",
              [&](std::size_t window) { return load.dram_pct(window, chip); });
    }
    std::vector<device::LinkId> links(run_.outcome.links.size());
    std::iota(links.begin(), links.end(), 0);
    std::erase_if(links, [&](device::LinkId link) {
      return device::is_niu(link) || run_.outcome.links[link].flits == 0;
    });
    std::ranges::stable_sort(links, std::greater(),
                             [&](device::LinkId link) { return run_.outcome.links[link].flits; });
    for (const device::LinkId link :
         std::span(links).first(std::min(links.size(), kCountedLinks))) {
      counter(run_.chip_of(device::tile_of(link)), run_.link_name(link),
              [&](std::size_t window) { return load.link_pct(window, link); });
    }
  }

  TextSink out_;
  const run::Run& run_;
  std::int64_t start_ns_;
  std::vector<std::string> tracks_;  // By processor.
  std::int64_t arrows_ = 0;
};

}  // namespace

void write_chrome_events(const std::filesystem::path& file, const run::Run& run,
                         const std::string& title, std::int64_t start_ns, const Control& control) {
  ChromeWriter(file, run, start_ns).write(title, control);
}

}  // namespace npe::detail::writers
