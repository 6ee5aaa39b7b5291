#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program/program.hpp"
#include "support/json_node.hpp"

namespace npe::detail::program {

/// A movement of data at a fixed time, as tt-npe's workloads describe it.
struct WorkloadTransfer {
  int chip = 0;
  Coord source;
  Coord destination;
  std::optional<Coord> multicast_end;
  Noc noc = Noc::noc0;
  std::int64_t packet_bytes = 0;
  std::int64_t packets = 0;
  Cycle start = 0;
};

struct Workload {
  std::string origin;  ///< Names it in errors.
  std::vector<WorkloadTransfer> transfers;
  std::optional<Cycle> golden_cycles;
};

/// Phases impose no order, so their transfers form one list.
Workload read_workload(const JsonNode& root, const std::string& origin);

/// Each source tile and NoC becomes a processor that posts its transfers. Throws InputError.
Program workload_program(const Workload& workload, const device::System& system);

}  // namespace npe::detail::program
