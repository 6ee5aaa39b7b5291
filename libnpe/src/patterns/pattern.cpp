#include "patterns/pattern.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "patterns/bench_writer.hpp"
#include "program/step_cursor.hpp"
#include "support/text.hpp"

namespace npe::detail::patterns {

namespace {

void read_fabric_fields(const JsonNode& node, PatternSpec& spec) {
  if (const auto value = node.find("shape")) {
    spec.shape = static_cast<ChipShape>(
        value->choice({"line", "ring", "mesh", "two-way-ring", "torus", "neighbours"}));
  }
  if (const auto value = node.find("chips")) spec.chips = value->small_integer(2, 1024);
  if (const auto value = node.find("axis")) spec.axis = value->small_integer(0, 1);
  if (const auto value = node.find("links")) spec.links = value->small_integer(1, 16);
  if (const auto value = node.find("workers")) spec.workers = value->small_integer(1, 8);
  if (const auto value = node.find("delivery"))
    spec.delivery = static_cast<Delivery>(value->choice({"write", "scatter", "fused"}));
  if (const auto value = node.find("senders"))
    spec.senders = static_cast<Senders>(value->choice({"chip", "dimension", "direction"}));
  if (const auto value = node.find("slot_bytes")) spec.slot_bytes = value->integer(1, 1 << 20);
}

void read_open_loop_fields(const JsonNode& node, PatternSpec& spec) {
  if (const auto value = node.find("load")) spec.load = value->number(1e-4, 1);
  if (const auto value = node.find("seed")) spec.seed = value->small_integer(0, INT32_MAX);
  if (const auto value = node.find("warmup"))
    spec.warmup = value->integer(0, device::kMaxCycles / 4);
  if (const auto value = node.find("window"))
    spec.window = value->integer(100, device::kMaxCycles / 4);
  for (const JsonNode& row : node.items_at("matrix")) {
    spec.matrix.emplace_back();
    for (const JsonNode& weight : row.items()) spec.matrix.back().push_back(weight.number(0, 1e30));
  }
}

void read_constants(const JsonNode& node, PatternSpec& spec) {
  const auto constants = node.find("constants");
  if (!constants) return;
  for (const auto& [name, value] : constants->members()) {
    spec.constants[name] = device::constant_spec(name).read(value);
  }
}

using Builder = Benchmark (*)(BenchWriter&);

Warnings ignored_parameters(Builder builder, const PatternSpec& spec) {
  static const std::map<Builder, std::set<std::string_view>> kOwnParameters{
      {build_l1_pattern,
       {"grid", "peer_grid", "noc", "mechanism", "loopback", "stateful", "same_axis"}},
      {build_multicast_scheme, {"grid", "noc", "loopback", "scheme"}},
      {build_dram_pattern, {"grid", "noc"}},
      {build_paged_pattern, {"grid", "noc", "timed"}},
      {build_batched_pattern, {"grid", "noc", "place", "batch", "passes"}},
      {build_synthetic_traffic, {"grid", "noc", "load", "seed", "warmup", "window", "matrix"}},
      {build_collective, {"shape", "chips", "axis", "links", "workers"}},
      {build_fabric_test, {"shape", "chips", "links", "delivery", "senders", "slot_bytes"}},
  };
  std::vector<std::string> ignored = spec.given;
  std::erase_if(ignored, [&](const std::string& name) {
    return name == "pattern" || name == "bytes" || name == "count" || name == "constants" ||
           kOwnParameters.at(builder).contains(name);
  });
  Warnings warnings;
  if (!ignored.empty()) {
    warnings.add("parameter-ignored", [&] {
      return fmt::format("{} does not depend on {}", spec.pattern, fmt::join(ignored, " or "));
    });
  }
  return warnings;
}

device::System system_for(Builder builder, const PatternSpec& spec, device::Device device) {
  device.constants.set(spec.constants);
  device::check_deadlock_freedom(device);
  if (builder == build_fabric_test) return fabric_test_system(std::move(device), spec);
  if (builder == build_collective) return collective_system(std::move(device), spec);
  device.mesh = {};
  return device::make_system(std::move(device));
}

// Steps grow in step with the count and the passes, so two short versions tell their number.
void check_size(Builder builder, const PatternSpec& spec, const device::System& system,
                const program::KernelCosts& costs) {
  constexpr double kLeastChecked = 128;
  const auto passes = static_cast<double>(builder == build_batched_pattern ? spec.passes : 1);
  const double rounds = static_cast<double>(spec.count) * passes;
  if (rounds < kLeastChecked || builder == build_synthetic_traffic) return;
  const auto transfers_with = [&](std::int64_t count) {
    PatternSpec shorter = spec;
    shorter.count = count;
    shorter.passes = 1;
    BenchWriter bench(shorter, system, costs);
    const program::Program program = builder(bench).program;
    double transfers = 0;
    for (const program::Processor& processor : program.processors)
      program::for_each_transfer(program, processor,
                                 [&](const program::Transfer& /*one*/) { ++transfers; });
    return transfers;
  };
  const double transfers = (transfers_with(8) - transfers_with(4)) / 4 * rounds;
  if (transfers > program::kMaxSteps) {
    throw InputError(
        fmt::format("that is {:.3g} transfers, past the limit of {} steps; lower the count",
                    transfers, program::kMaxSteps));
  }
}

}  // namespace

PatternSpec read_pattern_spec(const JsonNode& node) {
  node.allow_only({"pattern",  "bytes",    "count",      "grid",      "noc",      "mechanism",
                   "loopback", "stateful", "same_axis",  "timed",     "scheme",   "load",
                   "seed",     "shape",    "chips",      "axis",      "links",    "workers",
                   "delivery", "senders",  "slot_bytes", "place",     "batch",    "passes",
                   "warmup",   "window",   "matrix",     "constants", "peer_grid"});
  PatternSpec spec;
  spec.pattern = node.at("pattern").text();
  for (const auto& [name, value] : node.members()) spec.given.emplace_back(name);
  if (const auto value = node.find("bytes")) spec.bytes = value->integer(1, 1 << 30);
  if (const auto value = node.find("count")) spec.count = value->integer(1, program::kMaxSteps);
  if (const auto value = node.find("grid")) spec.grid = value->small_integer(0, INT16_MAX);
  if (const auto value = node.find("peer_grid"))
    spec.peer_grid = value->small_integer(0, INT16_MAX);
  if (const auto value = node.find("noc"))
    spec.noc = static_cast<Noc>(value->integer(0, device::kMostNocs - 1));
  if (const auto value = node.find("mechanism")) {
    spec.mechanism =
        static_cast<Mechanism>(value->choice({"unicast", "multicast", "multicast_linked"}));
  }
  if (const auto value = node.find("loopback")) spec.loopback = value->flag();
  if (const auto value = node.find("stateful")) spec.stateful = value->flag();
  if (const auto value = node.find("same_axis")) spec.same_axis = value->flag();
  if (const auto value = node.find("timed"))
    spec.time_writer = value->choice({"reader", "writer"}) == 1;
  if (const auto value = node.find("scheme")) spec.scheme = value->small_integer(1, 10);
  if (const auto value = node.find("place"))
    spec.place = static_cast<Placement>(value->choice({"grid", "column", "row", "diagonal"}));
  if (const auto value = node.find("batch")) spec.batch = value->integer(1, program::kMaxSteps);
  if (const auto value = node.find("passes")) spec.passes = value->integer(1, program::kMaxSteps);
  read_fabric_fields(node, spec);
  read_open_loop_fields(node, spec);
  read_constants(node, spec);
  return spec;
}

Benchmark build_benchmark(const PatternSpec& spec, const device::Device& device,
                          const program::KernelCosts& costs) {
  static const std::map<std::string_view, Builder> kBuilders{
      {"loopback", build_l1_pattern},
      {"one-to-one", build_l1_pattern},
      {"one-from-one", build_l1_pattern},
      {"one-to-all", build_l1_pattern},
      {"one-from-all", build_l1_pattern},
      {"all-to-all", build_l1_pattern},
      {"all-from-all", build_l1_pattern},
      {"one-to-row", build_l1_pattern},
      {"one-to-column", build_l1_pattern},
      {"row-to-row", build_l1_pattern},
      {"column-to-column", build_l1_pattern},
      {"multicast-scheme", build_multicast_scheme},
      {"dram-one-from-one", build_dram_pattern},
      {"dram-one-to-one", build_dram_pattern},
      {"dram-one-from-all", build_dram_pattern},
      {"dram-one-to-all", build_dram_pattern},
      {"dram-all-from-one", build_dram_pattern},
      {"dram-all-to-one", build_dram_pattern},
      {"dram-all-from-all", build_dram_pattern},
      {"dram-all-to-all", build_dram_pattern},
      {"dram-paged-read", build_paged_pattern},
      {"dram-paged-write", build_paged_pattern},
      {"dram-paged-copy", build_paged_pattern},
      {"dram-batched-read", build_batched_pattern},
      {"dram-batched-write", build_batched_pattern},
      {"dram-batched-copy", build_batched_pattern},
      {"dram-batched-relu", build_batched_pattern},
      {"uniform", build_synthetic_traffic},
      {"transpose", build_synthetic_traffic},
      {"bit-complement", build_synthetic_traffic},
      {"hot-spot", build_synthetic_traffic},
      {"neighbour", build_synthetic_traffic},
      {"matrix", build_synthetic_traffic},
      {"all-gather", build_collective},
      {"reduce-scatter", build_collective},
      {"all-reduce", build_collective},
      {"fabric-neighbour-exchange", build_fabric_test},
      {"fabric-line-multicast", build_fabric_test},
      {"fabric-one-way-line-multicast", build_fabric_test},
      {"fabric-one-sender-line-unicast", build_fabric_test},
      {"fabric-one-sender-line-multicast", build_fabric_test},
      {"fabric-full-ring-multicast", build_fabric_test},
      {"fabric-full-ring-unicast", build_fabric_test},
      {"fabric-half-ring-multicast", build_fabric_test},
      {"fabric-mesh-multicast", build_fabric_test},
      {"fabric-one-sender-mesh-unicast", build_fabric_test},
      {"fabric-latency", build_fabric_test},
  };
  const auto builder = kBuilders.find(spec.pattern);
  if (builder == kBuilders.end()) {
    std::vector<std::string_view> names;
    names.reserve(kBuilders.size());
    for (const auto& [name, build] : kBuilders) names.push_back(name);
    throw InputError(
        fmt::format("unknown pattern '{}'; {}", spec.pattern, suggestion(spec.pattern, names)));
  }
  const device::System system = system_for(builder->second, spec, device);
  check_size(builder->second, spec, system, costs);
  BenchWriter bench(spec, system, costs);
  Benchmark benchmark = builder->second(bench);
  benchmark.warnings = ignored_parameters(builder->second, spec);
  return benchmark;
}

}  // namespace npe::detail::patterns
