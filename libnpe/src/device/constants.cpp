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
constexpr ConstantSpec optional(ConstantSpec spec) {
  spec.has_default = true;
  return spec;
}

// A new one must be optional, since stored configs lack it.
constexpr std::array kSpecs{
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
    optional(bytes("dram_queue_bytes", &Constants::dram_queue_bytes)),
    optional(nanoseconds("dram_trtw_ns", &Constants::dram_trtw_ns)),
    optional(nanoseconds("dram_twtr_ns", &Constants::dram_twtr_ns)),
    optional(nanoseconds("dram_trefi_ns", &Constants::dram_trefi_ns, 100)),
    optional(nanoseconds("dram_trfc_ns", &Constants::dram_trfc_ns)),
    optional(nanoseconds("dram_trp_ns", &Constants::dram_trp_ns)),
    optional(nanoseconds("dram_trcd_ns", &Constants::dram_trcd_ns)),
    optional(nanoseconds("dram_partial_write_ns", &Constants::dram_partial_write_ns)),
    optional(count("dram_banks_per_channel", &Constants::dram_banks_per_channel, "banks", 1, 1024)),
    optional(count("dram_row_bytes", &Constants::dram_row_bytes, "bytes", 1, 1 << 20)),
    optional(count("dram_line_bytes", &Constants::dram_line_bytes, "bytes", 0, 1 << 20)),
    optional(count("fabric_router_processors", &Constants::fabric_router_processors, "processors",
                   1, 2)),
    optional(bytes("fabric_buffer_bytes", &Constants::fabric_buffer_bytes)),
    optional(cycles("fabric_worker_cycles", &Constants::fabric_worker_cycles)),
    optional(cycles("fabric_send_cycles", &Constants::fabric_send_cycles)),
    optional(cycles("fabric_receive_cycles", &Constants::fabric_receive_cycles)),
    optional(cycles("fabric_deliver_cycles", &Constants::fabric_deliver_cycles)),
    optional(cycles("fabric_forward_cycles", &Constants::fabric_forward_cycles)),
    optional(cycles("fabric_ring_cycles", &Constants::fabric_ring_cycles)),
    optional(cycles("fabric_2d_cycles", &Constants::fabric_2d_cycles)),
    optional(cycles("fabric_credit_cycles", &Constants::fabric_credit_cycles)),
    optional(cycles("fabric_mux_cycles", &Constants::fabric_mux_cycles)),
    optional(bytes("l1_op_bytes", &Constants::l1_op_bytes)),
    optional(count("dram_bank_mib", &Constants::dram_bank_mib, "MiB", 1, 1'000'000)),
    optional(count("ethernet_dispatch", &Constants::ethernet_dispatch, "switch", 0, 1)),
    optional(count("request_channels", &Constants::request_channels, "channels", 1, kMostChannels)),
    optional(
        count("response_channels", &Constants::response_channels, "channels", 0, kMostChannels)),
    optional(count("dynamic_channels", &Constants::dynamic_channels, "switch", 0, 1)),
    optional(count("oldest_first", &Constants::oldest_first, "switch", 0, 1)),
    optional(count("shared_buffer_flits", &Constants::shared_buffer_flits, "flits", 0, 1e5)),
    optional(count("l1_line_bytes", &Constants::l1_line_bytes, "bytes", 0, 1 << 20)),
    optional(cycles("l1_partial_write_cycles", &Constants::l1_partial_write_cycles)),
};

std::string retirement_of(const RetiredConstant& retired) {
  return fmt::format("the constant {} no longer has an effect; {} has taken its place",
                     retired.name, retired.successor);
}

}  // namespace

void Constants::set(const std::map<std::string, double>& values) {
  if (const auto flit = values.find("flit_bytes"); flit != values.end()) {
    for (double* rate :
         {&l1_noc0_bytes_per_cycle, &l1_noc1_bytes_per_cycle, &l1_total_bytes_per_cycle})
      *rate *= flit->second / flit_bytes;
  }
  for (const auto& [name, value] : values) this->*constant_spec(name).member = value;
}

std::span<const ConstantSpec> constant_specs() { return kSpecs; }

const RetiredConstant* find_retired(std::string_view name) {
  const auto* found = std::ranges::find(kRetiredConstants, name, &RetiredConstant::name);
  return found == kRetiredConstants.end() ? nullptr : found;
}

const ConstantSpec& constant_spec(std::string_view name) {
  std::vector<std::string_view> names;
  for (const ConstantSpec& spec : kSpecs) {
    if (spec.name == name) return spec;
    names.push_back(spec.name);
  }
  if (const RetiredConstant* retired = find_retired(name))
    throw DeviceError(retirement_of(*retired));
  throw DeviceError(fmt::format("unknown constant '{}'; {}", name, suggestion(name, names)));
}

void warn_of_constant(std::string_view name, Warnings& warnings) {
  if (const RetiredConstant* retired = find_retired(name))
    warnings.add("constant-retired", [&] { return retirement_of(*retired); });
}

}  // namespace npe::detail::device
