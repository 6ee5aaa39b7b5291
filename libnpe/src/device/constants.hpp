#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace npe::detail {

/// A device's timing, all of it from its config. docs/devices.md explains each constant.
struct Constants {
  double clock_ghz = 0;
  double flit_bytes = 0;
  double max_packet_bytes = 0;
  double link_flits_per_cycle = 0;
  double hop_cycles = 0;
  double niu_cycles = 0;
  double vc_buffer_flits = 0;
  double credit_cycles = 0;

  double l1_noc0_bytes_per_cycle = 0;
  double l1_noc1_bytes_per_cycle = 0;
  double l1_total_bytes_per_cycle = 0;
  double l1_read_cycles = 0;
  double l1_write_cycles = 0;
  double l1_request_cycles = 0;
  double l1_pending_reads = 0;

  double dram_peak_bytes_per_cycle = 0;
  double dram_bytes_per_cycle = 0;
  double dram_read_cycles = 0;
  double dram_write_cycles = 0;
  double dram_request_cycles = 0;
  double dram_pending_reads = 0;
  double dram_read_buffer_bytes = 0;
  double dram_write_buffer_bytes = 0;

  double multicast_setup_cycles = 0;
  double multicast_backoff_cycles = 0;
  double multicast_max_backoff_cycles = 0;

  double ethernet_bytes_per_cycle = 0;
  double ethernet_frame_bytes = 0;
  double ethernet_frame_overhead_bytes = 0;
  double ethernet_send_cycles = 0;
  double ethernet_latency_cycles = 0;
  double fabric_packet_bytes = 0;
  double fabric_header_bytes = 0;
  double fabric_buffer_packets = 0;

  double issue_cycles = 0;
  double traced_issue_cycles = 0;
  double traced_max_issue_cycles = 0;
  double traced_barrier_cycles = 0;
  double barrier_exit_cycles = 0;
  double semaphore_wake_cycles = 0;

  /// DRAM and Ethernet have clocks of their own, so they keep their bytes per second.
  void set_clock(double ghz) {
    for (double* rate :
         {&dram_peak_bytes_per_cycle, &dram_bytes_per_cycle, &ethernet_bytes_per_cycle})
      *rate *= clock_ghz / ghz;
    clock_ghz = ghz;
  }

  /// A channel's sustained rate may be set above its data sheet's, and is then its peak too.
  double dram_peak_rate() const {
    return std::max(dram_peak_bytes_per_cycle, dram_bytes_per_cycle);
  }
};

struct ConstantSpec {
  std::string_view name;
  double Constants::* member;
  std::string_view unit;
  double lowest;
  double highest;
  bool whole;
  /// A config may leave it out, and then its initial value in Constants holds.
  bool has_default = true;
};

std::span<const ConstantSpec> constant_specs();

/// Throws DeviceError, with a suggestion, for an unknown name.
const ConstantSpec& constant_spec(std::string_view name);

}  // namespace npe::detail
