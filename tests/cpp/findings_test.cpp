#include "catch.hpp"
#include "findings/verdict.hpp"
#include "fixtures.hpp"
#include "run/loaded_op.hpp"

namespace npe::detail {
namespace {

Findings path_of(const program::Assembler& assembler) {
  const program::Program program = assembler.finish();
  return findings::describe_path({program, {}, engine::simulate(program, {})});
}

Cycle share_of(const Findings& findings, const std::string& kind) {
  const auto share = std::ranges::find(findings.critical_path, kind, &PathShare::kind);
  return share == findings.critical_path.end() ? 0 : share->cycles;
}

}  // namespace

TEST_CASE("the path of one read is its round trip, and then its stream") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  assembler.kernel({0, 0}, "NCRISC").compute(40).read(Core{1, 1}, 2048).read_barrier();
  const Findings findings = path_of(assembler);
  CHECK(share_of(findings, "compute") == 40);
  CHECK(share_of(findings, "latency") == (10 + 18 + 1) + (10 + 180));  // 2 hops out and 20 back.
  CHECK(share_of(findings, "endpoint") == 65);
}

TEST_CASE("the bottleneck's zone is that of the processor that it names") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel first = assembler.kernel({0, 0}, "NCRISC");
  Kernel second = assembler.kernel({1, 0}, "NCRISC");
  Kernel third = assembler.kernel({2, 0}, "BRISC");
  // The two NCRISCs' zone has most of the path, but the BRISC has more than either.
  first.zone("load", [&] { first.compute(3000); }).signal("go", {1, 0});
  second.wait("go").zone("load", [&] { second.compute(3000); }).signal("go", {2, 0});
  third.wait("go").zone("store", [&] { third.compute(4000); });
  const Findings findings = path_of(assembler);
  CHECK(findings.critical_path[0].where == "BRISC (3,1)");
  CHECK(findings.zone == "store");
}

TEST_CASE("equally loaded DRAM channels are named together") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  const auto [last_bank, name] =
      GENERATE(std::pair(0, "DRAM channel 0"), std::pair(2, "DRAM channels 0-2"));
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  for (int bank = 0; bank <= last_bank; ++bank) kernel.read(Bank{bank}, 100'000).read_barrier();
  const program::Program program = assembler.finish();
  const findings::Verdict verdict =
      findings::find_verdict({program, {}, engine::simulate(program, {})});
  CHECK(verdict.bottleneck.kind == "dram");
  CHECK(verdict.bottleneck.where == name);
}

TEST_CASE("a reader that waits for each small read is told to overlap them") {
  program::Assembler assembler(device::make_system(paper_device()), false);
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  kernel.loop(40, [&] { kernel.read(Core{1, 1}, 32).read_barrier(); });
  const Findings findings = npe::findings(npe::simulate(run::make_program(assembler.finish(), {})));
  const auto advice = std::ranges::find(findings.advice, "--reads-in-flight 4", &Advice::flags);
  REQUIRE(advice != findings.advice.end());
  CHECK(advice->speedup == Approx(4).epsilon(0.01));  // Calls are free on this device.
}

}  // namespace npe::detail
