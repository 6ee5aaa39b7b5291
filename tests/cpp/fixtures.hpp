#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

#include "device/config.hpp"
#include "engine/engine.hpp"
#include "program/assembler.hpp"
#include "support/files.hpp"

namespace npe::detail {

/// Wormhole's grid with round numbers, so that times can be worked out on paper: 9 cycles a hop, 5
/// at each NIU, a flit of 32 bytes a cycle everywhere but at DRAM, and no cost in software.
inline device::Device paper_device(const std::string& name = "wormhole_b0") {
  device::Device device = device::load_device(name);
  device::Constants& constants = device.constants;
  constants.link_flits_per_cycle = 1;
  constants.l1_noc0_bytes_per_cycle = constants.l1_noc1_bytes_per_cycle = constants.flit_bytes;
  constants.l1_total_bytes_per_cycle = 4 * constants.flit_bytes;
  constants.l1_read_cycles = constants.l1_write_cycles = 0;
  constants.dram_bytes_per_cycle = 16;
  constants.dram_read_cycles = constants.dram_write_cycles = 100;
  constants.dram_queue_bytes = constants.dram_trfc_ns = 0;
  constants.dram_trtw_ns = constants.dram_twtr_ns = 0;
  constants.multicast_setup_cycles = 6;
  constants.issue_cycles = constants.barrier_exit_cycles = 0;
  return device;
}

inline engine::Outcome outcome_of(const program::Assembler& assembler, Model model) {
  return engine::simulate(assembler.finish(), {.model = model, .keep_details = true});
}

inline device::LinkId link_at(const device::Device& device, Coord at, device::Port port,
                              Noc noc = Noc::noc0) {
  return device::link_id(device.tile_id(0, at), noc, port);
}

/// A folder that is removed with this object.
class Scratch {
 public:
  Scratch() { make_folder(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path write(const std::string& name, std::string_view text) const {
    write_file(folder_ / name, text);
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("npe-test-" + std::to_string(getpid()));
};

}  // namespace npe::detail
