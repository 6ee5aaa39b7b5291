#include <numeric>
#include <random>

#include "catch.hpp"
#include "fixtures.hpp"

namespace npe::detail {
namespace {

// Reads, writes and multicasts of any size between any places, with a few barriers.
std::int64_t write_random_traffic(program::Assembler& assembler, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto any_core = [&] {
    return Core{below(assembler.grid().column), below(assembler.grid().row)};
  };
  std::int64_t total_bytes = 0;
  for (int i = 0; i < 400; ++i) {
    Kernel kernel = assembler.kernel(any_core(), below(2) == 0 ? "BRISC" : "NCRISC");
    const Place place = below(3) == 0 ? Place(Bank{below(assembler.bank_count())}) : any_core();
    const std::int64_t bytes = 1 + below(16 << below(11));
    const device::Device& device = assembler.system().device;
    TransferOptions options{.noc = device::kAllNocs[below(static_cast<int>(device.noc_count))],
                            .vc = below(device.request_choices())};
    const int kind = below(20);
    options.posted = kind >= 10 && below(4) == 0;
    if (kind < 10) {
      kernel.read(place, bytes, options);
    } else if (kind < 19) {
      kernel.write(place, bytes, options);
    } else {
      const Core first = any_core();
      kernel.multicast(first, any_core(), bytes, options);
    }
    if (below(8) == 0) kernel.read_barrier().write_barrier();
    total_bytes += bytes;
  }
  return total_bytes;
}

// Few channels and small buffers too, since those are where a deadlock would hide.
device::Device device_for(unsigned seed) {
  std::mt19937 random(seed);
  const auto from_one_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const auto either = [&] { return from_one_to(2) == 1; };
  device::Device device = device::load_device(either() ? "N150" : "P100");
  device.torus = either();
  device.noc_count = from_one_to(4);
  for (device::NocLayout& noc : device.nocs)
    noc = {either(), either() ? 1 : -1, {from_one_to(9), from_one_to(9)}};
  device::Constants& constants = device.constants;
  constants.request_channels = from_one_to(4) * device.dateline_sides();
  constants.response_channels = from_one_to(3) * device.dateline_sides();
  constants.dynamic_channels = from_one_to(2) - 1;
  constants.oldest_first = from_one_to(2) - 1;
  constants.link_flits_per_cycle = 1.0 / from_one_to(2);
  if (either()) constants.vc_buffer_flits = from_one_to(7);
  return device;
}

}  // namespace

TEST_CASE("random traffic finishes, conserves bytes, and keeps within every rate") {
  const unsigned seed = GENERATE(range(1U, 61U));
  const Model model = seed % 4 == 0 ? Model::detailed : Model::fast;
  CAPTURE(seed);
  const device::Device device = device_for(seed);
  program::Assembler assembler(device::make_system(device), false);
  const std::int64_t total_bytes = write_random_traffic(assembler, seed);
  const engine::Outcome outcome = outcome_of(assembler, model);

  REQUIRE(outcome.transfers.size() == 400);
  std::int64_t arrived_bytes = 0;
  for (const engine::TransferRecord& record : outcome.transfers) arrived_bytes += record.bytes;
  CHECK(arrived_bytes == total_bytes);

  // The routers count what leaves them; the ledger counts, apart from that, what was asked for.
  std::int64_t flits_due = 0;
  std::int64_t busiest = 0;
  for (device::LinkId link = 0; link < outcome.links.size(); ++link) {
    if (device::port_of(link) == device::Port::out) flits_due += outcome.links[link].flits;
    busiest = std::max({busiest, outcome.links[link].contended_cycles,
                        device::whole_cycles(static_cast<double>(outcome.links[link].flits) /
                                             device.constants.link_flits_per_cycle)});
  }
  CHECK(outcome.delivered_flits == flits_due);
  CHECK(busiest <= outcome.end);
  CHECK(outcome_of(assembler, model).end == outcome.end);
}

TEST_CASE("a hot spot is served at the rate of its port, and no faster") {
  const unsigned seed = GENERATE(range(1U, 9U));
  const Model model = GENERATE(Model::fast, Model::detailed);
  const device::Device device = device::load_device("wormhole_b0");
  program::Assembler assembler(device::make_system(device), false);
  std::mt19937 random(seed);
  for (int i = 0; i < 200; ++i) {
    const auto place = static_cast<int>(random() % 63) + 1;
    const auto bytes = static_cast<std::int64_t>(512 + (random() % 4096));
    assembler.kernel({place % 8, place / 8}, "NCRISC").write(Core{0, 0}, bytes, {.vc = i % 4});
  }
  const engine::Outcome outcome = outcome_of(assembler, model);
  const double port_cycles =
      static_cast<double>(outcome.links[link_at(device, {1, 1}, device::Port::out)].flits) /
      device.constants.link_flits_per_cycle;
  CHECK(static_cast<double>(outcome.end) >= port_cycles);
  CHECK(static_cast<double>(outcome.end) <= (1.05 * port_cycles) + 500);
}

TEST_CASE("a transfer alone takes the same time in every model, within a unit") {
  const unsigned seed = GENERATE(range(1U, 60U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  device::Device device = device::load_device(seed % 2 == 0 ? "wormhole_b0" : "blackhole");
  device.constants.dram_trfc_ns = 0;  // The closed form spreads refresh evenly over time.
  program::Assembler assembler(device::make_system(device), false);
  const auto index = static_cast<int>(random() % 8);
  const Place place = seed % 3 == 0 ? Place(Bank{index}) : Core{index, 3};
  const auto bytes = static_cast<std::int64_t>(1 + (random() % 20'000));
  Kernel kernel = assembler.kernel({2, 5}, seed % 5 < 2 ? "BRISC" : "NCRISC");
  seed % 7 < 3 ? kernel.read(place, bytes) : kernel.write(place, bytes);

  const Cycle reference = outcome_of(assembler, Model::detailed).end;
  CHECK(std::abs(outcome_of(assembler, Model::fast).end - reference) <= 17);
  CHECK(std::abs(outcome_of(assembler, Model::none).end - reference) <= 17);
}

}  // namespace npe::detail
