#include "reconstruct/reconstruct.hpp"

#include "catch.hpp"
#include "fixtures.hpp"

namespace npe::detail {
namespace {

trace::Event at(Cycle time, trace::Action action = trace::Action::nothing, std::uint32_t bytes = 0,
                Coord remote = {2, 1}) {
  return {.time = time,
          .bytes = bytes,
          .remote = trace::PackedCoord::from(remote),
          .corner = {},
          .action = action};
}

// One stream for each of core (1,1)'s NCRISC and BRISC.
reconstruct::Reconstruction rebuilt(const std::vector<std::vector<trace::Event>>& streams) {
  trace::Trace trace;
  trace.files = {"synthetic"};
  for (const std::vector<trace::Event>& events : streams) {
    trace.streams.push_back(
        {.core = {1, 1}, .proc = trace.streams.empty() ? "NCRISC" : "BRISC", .events = events});
  }
  return reconstruct::reconstruct(trace, device::make_system(paper_device()), Replay::closed, {},
                                  {1});
}

template <class Kind>
std::int64_t count_of(const program::Processor& processor) {
  return std::ranges::count_if(processor.steps, &program::Step::is<Kind>);
}

}  // namespace

TEST_CASE("a barrier's recorded length is never read") {
  const Cycle end = GENERATE(200, 90'000);
  const auto [program, evidence, outcome, ideal] =
      rebuilt({{at(0, trace::Action::read, 32), at(60, trace::Action::read_barrier_start),
                at(end, trace::Action::read_barrier_end), at(end + 100)}});
  // The call, one hop out and nine back with two flits, and the computing after the barrier.
  CHECK(outcome.end == 60 + (10 + 9 + 1) + (10 + 81 + 2) + 100);
}

TEST_CASE("the time that a call blocked is taken out of the gap after it") {
  // Each write holds the port for 257 cycles, so the fourth call finds the third still waiting.
  std::vector<trace::Event> events;
  for (const Cycle time : {0, 60, 120, 180}) events.push_back(at(time, trace::Action::write, 8192));
  events.push_back(at(2000, trace::Action::write_barrier_start));
  events.push_back(at(2055, trace::Action::write_barrier_end));
  const auto [program, evidence, outcome, ideal] = rebuilt({events});
  const Cycle blocked =
      outcome.processors[0].stalls.back().end - outcome.processors[0].step_times[3].entered - 147;
  CHECK(blocked > 0);
  CHECK(program.processors[0].steps[4].compute_cycles == 2000 - 180 - 147 - blocked);
  // What it leaves is a program like any other, and the run that it gives is that program's.
  CHECK(engine::simulate(program, {}).end == outcome.end);
}

TEST_CASE("a loop without barriers gets them, and a writer is tied to its reader") {
  std::vector<trace::Event> reads;
  std::vector<trace::Event> writes{at(0)};
  // A read of 32 bytes from a neighbour is back 60 + 113 cycles after its call begins.
  for (Cycle start = 0; start < 8000; start += 1000) {
    reads.push_back(at(start, trace::Action::read, 32));
    writes.push_back(at(start + 180, trace::Action::write, 32));
  }
  reads.push_back(at(8000));
  writes.push_back(at(7400));
  const auto [program, evidence, outcome, ideal] = rebuilt({reads, writes});
  CHECK(evidence.has_inferred_waits);
  CHECK(count_of<program::Barrier>(program.processors[0]) == 8);
  CHECK(count_of<program::QueueStep>(program.processors[1]) == 2 * 8);
  CHECK(evidence.padded(outcome.end) == 8000);
}

TEST_CASE("a processor's evidence follows it through a change, but that of its steps does not") {
  auto [program, evidence, outcome, ideal] =
      rebuilt({{at(0, trace::Action::read, 64), at(500)}, {at(0), at(900)}});
  REQUIRE(!evidence.of(0).recorded.empty());
  reconstruct::change_with_evidence({.split = 2, .moves = {{{1, 1}, {3, 2}}}}, program, evidence);
  REQUIRE(evidence.processors.size() == program.processors.size());
  CHECK(program.device().coord(program.processors[1].tile) == Coord{3, 2});
  CHECK(program.processors[1].name == "BRISC");
  CHECK(evidence.of(1).measured_end == 900);
  CHECK(evidence.of(0).recorded.empty());
}

TEST_CASE("ten what-ifs on a loaded op read its file once and simulate its baseline once") {
  const Scratch scratch;
  ProgramBuilder builder("N150", true);
  builder.kernel({0, 0}).read(Bank{0}, 4096).read_barrier();
  builder.save_trace(scratch.folder(), "Op");
  const npe::Program op = load(scratch.folder());
  std::filesystem::remove_all(scratch.folder());

  int reports = 0;  // Every simulation reports at least once.
  const Control counting{1, [&](double /*share_done*/) { ++reports; }};
  const npe::Run baseline = npe::simulate(op, {}, counting);
  CHECK(reports == 0);
  for (int factor = 2; factor < 12; ++factor) {
    const npe::Run run = npe::simulate(npe::apply(op, {.scale_bytes = factor}));
    const OpResult result = statistics(run, counting);
    CHECK(result.baseline_cycles == baseline.predicted_cycles());
    CHECK(result.speedup < 1);
  }
  CHECK(reports == 0);
}

}  // namespace npe::detail
