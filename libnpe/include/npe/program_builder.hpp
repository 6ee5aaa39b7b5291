#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "npe/error.hpp"
#include "npe/pipeline.hpp"

// Programs written by hand. docs/programs.md is the guide. Mistakes throw InputError.

namespace npe {
namespace detail::program {
class Assembler;
}

/// A DRAM bank, reached through the tile that kernels use on the transfer's NoC.
struct Bank {
  int index = 0;
};

/// A DRAM buffer. Consecutive runs of `shard_pages` pages lie in consecutive banks, so 1 makes it
/// interleaved.
struct Buffer {
  std::int64_t page_bytes = 0;
  std::int64_t shard_pages = 1;
  std::uint32_t address = 0;  ///< Of its first page, in each bank.
};

struct Page {
  Buffer buffer;
  std::int64_t index = 0;
};

/// A Coord is a physical tile.
using Place = std::variant<Core, Bank, Page, Coord>;

struct TransferOptions {
  /// By default NoC1 on BRISC and NoC0 elsewhere, as in ttnn.
  std::optional<Noc> noc = std::nullopt;
  int vc = 1;
  /// The processor's time per call; by default the device's.
  std::optional<Cycle> issue_cycles = std::nullopt;
  bool posted = false;    ///< A write with no acknowledgement.
  bool linked = false;    ///< A multicast that keeps its tree for the next one.
  bool loopback = false;  ///< A multicast that also reaches its sender.
  int link = 0;           ///< Which of the parallel Ethernet links a send takes.
  /// A semaphore to raise on each core that the data reaches.
  std::string signal = {};  // NOLINT(readability-redundant-member-init): lets callers omit it.
};

/// One processor's steps, in the order of the calls. Valid as long as its ProgramBuilder.
class Kernel {
 public:
  Kernel& read(const Place& from, std::int64_t bytes, const TransferOptions& options = {});
  Kernel& write(const Place& to, std::int64_t bytes, const TransferOptions& options = {});
  /// To every core between two opposite corners.
  Kernel& multicast(Core first, Core last, std::int64_t bytes, const TransferOptions& options = {});
  /// A write to another chip, over the shortest Ethernet route.
  Kernel& send(int chip, const Place& to, std::int64_t bytes, const TransferOptions& options = {});

  Kernel& read_barrier();
  Kernel& write_barrier();
  /// Waits until the writes have left, not until they are acknowledged.
  Kernel& flush();

  /// Adds 1 to a core's semaphore with an atomic increment.
  Kernel& signal(const std::string& semaphore, Core core, const TransferOptions& options = {});
  /// Waits until this core's semaphore reaches `count`, and subtracts that.
  Kernel& wait(const std::string& semaphore, std::int64_t count = 1);

  // A queue's producer reserves and pushes; its consumer waits for the front and pops.
  Kernel& reserve(const std::string& queue, std::int64_t slots = 1);
  Kernel& push(const std::string& queue, std::int64_t slots = 1);
  Kernel& wait_front(const std::string& queue, std::int64_t slots = 1);
  Kernel& pop(const std::string& queue, std::int64_t slots = 1);

  Kernel& compute(Cycle cycles);
  /// Runs the steps that one call of `body` adds `times` times. The loop stays rolled, so it takes
  /// no more memory than one round. `body` may be called again, and must add the same steps.
  Kernel& loop(std::int64_t times, const std::function<void()>& body);
  /// For rounds that differ: calls `body` with the number of each.
  Kernel& repeat(std::int64_t times, const std::function<void(std::int64_t)>& body);
  Kernel& zone(const std::string& name, const std::function<void()>& body);

 private:
  friend class detail::program::Assembler;
  Kernel(detail::program::Assembler& assembler, std::size_t index)
      : assembler_(&assembler), index_(index) {}

  detail::program::Assembler* assembler_;
  std::size_t index_;
};

class ProgramBuilder {
 public:
  /// `device` is a built-in name or a config file. With `profiled`, calls cost what they do while
  /// the profiler records them.
  explicit ProgramBuilder(const std::string& device, bool profiled = false);
  explicit ProgramBuilder(const Device& device, bool profiled = false);

  /// The number of logical columns and rows.
  Core grid() const;
  /// Declares a bounded queue (a circular buffer) that every core has.
  void add_queue(const std::string& name, std::int64_t slots);
  /// Asking again for the same processor continues its kernel.
  Kernel kernel(Core core, const std::string& proc = "NCRISC", int chip = 0);

  /// The program so far. The builder may go on without changing it.
  Program build(const std::string& name = "program") const;
  /// Throws SimulationError, naming who waits on what, if the program can never finish.
  OpResult simulate(Model model = Model::fast) const;
  /// Writes the simulated run as the profiler would: a synthetic trace per chip, and side files.
  void save_trace(const std::filesystem::path& folder, const std::string& op_name,
                  std::int64_t op_id = 1) const;

 private:
  std::shared_ptr<detail::program::Assembler> assembler_;
};

}  // namespace npe
