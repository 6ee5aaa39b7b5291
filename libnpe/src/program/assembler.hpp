#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "device/system.hpp"
#include "npe/program_builder.hpp"
#include "program/targets.hpp"

namespace npe::detail::program {

/// Checks the calls of hand-written kernels, and puts them together into a program.
class Assembler {
 public:
  Assembler(device::System system, bool profiled);
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;
  ~Assembler() = default;

  const device::System& system() const { return program_.system; }
  Core grid() const { return {static_cast<int>(columns_.size()), static_cast<int>(rows_.size())}; }
  int bank_count() const { return static_cast<int>(banks_.size()); }
  Coord physical(const Place& place, Noc noc) const;

  void add_queue(const std::string& name, std::int64_t slots);
  Kernel kernel(Core core, const std::string& proc, int chip = 0);

  /// A read or write of the page that `walk` gives, which in a loop differs from round to round.
  void move_page(const Kernel& kernel, TransferKind kind, const PageWalk& walk, std::int64_t bytes,
                 const TransferOptions& options);

  /// One packet to other chips, as a pattern that knows the fabric would send it.
  void send_packet(const Kernel& kernel, const device::FabricSend& send, std::int64_t bytes,
                   const TransferOptions& options);

  /// Cuts the data into fabric packets, of which the last carries the signal.
  void send_data(const Kernel& kernel, device::FabricSend send, std::int64_t bytes,
                 const TransferOptions& options);

  /// Waits for the reads on one NoC, but for the latest few, as transaction ids allow.
  void wait_for_earlier_reads(const Kernel& kernel, Noc noc, std::int64_t skips_latest) {
    add(kernel.index_, Barrier{skips_latest, costs_.barrier_exit, Awaited::reads, noc});
  }

  /// Takes back a kernel's latest step, which is a transfer, for a caller that issues it itself.
  std::pair<device::TileId, Transfer> withdraw(const Kernel& kernel) {
    Processor& processor = program_.processors[kernel.index_];
    const Transfer transfer = std::get<Transfer>(processor.steps.back().effect);
    processor.steps.pop_back();
    --step_count_;
    return {processor.tile, transfer};
  }
  const Program& unfinished() const { return program_; }

  /// The program so far, on only the chips that it uses.
  Program finish() const& { return finished(program_); }
  Program finish() && { return finished(std::move(program_)); }

 private:
  friend class npe::Kernel;

  // What the steps that a call adds depend on, besides its arguments.
  struct Context {
    std::array<bool, device::kMostNocs> has_read{};  // By NoC.
    std::array<bool, device::kMostNocs> has_written{};
    std::optional<Target> linked_target;  // Of a linked multicast, which the next must follow.
    bool operator==(const Context&) const = default;
  };

  struct KernelState {
    int chip = 0;
    Core core;
    Cycle compute_cycles = 0;  // For the next step.
    Context context;
  };

  Program finished(Program program) const;
  [[noreturn]] void fail(std::size_t kernel, std::string_view problem) const;
  void check_rounds(std::size_t kernel, std::int64_t rounds) const;
  Transfer transfer(std::size_t kernel, TransferKind kind, std::int64_t bytes,
                    const TransferOptions& options);
  void aim(std::size_t kernel, const Place& place, Transfer& transfer) const;
  void add(std::size_t kernel, const Effect& effect, Cycle call_cycles = 0);
  void add_transfer(std::size_t kernel, const Transfer& transfer, const TransferOptions& options);
  void add_barrier(std::size_t kernel, Awaited awaited);
  void add_queue_step(std::size_t kernel, const std::string& name, std::int64_t slots,
                      QueueCall call);
  void add_loop(std::size_t kernel, std::int64_t rounds, const std::function<void()>& body);
  std::uint32_t semaphore(const std::string& name);
  std::uint32_t zone(const std::string& name);
  RouteId route(std::size_t kernel, Noc noc, const device::FabricSend& send);

  Program program_;
  bool profiled_;
  CallCosts costs_;
  std::vector<int> columns_;
  std::vector<int> rows_;
  std::vector<int> banks_;
  Targets targets_;
  std::vector<KernelState> kernels_;
  std::map<std::pair<device::TileId, std::string>, std::size_t> kernel_ids_;
  std::map<std::string, std::int64_t> queue_slots_;
  std::map<std::pair<device::TileId, std::string>, std::uint32_t> queue_ids_;
  std::map<std::string, std::uint32_t> semaphore_ids_;
  std::map<std::string, std::uint32_t> zone_ids_;
  std::map<std::tuple<std::size_t, Noc, device::FabricSend>, RouteId> route_ids_;
  std::int64_t step_count_ = 0;  // As they run, with every round of each loop.
};

}  // namespace npe::detail::program
