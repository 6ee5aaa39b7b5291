#include "reconstruct/replay_stream.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <utility>

#include "device/routing.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

// The gap after each event becomes one of three things.
//  - Kept: the processor computed, or waited for something that the trace does not show.
//  - Simulated: a barrier, a matched semaphore, or a flush that must have waited. The gap is not
//    read; a constant for leaving the wait takes its place.
//  - Kept, less any simulated blocking: the gap after a transfer, or after a one-record wait that
//    an idle chip would pass at once. Whether those blocked cannot be told from the trace.

namespace npe::detail::reconstruct {

using program::Awaited;
using trace::Action;
using trace::Event;

namespace {

// The transfers of one direction on one NoC.
struct Traffic {
  std::int64_t issued = 0;
  std::int64_t waited = 0;  // How many of them a barrier has covered.
  // Transaction groups not yet waited for, oldest first. A deque would allocate even when empty.
  std::list<std::int64_t> group_ends;
  Cycle idle_departure = INT64_MIN / 2;  // When an idle chip would have moved the last flit.
};

class StreamReplayer {
 public:
  StreamReplayer(trace::Trace& trace, std::uint32_t index, const SemaphorePlan& plan,
                 const StreamOptions& options, program::Program& program, Evidence& evidence)
      : trace_(trace),
        index_(index),
        stream_(trace.streams[index]),
        plan_(plan),
        device_(program.device()),
        constants_(device_.constants),
        costs_(constants_, true),
        options_(options),
        program_(program),
        steps_(program.processors[index].steps),
        evidence_(evidence),
        recorded_(evidence.processors[index].recorded) {}

  StepNotes run() {
    const auto& events = stream_.events;
    const auto last_transfer =
        std::ranges::find_if(events.rbegin(), events.rend(),
                             [](const Event& e) { return trace::is_transfer(e.action); });
    tail_begin_ = static_cast<std::size_t>(events.rend() - last_transfer);
    const bool tail_has_wait = std::any_of(events.rbegin(), last_transfer, [](const Event& event) {
      return trace::is_wait(event.action) && event.action != Action::semaphore_wait;
    });
    const auto wait_ends = std::ranges::count_if(events, [](const Event& event) {
      return event.action == Action::read_barrier_end || event.action == Action::write_barrier_end;
    });
    steps_.reserve(events.size() - wait_ends + 1);
    if (options_.keep_recorded) recorded_.reserve(steps_.capacity());
    for (position_ = 0; position_ < events.size(); ++position_) {
      replay(events[position_], end_of_wait(stream_, position_) - events[position_].time);
      if (program_.is_open_loop && position_ + 1 == tail_begin_ && !tail_has_wait)
        await_everything();
    }
    position_ = events.size() - 1;
    while (!open_zones_.empty()) close_zone();
    add(program::OnlyCompute{});
    return {std::move(has_no_recorded_end_), std::vector<Estimate>(recorded_.size()),
            std::move(group_starts_)};
  }

 private:
  void replay(const Event& event, Cycle gap) {
    if (event.action > Action::zone_end) in_barrier_ = false;
    if (trace::is_transfer(event.action)) return transfer(event, gap);
    // A recorded replay keeps every wait that comes before a transfer.
    if (trace::is_wait(event.action) && (!program_.is_open_loop || position_ >= tail_begin_)) {
      return wait(event, gap);
    }
    switch (event.action) {
      case Action::profiler_flush:
        gap -= add(program::ProfilerFlush{}, static_cast<std::int32_t>(event.detail)).call_cycles;
        break;
      case Action::zone_begin:
        open_zones_.push_back(event.detail);
        add(program::ZoneBegin{event.detail});
        break;
      case Action::zone_end:
        while (close_zone() != event.detail) {
        }
        break;
      case Action::new_read_group:
        start_group(reads_);
        break;
      case Action::new_write_group:
        start_group(writes_);
        break;
      case Action::semaphore_set_local:
        if (plan_.sets_are_signals)
          gap -= add(program::SemaphoreSignal{index_}, call_part(gap)).call_cycles;
        break;
      default:
        break;
    }
    if (!in_barrier_) keep(event, gap);
  }

  template <class Kind>
  program::Step& add(const Kind& effect, std::int32_t call_cycles = 0) {
    const Cycle time = stream_.events[position_].time;
    if (options_.keep_recorded) recorded_.push_back({time, time + call_cycles});
    has_no_recorded_end_.push_back(true);
    return steps_.emplace_back(std::exchange(compute_cycles_, 0), effect, true, call_cycles);
  }

  // The steps from `first` on stand for the whole gap, which is not read.
  void replace_gap(std::size_t first, Cycle gap) {
    std::fill(has_no_recorded_end_.begin() + first, has_no_recorded_end_.end(), false);
    if (options_.keep_recorded) recorded_.back().left = recorded_.back().entered + gap;
  }

  void keep(const Event& event, Cycle gap) {
    compute_cycles_ += gap;
    if (gap < threshold::kUnexplainedStallCycles || tail_begin_ == 0 || program_.is_open_loop)
      return;
    trace_.warnings.add("unexplained-stall", [&] {
      return fmt::format(
          "{}: {} then records nothing for {} cycles. It may be computing, or waiting for another "
          "chip to launch. That time is kept as recorded, and no what-if changes it",
          trace_.place(stream_, event), trace::describe(stream_), gap);
    });
  }

  // A call is stamped on entry and acts at its end. In a longer gap, the rest is computing.
  std::int32_t call_part(Cycle gap) const {
    if (program_.is_open_loop) return 0;
    const Cycle longest = device::whole_cycles(constants_.traced_max_issue_cycles);
    if (gap <= longest) return static_cast<std::int32_t>(gap);
    return static_cast<std::int32_t>(evidence_.has_inferred_waits ? usual_call_cycles_ : longest);
  }

  // Without barrier records, the gap after a loop's last call cannot show how long that took.
  Cycle find_usual_call_cycles() const {
    if (!evidence_.has_inferred_waits) return 0;
    std::vector<Cycle> calls;
    calls.reserve(stream_.events.size());
    for (std::size_t i = 0; i + 1 < stream_.events.size(); ++i) {
      const Cycle gap = stream_.events[i + 1].time - stream_.events[i].time;
      if (trace::is_transfer(stream_.events[i].action) &&
          stream_.events[i + 1].action != Action::zone_begin &&
          gap <= device::whole_cycles(constants_.traced_max_issue_cycles)) {
        calls.push_back(gap);
      }
    }
    return calls.empty() ? device::whole_cycles(std::min(constants_.traced_issue_cycles,
                                                         constants_.traced_max_issue_cycles))
                         : median(std::move(calls));
  }

  static program::Transfer transfer_of(const Event& event) {
    program::Transfer transfer{
        .bytes = event.bytes,
        .target = event.detail,
        .kind = trace::is_read(event.action) ? TransferKind::read : TransferKind::write,
        .noc = event.noc,
        .posted = event.posted,
        .atomic = event.action == Action::semaphore_increment};
    constexpr int kUnicastVcs = 4;  // Of tt-metal. Higher ones are for multicasts.
    if (event.vc >= 0 && event.vc < kUnicastVcs) transfer.vc = event.vc;
    if (trace::is_fabric(event.action)) {
      transfer.kind = TransferKind::send;
      transfer.target = program::RouteId{event.detail};
    } else if (trace::is_multicast(event.action)) {
      transfer.kind = TransferKind::multicast;
      transfer.target = program::RectangleId{event.detail};
    }
    return transfer;
  }

  // The flag is never recorded, but kernels link a multicast's data to the signal that follows it.
  void link_data_to(const program::Transfer& next) {
    const std::size_t before = std::exchange(
        last_multicast_, next.kind == TransferKind::multicast ? steps_.size() : SIZE_MAX);
    if (before == SIZE_MAX || !next.only_signals() || program_.is_open_loop) return;
    program::Transfer& data = *steps_[before].as<program::Transfer>();
    data.linked = !data.signals() && data.target == next.target && data.noc == next.noc;
  }

  void transfer(const Event& event, Cycle gap) {
    program::Transfer transfer = transfer_of(event);
    if (trace::raises_semaphore(event.action)) transfer.semaphore = index_;
    link_data_to(transfer);
    // A send also builds its packet's header, and so takes longer than any other call.
    const Cycle send_cycles =
        transfer.kind == TransferKind::send && !program_.is_open_loop
            ? std::min(gap, device::whole_cycles(constants_.fabric_worker_cycles))
            : 0;
    const program::Step& step =
        add(transfer, std::max(call_part(gap), static_cast<std::int32_t>(send_cycles)));
    auto& outgoing = transfer.atomic ? atomics_ : writes_;
    Traffic& traffic = (transfer.is_read() ? reads_ : outgoing)[device::index_of(event.noc)];
    ++traffic.issued;
    traffic.idle_departure = std::max(traffic.idle_departure, event.time + step.call_cycles) +
                             device::whole_cycles(event.bytes / constants_.flit_bytes);
    keep(event, gap - step.call_cycles);
  }

  void wait(const Event& event, Cycle gap) {
    const std::size_t noc = device::index_of(event.noc);
    const std::size_t first_step = steps_.size();
    const std::size_t multicast =
        event.action == Action::flush ? SIZE_MAX : std::exchange(last_multicast_, SIZE_MAX);
    bool simulated = false;
    switch (event.action) {
      case Action::semaphore_wait:
        return semaphore_wait(event, gap, multicast);
      case Action::read_barrier_start:
        return barrier(event, gap, Awaited::reads, reads_);
      case Action::write_barrier_start:
        return barrier(event, gap, Awaited::writes, writes_);
      case Action::read_group_barrier:
        simulated = short_wait(event, Awaited::reads, reads_[noc], true);
        break;
      case Action::write_group_barrier:
        simulated = short_wait(event, Awaited::writes, writes_[noc], true);
        break;
      case Action::flush:
      case Action::group_flush:
        simulated = short_wait(event, Awaited::departures, writes_[noc],
                               event.action == Action::group_flush);
        break;
      case Action::atomic_barrier:
        simulated = short_wait(event, Awaited::atomics, atomics_[noc], false);
        break;
      case Action::full_barrier:
        simulated = short_wait(event, Awaited::reads, reads_[noc], false);
        simulated |= short_wait(event, Awaited::writes, writes_[noc], false);
        simulated |= short_wait(event, Awaited::atomics, atomics_[noc], false);
        break;
      default:  // A barrier's end.
        break;
    }
    if (!simulated) return keep(event, gap);
    replace_gap(first_step, gap);
    steps_.back().as<program::Barrier>()->exit_cycles = costs_.barrier_entry + costs_.barrier_exit;
  }

  void barrier(const Event& event, Cycle gap, Awaited kind, std::array<Traffic, 2>& traffic) {
    // With no transfer of its kind in the whole op, it waited for something untraced.
    if (!(kind == Awaited::reads ? options_.op_reads : options_.op_writes)) return keep(event, gap);
    add(program::Barrier{0, costs_.barrier_exit, kind, event.noc}, costs_.barrier_entry);
    replace_gap(steps_.size() - 1, gap);
    in_barrier_ = true;
    Traffic& done = traffic[device::index_of(event.noc)];
    done.group_ends.clear();
    done.waited = done.issued;
    done.idle_departure = event.time - round_trip_cycles();
  }

  Cycle round_trip_cycles() const {
    return device::whole_cycles((device_.width + device_.height) * constants_.hop_cycles);
  }

  // Adds a wait that has one record. Returns whether even an idle chip would block in it.
  bool short_wait(const Event& event, Awaited kind, Traffic& traffic, bool oldest_group_only) {
    std::int64_t left_in_flight = 0;
    if (oldest_group_only && !traffic.group_ends.empty()) {
      left_in_flight = traffic.issued - traffic.group_ends.front();
      traffic.group_ends.pop_front();
    }
    traffic.waited = traffic.issued - left_in_flight;
    add(program::Barrier{left_in_flight, 0, kind, event.noc});
    const Cycle reply_cycles = kind == Awaited::departures ? 0 : round_trip_cycles();
    return traffic.idle_departure + reply_cycles >
           event.time + device::whole_cycles(constants_.traced_barrier_cycles);
  }

  void start_group(std::array<Traffic, 2>& both_nocs) {
    group_starts_.push_back(static_cast<std::uint32_t>(has_no_recorded_end_.size()));
    for (Traffic& traffic : both_nocs) {
      const std::int64_t last_end = traffic.group_ends.empty() ? 0 : traffic.group_ends.back();
      if (traffic.issued > std::max(last_end, traffic.waited)) {
        traffic.group_ends.push_back(traffic.issued);
      }
    }
  }

  // `multicast` is the step of one that came just before, or SIZE_MAX.
  void semaphore_wait(const Event& event, Cycle gap, std::size_t multicast) {
    const auto needs = plan_.needs.find(position_);
    if (needs == plan_.needs.end() && multicast != SIZE_MAX && covers_sender(multicast)) {
      // Nobody else signals, so the sender waits for its own signal to loop back.
      add(program::Barrier{0, costs_.semaphore_exit, Awaited::writes,
                           steps_[multicast].as<program::Transfer>()->noc});
      return replace_gap(steps_.size() - 1, gap);
    }
    if (needs == plan_.needs.end() || program_.is_open_loop) {
      if (!program_.is_open_loop) warn_unmatched(event);
      compute_cycles_ += gap;
      return;
    }
    const std::size_t first_step = steps_.size();
    for (const SemaphoreNeed& need : needs->second)
      add(program::SemaphoreWait{need.count, need.sender});
    steps_.back().as<program::SemaphoreWait>()->exit_cycles = costs_.semaphore_exit;
    replace_gap(first_step, gap);
  }

  bool covers_sender(std::size_t multicast) const {
    const program::Rectangle& area = program_.rectangle(*steps_[multicast].as<program::Transfer>());
    const auto is_within = [&](int Coord::* axis) {
      const auto [low, high] = std::minmax(area.first.*axis, area.last.*axis);
      return low <= stream_.core.*axis && stream_.core.*axis <= high;
    };
    return is_within(&Coord::x) && is_within(&Coord::y);
  }

  void warn_unmatched(const Event& event) {
    trace_.warnings.add("semaphore-unmatched", [&] {
      return trace_.place(stream_, event) +
             ": no traced increment matches this semaphore wait, so it keeps its recorded length. "
             "Congestion may cost more than is shown";
    });
  }

  // A kernel cannot end before its transfers do, so its last gap holds a wait for them.
  void await_everything() {
    const Cycle last_gap = std::exchange(compute_cycles_, 0);
    for (const Noc noc : {Noc::noc0, Noc::noc1}) {
      for (const Awaited kind : {Awaited::reads, Awaited::writes}) {
        add(program::Barrier{.awaited = kind, .noc = noc});
      }
    }
    compute_cycles_ = last_gap;
  }

  std::uint32_t close_zone() {
    const std::uint32_t zone = open_zones_.back();
    open_zones_.pop_back();
    add(program::ZoneEnd{zone});
    return zone;
  }

  trace::Trace& trace_;
  std::uint32_t index_;
  const trace::Stream& stream_;
  const SemaphorePlan& plan_;
  const device::Device& device_;
  const device::Constants& constants_;
  program::CallCosts costs_;
  const StreamOptions& options_;
  program::Program& program_;
  std::vector<program::Step>& steps_;
  Evidence& evidence_;
  std::vector<program::StepTimes>& recorded_;
  std::vector<bool> has_no_recorded_end_;
  Cycle usual_call_cycles_ = find_usual_call_cycles();
  std::size_t position_ = 0;
  std::size_t tail_begin_ = 0;  // The event after the last transfer.
  Cycle compute_cycles_ = 0;    // For the next step.
  bool in_barrier_ = false;
  std::vector<std::uint32_t> group_starts_;
  std::size_t last_multicast_ = SIZE_MAX;  // Its step, until another transfer or a wait follows.
  std::vector<std::uint32_t> open_zones_;
  std::array<Traffic, 2> reads_;
  std::array<Traffic, 2> writes_;
  std::array<Traffic, 2> atomics_;
};

}  // namespace

StepNotes replay_stream(trace::Trace& trace, std::uint32_t stream_index, const SemaphorePlan& plan,
                        const StreamOptions& options, program::Program& program,
                        Evidence& evidence) {
  return StreamReplayer(trace, stream_index, plan, options, program, evidence).run();
}

}  // namespace npe::detail::reconstruct
