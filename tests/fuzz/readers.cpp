// A libFuzzer target for the reader that NPE_FUZZ names. What a reader accepts is also simulated,
// for a while, since bad values do their harm later. Only the library's own errors may come out.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "analysis/op.hpp"
#include "device/config.hpp"
#include "program/draft.hpp"
#include "support/files.hpp"

namespace npe::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kMostChecks = 40;
constexpr std::size_t kMostSteps = 20'000;

void simulate_briefly(LoadedOp op, const fs::path& folder, std::size_t variety) {
  std::size_t steps = 0;
  for (const Processor& processor : op.program.processors) steps += processor.steps.size();
  if (steps > kMostSteps) return;
  std::atomic<int> checks = 0;
  EvaluateOptions options;
  options.on_progress = [&](Cycle /*now*/) {
    if (++checks > kMostChecks) throw SimulationError("long enough");
  };
  options.extras.findings = variety % 8 == 0;
  options.extras.page_detail = variety % 8 == 1;
  options.extras.timeline.most_steps = 16;
  if (variety % 8 == 2) options.timeline_file = folder / "timeline";
  if (variety % 8 == 3) options.chrome_file = folder / "chrome";
  if (variety % 8 == 4) options.extras.changes.emplace_back().to_device = "P100";
  to_json({{evaluate(std::move(op), options).result}, {}});
}

void use_file(const fs::path& file, const SystemChooser& chooser, std::size_t variety) {
  const OpFiles files{"Op", 1, {}, {{file, 0, 1024}}, {}};
  simulate_briefly(load_op(files, chooser, {}, {}, true), file.parent_path(), variety);
}

void use_topology(const fs::path& file) {
  const Topology topology = read_topology(file);
  for (const int channel : {0, 1, 8}) {
    try {
      topology.fabric->route(0, {channel, LineReach{2, 2}, {}, {}});
      topology.fabric->route(0, {channel, GridReach{1, 1, 1, true}, {}, {}});
      topology.fabric->route(0, {channel, ChipReach{3, 0}, {}, {}});
    } catch (const Error&) {
      continue;  // The next channel may have a route.
    }
  }
  const SystemChooser chooser(file.parent_path(), "", file);
}

void use_config(const fs::path& file, std::size_t variety) {
  const System system = make_system(load_device(file.string()));
  Draft draft(system, false);
  const Core last{draft.grid().column - 1, draft.grid().row - 1};
  Kernel kernel = draft.kernel({0, 0}, "NCRISC");
  kernel.write(last, 100).multicast({0, 0}, last, 64).write_barrier();
  if (draft.bank_count() > 0) draft.kernel(last, "BRISC").read(Bank{0}, 600).read_barrier();
  if (system.device.chip_count() > 1) kernel.send(1, last, 64);
  simulate_briefly(written_op(system, draft.finish(), "Op"), file.parent_path(), variety);
}

void fuzz(std::string_view reader, std::string_view text) {
  static const fs::path folder =
      fs::temp_directory_path() / ("npe-fuzz-" + std::to_string(getpid()));
  make_folder(folder);
  static const SystemChooser chooser(folder, "T3K");
  const fs::path file = folder / "input.json";
  write_file(file, text);
  if (reader == "topology") return use_topology(file);
  if (reader == "config") return use_config(file, text.size());
  use_file(file, chooser, text.size());  // A trace, a program or a workload.
}

}  // namespace
}  // namespace npe::detail

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const reader = std::getenv("NPE_FUZZ");
  try {
    npe::detail::fuzz(reader == nullptr ? "trace" : reader, {data, size});
  } catch (const npe::Error&) {
    return 0;
  }
  return 0;
}
