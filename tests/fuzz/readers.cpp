// A libFuzzer target for the reader that NPE_FUZZ names. What a reader accepts is also simulated,
// for a while, since bad values do their harm later. Only the library's own errors may come out.

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <random>
#include <string_view>

#include "analysis/answers.hpp"
#include "analysis/load.hpp"
#include "device/config.hpp"
#include "npe/op_set.hpp"
#include "ops/printed.hpp"
#include "program/assembler.hpp"
#include "program/step_cursor.hpp"
#include "support/files.hpp"
#include "writers/chrome_trace.hpp"
#include "writers/op_detail.hpp"

namespace npe::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kMostChecks = 40;
constexpr std::size_t kMostSteps = 20'000;

Control brief_control() {
  return {1, [checks = 0](double /*share_done*/) mutable {
            if (++checks > kMostChecks) throw SimulationError("long enough");
          }};
}

void simulate_briefly(npe::Program program, const fs::path& folder, std::size_t variety) {
  std::size_t steps = 0;
  for (const program::Processor& processor : program.data().program.processors) {
    for (program::StepCursor cursor(program.data().program, processor); cursor.next();) {
      if (++steps > kMostSteps) return;
    }
  }
  const Control control = brief_control();
  if (variety % 8 == 4) program = npe::apply(program, {.to_device = npe::Device("P100")});
  if (variety % 8 == 5) program = npe::apply(program, {.merge = 3, .reads_in_flight = 3});
  const npe::Run run = npe::simulate(program, {}, control);
  to_json({{statistics(run, control)}, {}});
  if (variety % 8 == 0) findings(run, true, control);
  if (variety % 8 == 1) writers::op_detail_json(analysis::DetailedRun(run, control).view());
  if (variety % 8 == 2) npe::write_timeline(run, folder / "timeline", {.most_steps = 16}, control);
  if (variety % 8 == 3)
    writers::write_chrome_events(folder / "chrome", analysis::DetailedRun(run, control).view(),
                                 "Op", 0, control);
}

void use_file(const fs::path& file, const analysis::Loader& loader, std::size_t variety) {
  const trace::OpFiles files{"Op", 1, {}, {{file, 0, 1024}}, {}};
  simulate_briefly(loader.load(files, Replay::closed, {}, brief_control()), file.parent_path(),
                   variety);
}

// It lies beside the trace that NPE_FUZZ_TRACE names.
void use_log(const fs::path& folder, std::string_view text) {
  static const char* const trace = std::getenv("NPE_FUZZ_TRACE");
  if (trace == nullptr) std::abort();
  write_file(folder / "profile_log_device.csv", text);
  use_file(trace, analysis::Loader(folder, {npe::Device("N150")}), 7);
}

// Each part of a value lies within its text, whatever that is.
void use_printed(std::string_view text) {
  ops::Printed::parse(text).for_each([&](const ops::Printed& one) {
    if (one.word.size() + one.key.size() > text.size()) std::abort();
    one.name();
    one.flag();
    one.core();
    one.sharded_memory();
  });
}

void use_report(const fs::path& file, std::string_view text) {
  write_file(file, text);
  const OpSet set(file);
  set.unmodelled();
  for (std::size_t i = 0; i < set.size(); ++i)
    simulate_briefly(set.program(i), file.parent_path(), 7);
}

void use_topology(const fs::path& file) {
  const trace::Topology topology = trace::read_topology(file);
  for (const int channel : {0, 1, 8}) {
    try {
      topology.fabric->route(0, {channel, device::LineReach{2, 2}, {}, {}});
      topology.fabric->route(0, {channel, device::GridReach{1, 1, 1, true}, {}, {}});
      topology.fabric->route(0, {channel, device::ChipReach{3, 0}, {}, {}});
    } catch (const Error&) {
      continue;  // The next channel may have a route.
    }
  }
  const trace::SystemChooser chooser(file.parent_path(), nullptr, file);
}

void use_config(const fs::path& file, std::size_t variety) {
  const device::System system = device::make_system(device::load_device(file.string()));
  program::Assembler assembler(system, false);
  const Core last{assembler.grid().column - 1, assembler.grid().row - 1};
  Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
  kernel.write(last, 100).multicast({0, 0}, last, 64).write_barrier();
  if (assembler.bank_count() > 0) assembler.kernel(last, "BRISC").read(Bank{0}, 600).read_barrier();
  if (system.device.chip_count() > 1) kernel.send(1, last, 64);
  simulate_briefly(run::make_program(assembler.finish(), {}), file.parent_path(), variety);
}

void fuzz(std::string_view reader, std::string_view text) {
  static const fs::path folder =
      fs::temp_directory_path() / ("npe-fuzz-" + std::to_string(getpid()));
  make_folder(folder);
  if (reader == "printed") return use_printed(text);
  if (reader == "report") return use_report(folder / "report.csv", text);
  if (reader == "log") return use_log(folder, text);
  static const analysis::Loader loader(folder, {npe::Device("T3K")});
  const fs::path file = folder / "input.json";
  write_file(file, text);
  if (reader == "topology") return use_topology(file);
  if (reader == "config") return use_config(file, text.size());
  use_file(file, loader, text.size());  // A trace, a program, a workload or an op.
}

}  // namespace
}  // namespace npe::detail

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

// Half of the time only a number changes, since most other damage ends the reading at once.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  constexpr auto kNumbers =
      std::to_array<std::string_view>({"0", "1", "2", "3", "7", "31", "32", "33", "96", "4096",
                                       "65536", "2147483647", "4294967296", "4611686018427387903"});
  constexpr std::string_view kDigits = "0123456789";
  std::mt19937 random(seed);
  std::string text(data, size);
  const std::size_t first = text.find_first_of(kDigits, random() % (size + 1));
  if (first == std::string::npos || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  text.replace(first, text.find_first_not_of(kDigits, first) - first,
               kNumbers[random() % kNumbers.size()]);
  return text.copy(data, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const reader = std::getenv("NPE_FUZZ");
  try {
    npe::detail::fuzz(reader == nullptr ? "trace" : reader, {data, size});
  } catch (const npe::Error&) {
    return 0;
  }
  return 0;
}
