#include "catch.hpp"
#include "fixtures.hpp"

namespace npe::detail {
namespace {

device::Device paper_pair(int router_processors = 1) {
  device::Device device = paper_device("N300");
  device::Constants& constants = device.constants;
  constants.fabric_router_processors = router_processors;
  constants.fabric_buffer_bytes = 1e6;  // Enough slots to cover the credits' round trip.
  constants.fabric_worker_cycles = 50;
  constants.fabric_send_cycles = 100;
  constants.fabric_receive_cycles = 120;
  constants.fabric_deliver_cycles = 40;
  constants.fabric_credit_cycles = 0;
  constants.ethernet_latency_cycles = 300;
  return device;
}

// The difference between two runs leaves out filling and draining.
double cycles_per_packet(const device::Device& device, int senders, std::int64_t bytes) {
  const auto end_of = [&](std::int64_t packets) {
    program::Assembler assembler(device::make_system(device), false);
    for (int chip = 0; chip < senders; ++chip) {
      Kernel kernel = assembler.kernel({0, 0}, "NCRISC", chip);
      kernel.loop(packets, [&] { kernel.send(1 - chip, Core{1, 1}, bytes); });
    }
    return static_cast<double>(outcome_of(assembler, Model::fast).end);
  };
  return (end_of(200) - end_of(100)) / 100;
}

}  // namespace

TEST_CASE("one Ethernet hop") {
  const Model model = GENERATE(Model::fast, Model::none);
  program::Assembler assembler(device::make_system(paper_pair()), false);
  assembler.kernel({0, 0}, "NCRISC").send(1, Core{0, 0}, 64);
  const engine::Outcome outcome = outcome_of(assembler, model);
  REQUIRE(outcome.transfers.size() == 2);
  // (1,1) to the router at (9,0) is 8 + 11 hops on NoC0, and the way back is as long on NoC1.
  // The link takes 80 cycles to set a send up, (64 + 32 + 50) / 12.5 for its bytes, and 300.
  CHECK(outcome.transfers[0].data_end == 50 + 10 + (19 * 9) + 3);
  CHECK(outcome.transfers[1].issued == 234 + 100 + (80 + 12 + 300) + 120 + 40);
  CHECK(outcome.transfers[1].data_end == 886 + 184);
}

TEST_CASE("a router is bound by packets until they are large enough to fill the wire") {
  SECTION("one way, the receiver is the slower side, whatever the size") {
    CHECK(cycles_per_packet(paper_pair(), 1, 32) == Approx(120 + 40).margin(0.5));
    CHECK(cycles_per_packet(paper_pair(), 1, 1024) == Approx(120 + 40).margin(0.5));
  }
  SECTION("both ways, one processor sends and receives") {
    CHECK(cycles_per_packet(paper_pair(), 2, 32) == Approx(100 + 120 + 40).margin(2));
  }
  SECTION("a second processor receives meanwhile") {
    CHECK(cycles_per_packet(paper_pair(2), 2, 32) == Approx(120 + 40).margin(2));
  }
  SECTION("4096 bytes and their header fill three frames") {
    CHECK(cycles_per_packet(paper_pair(), 2, 4096) ==
          Approx((4096 + 32 + (3 * 50)) / 12.5).margin(2));
  }
}

}  // namespace npe::detail
