#include "device/constants.hpp"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "npe/error.hpp"
#include "support/text.hpp"

namespace npe::detail::device {
namespace {

using Member = double Constants::*;

constexpr ConstantSpec cycles(std::string_view name, Member member) {
  return {name, member, "cycles", 0, 1e5, false};
}
constexpr ConstantSpec rate(std::string_view name, Member member) {
  return {name, member, "bytes/cycle", 0.1, 1e5, false};
}
constexpr ConstantSpec bytes(std::string_view name, Member member) {
  return {name, member, "bytes", 0, 1e7, false};
}
constexpr ConstantSpec count(std::string_view name, Member member, std::string_view unit,
                             double lowest, double highest) {
  return {name, member, unit, lowest, highest, true};
}

constexpr ConstantSpec nanoseconds(std::string_view name, Member member, double lowest = 0) {
  return {name, member, "ns", lowest, 1e6, false};
}
constexpr ConstantSpec retired(ConstantSpec spec, std::string_view successor) {
  spec.successor = successor;
  return spec;
}

// Only those of the first release must be in every config. Users' configs lack any later one.
template <std::size_t kCount>
constexpr std::array<ConstantSpec, kCount> first_release_required(
    std::array<ConstantSpec, kCount> specs) {
  constexpr std::size_t kInFirstRelease = 40;
  for (std::size_t i = 0; i < kInFirstRelease; ++i)
    specs[i].has_default = !specs[i].successor.empty();
  return specs;
}

// Add new ones at the end.
constexpr auto kSpecs = first_release_required(std::array{
    ConstantSpec{"clock_ghz", &Constants::clock_ghz, "GHz", 0.001, 100, false},
    count("flit_bytes", &Constants::flit_bytes, "bytes", 1, 4096),
    count("max_packet_bytes", &Constants::max_packet_bytes, "bytes", 1, 1 << 20),
    ConstantSpec{"link_flits_per_cycle", &Constants::link_flits_per_cycle, "flits/cycle", 0.1, 1,
                 false},
    count("hop_cycles", &Constants::hop_cycles, "cycles", 1, 1000),
    count("niu_cycles", &Constants::niu_cycles, "cycles", 1, 1000),
    count("vc_buffer_flits", &Constants::vc_buffer_flits, "flits", 1, 1024),
    count("credit_cycles", &Constants::credit_cycles, "cycles", 0, 1000),
    rate("l1_noc0_bytes_per_cycle", &Constants::l1_noc0_bytes_per_cycle),
    rate("l1_noc1_bytes_per_cycle", &Constants::l1_noc1_bytes_per_cycle),
    rate("l1_total_bytes_per_cycle", &Constants::l1_total_bytes_per_cycle),
    cycles("l1_read_cycles", &Constants::l1_read_cycles),
    cycles("l1_write_cycles", &Constants::l1_write_cycles),
    cycles("l1_request_cycles", &Constants::l1_request_cycles),
    count("l1_pending_reads", &Constants::l1_pending_reads, "requests", 1, 1e5),
    rate("dram_peak_bytes_per_cycle", &Constants::dram_peak_bytes_per_cycle),
    rate("dram_bytes_per_cycle", &Constants::dram_bytes_per_cycle),
    cycles("dram_read_cycles", &Constants::dram_read_cycles),
    cycles("dram_write_cycles", &Constants::dram_write_cycles),
    cycles("dram_request_cycles", &Constants::dram_request_cycles),
    count("dram_pending_reads", &Constants::dram_pending_reads, "requests", 1, 1e5),
    retired(bytes("dram_read_buffer_bytes", &Constants::retired), "dram_queue_bytes"),
    retired(bytes("dram_write_buffer_bytes", &Constants::retired), "dram_queue_bytes"),
    cycles("multicast_setup_cycles", &Constants::multicast_setup_cycles),
    cycles("multicast_backoff_cycles", &Constants::multicast_backoff_cycles),
    cycles("multicast_max_backoff_cycles", &Constants::multicast_max_backoff_cycles),
    rate("ethernet_bytes_per_cycle", &Constants::ethernet_bytes_per_cycle),
    count("ethernet_frame_bytes", &Constants::ethernet_frame_bytes, "bytes", 1, 1 << 20),
    bytes("ethernet_frame_overhead_bytes", &Constants::ethernet_frame_overhead_bytes),
    cycles("ethernet_send_cycles", &Constants::ethernet_send_cycles),
    cycles("ethernet_latency_cycles", &Constants::ethernet_latency_cycles),
    count("fabric_packet_bytes", &Constants::fabric_packet_bytes, "bytes", 1, 1 << 20),
    bytes("fabric_header_bytes", &Constants::fabric_header_bytes),
    count("fabric_buffer_packets", &Constants::fabric_buffer_packets, "packets", 1, 1e5),
    cycles("issue_cycles", &Constants::issue_cycles),
    cycles("traced_issue_cycles", &Constants::traced_issue_cycles),
    cycles("traced_max_issue_cycles", &Constants::traced_max_issue_cycles),
    cycles("traced_barrier_cycles", &Constants::traced_barrier_cycles),
    cycles("barrier_exit_cycles", &Constants::barrier_exit_cycles),
    cycles("semaphore_wake_cycles", &Constants::semaphore_wake_cycles),
    bytes("dram_queue_bytes", &Constants::dram_queue_bytes),
    nanoseconds("dram_trtw_ns", &Constants::dram_trtw_ns),
    nanoseconds("dram_twtr_ns", &Constants::dram_twtr_ns),
    nanoseconds("dram_trefi_ns", &Constants::dram_trefi_ns, 100),
    nanoseconds("dram_trfc_ns", &Constants::dram_trfc_ns),
    nanoseconds("dram_trp_ns", &Constants::dram_trp_ns),
    nanoseconds("dram_trcd_ns", &Constants::dram_trcd_ns),
    nanoseconds("dram_partial_write_ns", &Constants::dram_partial_write_ns),
    count("dram_banks_per_channel", &Constants::dram_banks_per_channel, "banks", 1, 1024),
    count("dram_row_bytes", &Constants::dram_row_bytes, "bytes", 1, 1 << 20),
    count("dram_line_bytes", &Constants::dram_line_bytes, "bytes", 0, 1 << 20),
    count("fabric_router_processors", &Constants::fabric_router_processors, "processors", 1, 2),
    bytes("fabric_buffer_bytes", &Constants::fabric_buffer_bytes),
    cycles("fabric_worker_cycles", &Constants::fabric_worker_cycles),
    cycles("fabric_send_cycles", &Constants::fabric_send_cycles),
    cycles("fabric_receive_cycles", &Constants::fabric_receive_cycles),
    cycles("fabric_deliver_cycles", &Constants::fabric_deliver_cycles),
    cycles("fabric_forward_cycles", &Constants::fabric_forward_cycles),
    cycles("fabric_ring_cycles", &Constants::fabric_ring_cycles),
    cycles("fabric_2d_cycles", &Constants::fabric_2d_cycles),
    cycles("fabric_credit_cycles", &Constants::fabric_credit_cycles),
    cycles("fabric_mux_cycles", &Constants::fabric_mux_cycles),
    bytes("l1_op_bytes", &Constants::l1_op_bytes),
    count("request_channels", &Constants::request_channels, "channels", 1, kMostChannels),
    count("response_channels", &Constants::response_channels, "channels", 0, kMostChannels),
    count("dynamic_channels", &Constants::dynamic_channels, "switch", 0, 1),
    count("oldest_first", &Constants::oldest_first, "switch", 0, 1),
});

}  // namespace

std::span<const ConstantSpec> constant_specs() { return kSpecs; }

const ConstantSpec& constant_spec(std::string_view name) {
  std::vector<std::string_view> names;
  for (const ConstantSpec& spec : kSpecs) {
    if (spec.name == name) return spec;
    if (spec.successor.empty()) names.push_back(spec.name);
  }
  throw DeviceError(fmt::format("unknown constant '{}'; {}", name, suggestion(name, names)));
}

void warn_of_constant(std::string_view name, Warnings& warnings) {
  const std::string_view successor = constant_spec(name).successor;
  if (successor.empty()) return;
  warnings.add("constant-retired", [&] {
    return fmt::format("the constant {} no longer has an effect; {} has taken its place", name,
                       successor);
  });
}

}  // namespace npe::detail::device
