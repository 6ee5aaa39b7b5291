#include "catch.hpp"
#include "fixtures.hpp"

// Logical cores (0..3, r) are the tiles (1..4, r + 1). A flight over h hops takes 10 + 9h cycles,
// and a packet's last flit arrives as many cycles later as the packet has flits.

namespace npe::detail {
namespace {

const TransferOptions kPosted{.posted = true};

Cycle data_end_of(const engine::Outcome& outcome, std::uint32_t processor) {
  Cycle end = 0;
  for (const engine::TransferRecord& record : outcome.transfers) {
    if (record.step.processor == processor) end = std::max(end, record.data_end);
  }
  return end;
}

}  // namespace

TEST_CASE("idle latency is the same in every model") {
  const Model model = GENERATE(Model::fast, Model::detailed, Model::none);
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");

  SECTION("a write and its acknowledgement, which goes on round the ring") {
    kernel.write(Core{1, 0}, 64).write_barrier();
    CHECK(data_end_of(outcome_of(assembler, model), 0) == 10 + 9 + 3);
    CHECK(outcome_of(assembler, model).end == 22 + (10 + (9 * 9) + 1));
  }
  SECTION("a partial flit costs a whole cycle") {
    kernel.write(Core{1, 0}, 65, kPosted);
    CHECK(outcome_of(assembler, model).end == 10 + 9 + 4);
  }
  SECTION("a read of 64 flits, with 2 hops out and 20 back") {
    kernel.read(Core{1, 1}, 2048).read_barrier();
    CHECK(outcome_of(assembler, model).end == (10 + 18 + 1) + (10 + 180 + 65));
  }
  SECTION("NoC1 goes the other way round") {
    kernel.write(Core{1, 0}, 64, {.noc = Noc::noc1, .posted = true});
    CHECK(outcome_of(assembler, model).end == 10 + (9 * 9) + 3);
  }
  SECTION("a write to the core itself crosses no link") {
    kernel.write(Core{0, 0}, 32).write_barrier();
    CHECK(outcome_of(assembler, model).end == (10 + 2) + (10 + 1));
  }
  SECTION("a transfer above 8192 bytes pays a header for each packet") {
    kernel.write(Core{1, 0}, 8192 + 32, kPosted);
    CHECK(outcome_of(assembler, model).end == 10 + 9 + 257 + 2);
  }
}

TEST_CASE("two flows on one link") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  const int second_vc = GENERATE(1, 2);
  program::Assembler assembler(device::make_system(paper_device()), false);
  // Both heads want the link east of tile (2,1) at cycle 14, and only that link is shared.
  assembler.kernel({0, 0}, "NCRISC").write(Core{2, 0}, 8192, kPosted);
  assembler.kernel({1, 0}, "NCRISC")
      .compute(9)
      .write(Core{2, 1}, 8192, {.vc = second_vc, .posted = true});
  const engine::Outcome outcome = outcome_of(assembler, model);
  const Cycle first = std::min(data_end_of(outcome, 0), data_end_of(outcome, 1) - 9);
  const Cycle last = std::max(data_end_of(outcome, 0), data_end_of(outcome, 1) - 9);

  CHECK(last == 14 + (2 * 257) + 9 + 5);
  if (second_vc == 1) {
    CHECK(first == 14 + 257 + 9 + 5);  // One virtual channel: one packet after the other.
  } else {
    CHECK(first >= last - 17);  // Two: they interleave, and end within a unit of each other.
  }
  const engine::LinkCounters& shared =
      outcome.links[link_at(assembler.system().device, {2, 1}, device::Port::east)];
  CHECK(shared.flits == 2 * 257);
  CHECK(shared.contended_cycles >= 257 - 17);
  CHECK(shared.contended_cycles <= 2 * 257);
  CHECK(outcome_of(assembler, Model::none).end == 9 + 10 + 18 + 257);
}

TEST_CASE("a blocked packet blocks those behind it, but not another virtual channel") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  const auto victim_end = [&](int vc) {
    program::Assembler assembler(device::make_system(paper_device()), false);
    // The first packet holds the link east of (3,1) from cycle 5 to 262. The second waits for it,
    // lying across the link east of (2,1), which is all that the victim shares with it.
    assembler.kernel({2, 0}, "NCRISC").write(Core{3, 0}, 8192, kPosted);
    assembler.kernel({0, 0}, "NCRISC").write(Core{3, 1}, 8192, kPosted);
    assembler.kernel({1, 0}, "NCRISC")
        .compute(100)
        .write(Core{2, 1}, 32, {.vc = vc, .posted = true});
    return data_end_of(outcome_of(assembler, model), 2);
  };
  CHECK(victim_end(2) == 100 + 10 + 18 + 2);
  // It follows the second packet's tail out of (3,1) at 262 + 257, then has one hop to go.
  CHECK(victim_end(1) == 262 + 257 + 9 + 5 + 2);
}

TEST_CASE("a DRAM channel has one rate for reads and writes, on both NoCs") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  const bool mixed = GENERATE(false, true);
  program::Assembler assembler(device::make_system(paper_device()), false);
  for (int core = 0; core < 4; ++core) {
    Kernel kernel = assembler.kernel({core, 2}, core % 2 == 0 ? "NCRISC" : "BRISC");
    kernel.repeat(50, [&](std::int64_t /*round*/) {
      mixed&& core >= 2 ? kernel.write(Bank{3}, 4096) : kernel.read(Bank{3}, 4096);
    });
    kernel.read_barrier().write_barrier();
  }
  const engine::Outcome outcome = outcome_of(assembler, model);
  constexpr Cycle kStreamCycles = 200 * 4096 / 16;
  CHECK(outcome.end >= kStreamCycles);
  CHECK(outcome.end <= kStreamCycles + 100 + 100 + 220 + 220);  // DRAM and a round trip, each end.
  CHECK(outcome.channels[3].read_bytes + outcome.channels[3].written_bytes == 200 * 4096);
  CHECK(outcome.channels[3].written_bytes == (mixed ? 100 * 4096 : 0));
}

TEST_CASE("a tile's L1 has one rate for both NoCs") {
  device::Device device = paper_device();
  device.constants.l1_total_bytes_per_cycle = 32;
  program::Assembler assembler(device::make_system(device), false);
  assembler.kernel({1, 1}, "NCRISC").write(Core{2, 1}, 320'000, kPosted);
  assembler.kernel({1, 1}, "BRISC").write(Core{0, 1}, 320'000, kPosted);
  CHECK(static_cast<double>(outcome_of(assembler, Model::fast).end) == Approx(20'000).margin(50));
}

TEST_CASE("a multicast") {
  const Model model = GENERATE(Model::fast, Model::detailed, Model::none);
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  // From (1,1) to (2,2)-(3,3): one hop east, a trunk of two south, and a branch east in each row.
  // Reserving that depth of 4 takes 6 + 4 x 16 cycles.
  constexpr Cycle kReservation = 70;

  SECTION("reserves its tree, and crosses each link once") {
    kernel.multicast({1, 1}, {2, 2}, 1024).write_barrier();
    const engine::Outcome outcome = outcome_of(assembler, model);
    CHECK(data_end_of(outcome, 0) == kReservation + 10 + 36 + 33);
    // Every receiver's round trip is 22 hops, and four acknowledgements enter one after another.
    const Cycle first_ack = kReservation + 33 + 20 + (22 * 9) + 1;
    CHECK(outcome.end >= first_ack);
    CHECK(outcome.end <= first_ack + 3);
    const auto carrying =
        std::ranges::count(outcome.links, 33, &engine::LinkCounters::multicast_flits);
    CHECK(carrying == 1 + 5 + 4);  // In, the tree, and out at each receiver.
  }
  SECTION("reserves once if linked, and for each packet if not") {
    const bool linked = GENERATE(false, true);
    kernel.multicast({1, 1}, {2, 2}, 1024, {.posted = true, .linked = linked});
    kernel.multicast({1, 1}, {2, 2}, 1024, kPosted);
    CHECK(outcome_of(assembler, model).end == ((linked ? 1 : 2) * kReservation) + 10 + 36 + 66);
  }
}

TEST_CASE("a semaphore and a queue pass time from one processor to another") {
  const Model model = GENERATE(Model::fast, Model::detailed, Model::none);
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.add_queue("tiles", 1);
  assembler.kernel({0, 0}, "NCRISC").compute(1000).signal("go", {1, 0});
  assembler.kernel({1, 0}, "NCRISC").wait("go").reserve("tiles").push("tiles").reserve("tiles");
  assembler.kernel({1, 0}, "BRISC").wait_front("tiles").compute(500).pop("tiles");
  CHECK(outcome_of(assembler, model).processors[1].end == 1000 + (10 + 9 + 1) + 500);
}

TEST_CASE("a long idle stretch changes nothing after it") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.kernel({0, 0}, "NCRISC")
      .write(Core{1, 0}, 64)
      .compute(40'000'000'000)
      .write(Core{1, 0}, 64);
  CHECK(outcome_of(assembler, Model::detailed).end == 40'000'000'000 + 114);
}

}  // namespace npe::detail
