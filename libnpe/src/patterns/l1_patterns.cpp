#include <array>

#include "patterns/bench_writer.hpp"

namespace npe::detail::patterns {
namespace {

struct Parties {
  std::vector<Core> issuers;
  std::vector<Core> peers;  // Its first and last are a multicast's corners.
  bool skips_itself = false;
};

std::vector<Core> line_of(int length, Core first, Core step) {
  std::vector<Core> cores(length);
  for (int i = 0; i < length; ++i)
    cores[i] = {first.column + (i * step.column), first.row + (i * step.row)};
  return cores;
}

// A multicast without loopback comes from just outside its receivers.
Parties parties_of(const BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const std::string& name = spec.pattern;
  const bool unicast = spec.mechanism == Mechanism::unicast;
  const int outside = !unicast && !spec.loopback ? 1 : 0;
  const auto row = line_of(bench.grid().column, {0, 0}, {1, 0});
  const auto column = line_of(bench.grid().row, {0, 0}, {0, 1});
  if (name == "loopback") return {{{0, 0}}, {{0, 0}}};
  if (name == "one-to-one" || name == "one-from-one")
    return {{{0, 0}}, {{spec.same_axis ? 0 : 1, 1}}};
  if (name == "one-to-row") return {{{0, outside}}, row, true};
  if (name == "one-to-column") return {{{outside, 0}}, column, true};
  if (name == "column-to-column") return {line_of(bench.grid().row, {outside, 0}, {0, 1}), column};
  if (name == "row-to-row") return {line_of(bench.grid().column, {0, outside}, {1, 0}), row};
  if (name.starts_with("all-"))
    return {bench.cores(), bench.cores(spec.peer_grid.value_or(spec.grid))};
  const bool beside =
      spec.grid > 0 && spec.grid < bench.full_grid().column && (unicast || outside == 1);
  return {{{beside ? spec.grid : 0, 0}}, bench.cores(), true};
}

void multicast(program::PacedKernel& kernel, Core first, Core last, const PatternSpec& spec,
               bool linked) {
  for (std::int64_t i = 0; i < spec.count; ++i) {
    TransferOptions options = kernel.call(spec.bytes);
    options.linked = linked && i + 1 < spec.count;
    options.loopback = spec.loopback;
    kernel->multicast(first, last, spec.bytes, options);
  }
  kernel->write_barrier();
}

}  // namespace

Benchmark build_l1_pattern(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const Parties parties = parties_of(bench);
  const bool reads = spec.pattern.find("-from-") != std::string::npos;
  const Noc noc = spec.noc.value_or(reads ? Noc::noc1 : Noc::noc0);
  if (spec.mechanism != Mechanism::unicast) {
    if (reads) throw InputError("reads cannot be multicast");
    bench.on_each(parties.issuers, {"multicast", noc},
                  [&](program::PacedKernel& kernel, std::size_t) {
                    multicast(kernel, parties.peers.front(), parties.peers.back(), spec,
                              spec.mechanism == Mechanism::multicast_linked);
                  });
    return bench.finish(false);
  }

  // The three reading kernels have different loops; the writing ones cost the same.
  std::string costs = (reads ? spec.pattern : "l1-write") + (spec.stateful ? "-stateful" : "");
  if (spec.pattern == "loopback") costs = spec.pattern;
  bench.on_each(parties.issuers, {costs, noc},
                [&](program::PacedKernel& kernel, std::size_t index) {
                  const Core self = parties.issuers[index];
                  for (const Core peer : parties.peers) {
                    if (parties.skips_itself && peer.column == self.column && peer.row == self.row)
                      continue;
                    if (parties.peers.size() > 1) kernel.turn_to_next_peer();
                    for (std::int64_t i = 0; i < spec.count; ++i)
                      kernel.move(reads, peer, spec.bytes);
                  }
                  kernel->read_barrier().write_barrier();
                });
  return bench.finish(false);
}

Benchmark build_multicast_scheme(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const int side = spec.grid > 0 ? spec.grid : std::min(bench.grid().column, bench.grid().row) - 1;
  const int last = side - 1;
  const std::array<Core, 10> senders{{{last, last},
                                      {last, 0},
                                      {0, 0},
                                      {0, last},
                                      {0, 1},
                                      {1, 0},
                                      {0, 0},
                                      {side, last},
                                      {last, side},
                                      {side, side}}};
  const int corner = spec.scheme >= 5 && spec.scheme <= 7 ? 1 : 0;
  bench.on_each({senders[spec.scheme - 1]}, {"multicast", spec.noc.value_or(Noc::noc0)},
                [&](program::PacedKernel& kernel, std::size_t) {
                  multicast(kernel, {corner, corner}, {corner + last, corner + last}, spec, true);
                });
  return bench.finish(false);
}

}  // namespace npe::detail::patterns
