#include "whatif/change.hpp"
#include "catch.hpp"
#include "fixtures.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail {
namespace {

// One letter a step: Read, Write, Barrier with its skips, reserVe, Push, wait_Front, pOp.
std::string spelled(const program::Program& program, std::size_t processor) {
  std::string text;
  for (program::StepCursor cursor(program, program.processors[processor]); cursor.next();) {
    const program::Step& step = cursor.step();
    if (const auto* transfer = step.as<program::Transfer>())
      text += transfer->is_read() ? 'R' : 'W';
    if (const auto* barrier = step.as<program::Barrier>())
      text += "B" + (barrier->skips_latest > 0 ? std::to_string(barrier->skips_latest) : "");
    if (const auto* call = step.as<program::QueueStep>())
      text += "VPFO"[static_cast<int>(call->call)];
  }
  return text;
}

program::Program changed(program::Program program, const std::vector<Change>& changes) {
  for (const Change& change : changes) whatif::apply_change(change, program);
  return program;
}

program::Program copy_of(std::int64_t pages) {
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.add_queue("tiles", 2);
  Kernel reader = assembler.kernel({0, 0}, "NCRISC");
  Kernel writer = assembler.kernel({0, 0}, "BRISC");
  reader.loop(pages,
              [&] { reader.reserve("tiles").read(Bank{0}, 512).read_barrier().push("tiles"); });
  writer.loop(pages,
              [&] { writer.wait_front("tiles").write(Bank{1}, 512).write_barrier().pop("tiles"); });
  return assembler.finish();
}

}  // namespace

TEST_CASE("reading ahead issues reads early, and each push still follows its own read") {
  const program::Program program = changed(copy_of(4), {{.reads_in_flight = 3}});
  CHECK(spelled(program, 0) == "VRVRVRB2PVRB2PB1PBP");
  CHECK(spelled(program, 1) == "FWBOFWBOFWBOFWBO");
  CHECK(program.queues[0].capacity() == 6);  // Two batches of three.
}

TEST_CASE("merged reads move to the first, and merged writes to the last with their pops") {
  const program::Program program = changed(copy_of(4), {{.merge = 4}});
  CHECK(spelled(program, 0) == "VVVVRBPPPP");
  CHECK(spelled(program, 1) == "FFFFWBOOOO");
  CHECK(program.queues[0].capacity() == 8);
}

TEST_CASE("a queue grows the same however the merging is divided up") {
  const Change reads{.types = {TransferKind::read}, .merge = 4};
  const Change writes{.types = {TransferKind::write}, .merge = 4};
  const Change half{.merge = 2};
  const Cycle at_once = engine::simulate(changed(copy_of(16), {{.merge = 4}}), {}).end;
  for (const auto& changes : {std::vector{reads, writes}, {writes, reads}, {half, half}}) {
    const program::Program program = changed(copy_of(16), changes);
    CHECK(program.queues[0].capacity() == 8);
    CHECK(engine::simulate(program, {}).end == at_once);
  }
}

TEST_CASE("a barrier still waits for the same data after its reads are split") {
  const program::Program program = changed(copy_of(2), {{.reads_in_flight = 2}, {.split = 2}});
  CHECK(spelled(program, 0) == "VRRVRRB2PBP");
}

TEST_CASE("nothing moves past a semaphore") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  kernel.loop(2, [&] {
    kernel.wait("ready").read(Core{1, 0}, 64).read_barrier();
    kernel.write(Core{2, 0}, 64).write_barrier().signal("sent", {2, 0});
  });
  CHECK(spelled(changed(assembler.finish(), {{.merge = 2, .reads_in_flight = 2}}), 0) ==
        "RBWBWRBWBW");
}

TEST_CASE("a reserve that waits for the consumer's end still does in a larger queue") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.add_queue("in", 2);
  Kernel reader = assembler.kernel({0, 0}, "NCRISC");
  Kernel math = assembler.kernel({0, 0}, "TRISC_1");
  reader.loop(4, [&] { reader.reserve("in").read(Bank{0}, 64).read_barrier().push("in"); });
  reader.reserve("in", 2);
  math.loop(4, [&] { math.wait_front("in").compute(5000).pop("in"); });
  const engine::Outcome outcome = engine::simulate(changed(assembler.finish(), {{.merge = 4}}), {});
  CHECK(outcome.processors[0].end == outcome.processors[1].end);
}

TEST_CASE("a barrier waits for its own transfers, whichever complete first") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.kernel({0, 0}, "NCRISC")
      .read(Bank{0}, 8192)
      .read_barrier()
      .read(Core{0, 0}, 32)
      .read_barrier();
  const engine::Outcome outcome = engine::simulate(
      changed(assembler.finish(), {{.reads_in_flight = 2}}), {.keep_details = true});
  REQUIRE(outcome.transfers[0].bytes == 32);
  CHECK(outcome.processors[0].step_times[2].left == outcome.transfers[1].completed);
}

TEST_CASE("a loop stays rolled, and runs as if it were written out") {
  const program::Program rolled =
      changed(copy_of(100'000), {{.scale_bytes = 2, .remap = Remap::flip_x}});
  CHECK(rolled.processors[0].steps.size() < 20);
  program::Program written_out = copy_of(50);
  program::unroll(written_out);
  CHECK(written_out.processors[0].steps.size() == (50 * 4) + 1);
  CHECK(engine::simulate(written_out, {}).end == engine::simulate(copy_of(50), {}).end);
}

}  // namespace npe::detail
