#include "catch.hpp"
#include "fixtures.hpp"

// As in engine_test.cpp: core (c, r) is tile (c + 1, r + 1), and h hops take 10 + 9h cycles.

namespace npe::detail {
namespace {

const TransferOptions kUnacknowledged{.posted = true};

Cycle arrival_of(const program::Assembler& assembler, Model model, std::size_t processor) {
  return outcome_of(assembler, model).processors[processor].last_data_arrival;
}

}  // namespace

TEST_CASE("a stalled virtual channel takes the buffer that another needs") {
  const auto victim_end = [](double shared_flits) {
    device::Device device = paper_device();
    device.constants.shared_buffer_flits = shared_flits;
    program::Assembler assembler(device::make_system(device), false);
    // The second packet waits for the first until cycle 262, with 15 shared flits behind the link
    // east of (2,1). The victim's 9 flits cross that link on another channel, from cycle 105.
    assembler.kernel({2, 0}, "NCRISC").write(Core{3, 0}, 8192, kUnacknowledged);
    assembler.kernel({0, 0}, "NCRISC").write(Core{3, 1}, 8192, kUnacknowledged);
    assembler.kernel({1, 0}, "NCRISC")
        .compute(100)
        .write(Core{2, 1}, 256, {.vc = 2, .posted = true});
    return arrival_of(assembler, Model::fast, 2);
  };
  CHECK(victim_end(30) == 100 + 10 + 18 + 9);
  // With its own flit and 3 shared ones, it sends 4, 4 and 1, a round trip of 9 + 7 apart.
  CHECK(victim_end(18) == 105 + (2 * 16) + 18 + 5 + 1);
  CHECK(victim_end(15) == 105 + (8 * 16) + 18 + 5 + 1);
}

TEST_CASE("rival multicasts") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  device::Device device = paper_device();
  const auto rivals = [&] {
    program::Assembler assembler(device::make_system(device), false);
    assembler.kernel({0, 0}, "NCRISC").multicast({2, 0}, {3, 0}, 1024, kUnacknowledged);
    assembler.kernel({1, 0}, "NCRISC").compute(5).multicast({2, 0}, {3, 0}, 1024, kUnacknowledged);
    return engine::simulate(assembler.finish(), {.model = model, .draws_again = true});
  };

  SECTION("the request that comes to a link first wins it, not the one that was issued first") {
    device.constants.multicast_max_backoff_cycles = 0;  // A refused sender waits for one cycle.
    const engine::Outcome outcome = rivals();
    // The later sender claims the link east of (2,1) at cycle 6. Its data leaves at 5 + 6 + 2 x 16,
    // and frees that link 33 flits later, at 76.
    CHECK(outcome.processors[1].last_data_arrival == 43 + 10 + 18 + 33);
    // An attempt of the other takes 6 + 16 + 1 cycles, and gets there 10 cycles after its start. So
    // the one from cycle 69 is the first to succeed, and takes 6 + 3 x 16.
    CHECK(outcome.processors[0].last_data_arrival == 69 + 54 + 10 + 27 + 33);
  }
  SECTION("the outcome is one of several draws of the backoff") {
    const engine::Outcome outcome = rivals();
    REQUIRE(outcome.draws.size() == 15);
    CHECK(std::ranges::count(outcome.draws, outcome.end, &engine::Draw::end) > 0);
    CHECK(outcome.draws.front().end < outcome.draws.back().end);
    CHECK(outcome.draws.front().end >= (76 - 10) + 54 + 10 + 27 + 33);
  }
}

TEST_CASE("the first packet of an unlinked multicast ends a linked one's reservation") {
  const Model model = GENERATE(Model::fast, Model::detailed, Model::none);
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.kernel({0, 0}, "NCRISC")
      .multicast({1, 0}, {2, 0}, 1024, {.posted = true, .linked = true})
      .multicast({1, 0}, {2, 0}, std::int64_t{2} * 8192, kUnacknowledged);
  // A depth of 2 is reserved in 6 + 2 x 16 cycles.
  CHECK(outcome_of(assembler, model).end == (38 + 33 + 257) + (38 + 257) + 10 + 18);
}

TEST_CASE("writes of less than a line of L1 enter five cycles apart") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  const int bytes = GENERATE(15, 16);
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  kernel.repeat(10,
                [&](std::int64_t /*round*/) { kernel.write(Core{1, 0}, bytes, kUnacknowledged); });
  // Whole lines come as fast as their two flits.
  CHECK(arrival_of(assembler, model, 0) == 10 + 9 + 2 + (9 * (bytes < 16 ? 5 : 2)));
}

TEST_CASE("a core's transfers to itself take as long by the short way as flit by flit") {
  const Model model = GENERATE(Model::fast, Model::detailed);
  device::Device device = paper_device();
  device.constants.issue_cycles = 20;
  device.constants.l1_read_cycles = 6;
  device.constants.l1_write_cycles = 8;
  program::Assembler assembler(device::make_system(device), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  kernel.repeat(3, [&](std::int64_t /*round*/) { kernel.read(Core{0, 0}, 2); });
  kernel.read_barrier().write(Core{0, 0}, 256).write_barrier();
  const engine::Outcome outcome = outcome_of(assembler, model);
  constexpr Cycle kReads = (3 * 20) + (10 + 1) + 6 + (10 + 2);
  CHECK(outcome.end == kReads + 20 + (10 + 9) + 8 + (10 + 1));
  CHECK(outcome.delivered_flits == (3 * (1 + 2)) + (9 + 1));
}

TEST_CASE("a neighbour delays an op, and is no part of its outcome") {
  const device::System system = device::make_system(paper_device());
  program::Assembler own(system, false);
  own.kernel({0, 0}, "NCRISC").write(Core{2, 0}, 8192, kUnacknowledged);
  program::Assembler other(system, false);
  other.kernel({1, 0}, "NCRISC").write(Core{2, 1}, 8192, kUnacknowledged).compute(10'000);
  program::Program program = own.finish();
  program.neighbours = {{"other", std::make_shared<const program::Program>(other.finish()), -20}};

  // The neighbour holds the link east of (2,1) for 257 cycles, from cycle -20 + 5.
  const engine::Outcome outcome = engine::simulate(program, {});
  CHECK(outcome.end == 242 + 257 + 9 + 5);
  CHECK(outcome.processors.size() == 1);
  CHECK(outcome.links[link_at(system.device, {2, 1}, device::Port::east)].flits == 257);
  CHECK(engine::simulate(program, {.model = Model::none}).end == 10 + 18 + 257);
}

}  // namespace npe::detail
