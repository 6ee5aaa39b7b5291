#include "catch.hpp"
#include "engine/dram_controller.hpp"
#include "fixtures.hpp"

// The bus moves 16 bytes a cycle, so 1600 bytes take 100 cycles.

namespace npe::detail {
namespace {

device::Constants paper_dram() {
  device::Constants constants = paper_device().constants;
  constants.dram_peak_bytes_per_cycle = 20;
  constants.dram_trtw_ns = 10;
  constants.dram_twtr_ns = 30;
  constants.dram_trp_ns = 12;
  constants.dram_trcd_ns = 18;
  constants.dram_partial_write_ns = 60;
  return constants;
}

constexpr engine::DramController::Address kStream;

}  // namespace

TEST_CASE("turning the DRAM bus round") {
  device::Constants constants = paper_dram();

  SECTION("costs tRTW before a write and tWTR before a read") {
    engine::DramController dram(constants);
    CHECK(dram.read(1600, 0, 0, kStream) == 100);
    CHECK(dram.write(1600, 0, kStream) == 100 + 10 + 100);
    CHECK(dram.read(1600, 0, 0, kStream) == 210 + 30 + 100);
    const engine::DramTimes times = dram.finish();
    CHECK(times.reading_cycles == 200);
    CHECK(times.writing_cycles == 100);
    CHECK(times.turning_cycles == 40);
  }
  SECTION("is paid once for a batch of writes") {
    constants.dram_queue_bytes = 3200;
    engine::DramController dram(constants);
    CHECK(dram.read(1600, 0, 0, kStream) == 100);
    CHECK(dram.write(1600, 0, kStream) == 1600 / 20.0);  // Queued, so the next read overtakes it.
    CHECK(dram.read(1600, 0, 0, kStream) == 200);
    dram.write(1600, 0, kStream);
    CHECK(dram.read(1600, 0, 0, kStream) == 200 + 10 + 200 + 30 + 100);
    CHECK(dram.finish().turning_cycles == 40);
  }
  SECTION("is free while the bus is idle") {
    engine::DramController dram(constants);
    dram.read(1600, 0, 0, kStream);
    CHECK(dram.write(1600, 500, kStream) == 600);
    CHECK(dram.finish().turning_cycles == 0);
  }
}

TEST_CASE("only another row of the same bank costs tRP and tRCD") {
  const auto second_read_ends = [](std::uint32_t address) {
    engine::DramController dram(paper_dram());
    dram.read(512, 0, 0, {0, 512});
    return dram.read(512, 0, 0, {address, 512});
  };
  CHECK(second_read_ends(512) == 32 + 32);
  CHECK(second_read_ends(2048) == 32 + 32);
  // The digits of a row's number, in base 16, add up to its bank: 0x1F is in bank 0.
  CHECK(second_read_ends(0x1F * 2048) == 32 + 12 + 18 + 32);
  CHECK(second_read_ends(program::kNone) == 32 + 32);
}

TEST_CASE("a refresh stops the bus for tRFC in every tREFI") {
  device::Constants constants = paper_dram();
  constants.dram_trefi_ns = 1000;
  constants.dram_trfc_ns = 100;
  constants.dram_bytes_per_cycle = 0.9 * 16;
  engine::DramController dram(constants);

  SECTION("a read waits for the one under way") {
    CHECK(dram.read(1600, 5050, 5050, kStream) == Approx(5100 + 100));
    CHECK(dram.read(1600, 6100, 6100, kStream) == Approx(6100 + 100));
  }
  SECTION("a stream of 9000 cycles meets nine") {
    double end = 0;
    for (int i = 0; i < 900; ++i) end = dram.read(160, 0, 0, kStream);
    CHECK(end == Approx(9000 + (9 * 100)));
  }
}

TEST_CASE("partial writes wait for each other only on the same bytes") {
  const auto ten_writes_end = [](std::uint32_t stride) {
    engine::DramController dram(paper_dram());
    double end = 0;
    for (std::uint32_t i = 0; i < 10; ++i) end = dram.write(32, 0, {i * stride, 32});
    return end;
  };
  CHECK(ten_writes_end(0) == (9 * 60) + 2);
  CHECK(ten_writes_end(32) == 10 * 2);
}

}  // namespace npe::detail
