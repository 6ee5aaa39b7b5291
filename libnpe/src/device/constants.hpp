#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "support/json_node.hpp"
#include "support/warnings.hpp"

namespace npe::detail::device {

constexpr int kMostChannels = 32;

/// A device's timing, all of it from its config. docs/devices.md explains each constant.
struct Constants {
  double clock_ghz = 0;
  double flit_bytes = 0;
  double max_packet_bytes = 0;
  double link_flits_per_cycle = 0;
  double hop_cycles = 0;
  double niu_cycles = 0;
  double vc_buffer_flits = 0;
  double shared_buffer_flits = 1e5;
  double credit_cycles = 0;
  double request_channels = 0;
  double response_channels = 0;
  double dynamic_channels = 0;
  double oldest_first = 0;

  double l1_noc0_bytes_per_cycle = 0;
  double l1_noc1_bytes_per_cycle = 0;
  double l1_total_bytes_per_cycle = 0;
  double l1_read_cycles = 0;
  double l1_write_cycles = 0;
  double l1_request_cycles = 0;
  double l1_pending_reads = 0;
  double l1_line_bytes = 0;
  double l1_partial_write_cycles = 0;

  double dram_peak_bytes_per_cycle = 0;
  double dram_bytes_per_cycle = 0;
  double dram_read_cycles = 0;
  double dram_write_cycles = 0;
  double dram_request_cycles = 0;
  double dram_pending_reads = 0;
  double dram_queue_bytes = 0;
  double dram_trtw_ns = 0;
  double dram_twtr_ns = 0;
  double dram_trefi_ns = 1900;
  double dram_trfc_ns = 0;
  double dram_trp_ns = 0;
  double dram_trcd_ns = 0;
  double dram_banks_per_channel = 16;
  double dram_row_bytes = 2048;
  double dram_line_bytes = 0;
  double dram_partial_write_ns = 0;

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
  double fabric_router_processors = 1;
  double fabric_buffer_bytes = 1e7;
  double fabric_worker_cycles = 0;
  double fabric_send_cycles = 0;
  double fabric_receive_cycles = 0;
  double fabric_deliver_cycles = 0;
  double fabric_forward_cycles = 0;
  double fabric_ring_cycles = 0;
  double fabric_2d_cycles = 0;
  double fabric_credit_cycles = 0;
  double fabric_mux_cycles = 0;

  double l1_op_bytes = 1e7;
  double dram_bank_mib = 1e6;
  double ethernet_dispatch = 0;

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

  /// By name. A tile's ports are a flit wide, so the L1's rates follow `flit_bytes` unless they are
  /// given too.
  void set(const std::map<std::string, double>& values);

  double dram_refresh_share() const { return std::min(0.5, dram_trfc_ns / dram_trefi_ns); }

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
  /// A config may leave it out. Then its architecture's value holds, or that in Constants.
  bool has_default = false;

  double read(const JsonNode& value) const {
    return whole ? value.small_integer(static_cast<int>(lowest), static_cast<int>(highest))
                 : value.number(lowest, highest);
  }
};

std::span<const ConstantSpec> constant_specs();

/// Throws DeviceError, with a suggestion, for an unknown or retired name.
const ConstantSpec& constant_spec(std::string_view name);

/// One that has no effect, but that stored configs and changes may name.
struct RetiredConstant {
  std::string_view name;
  std::string_view successor;
};

inline constexpr std::array kRetiredConstants{
    RetiredConstant{"dram_read_buffer_bytes", "dram_queue_bytes"},
    RetiredConstant{"dram_write_buffer_bytes", "dram_queue_bytes"}};

/// Null for any other name.
const RetiredConstant* find_retired(std::string_view name);

/// If it is retired.
void warn_of_constant(std::string_view name, Warnings& warnings);

}  // namespace npe::detail::device
