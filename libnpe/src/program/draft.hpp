#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "device/system.hpp"
#include "npe/program_builder.hpp"
#include "program/targets.hpp"

namespace npe::detail {

/// A hand-written program while it is being written. Kernel is the handle that adds to it.
class Draft {
 public:
  Draft(System system, bool profiled);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() = default;

  const System& system() const { return system_; }
  Core grid() const { return {static_cast<int>(columns_.size()), static_cast<int>(rows_.size())}; }
  int bank_count() const { return static_cast<int>(banks_.size()); }
  Coord physical(const Place& place, Noc noc) const;

  void add_queue(const std::string& name, std::int64_t slots);
  Kernel kernel(Core core, const std::string& proc, int chip = 0);

  /// The program so far, on only the chips that it uses.
  Program finish() const;

 private:
  friend class npe::Kernel;

  struct Queue {
    std::int64_t slots = 0;
    std::uint32_t free = 0;  // Two semaphores.
    std::uint32_t filled = 0;
  };

  struct KernelState {
    int chip = 0;
    Core core;
    Cycle compute_cycles = 0;  // For the next step.
    std::array<bool, 2> has_read{};
    std::array<bool, 2> has_written{};
    std::optional<Step> open_link;  // The linked multicast that the next must follow.
  };

  [[noreturn]] void fail(std::size_t kernel, std::string_view problem) const;
  Step transfer(std::size_t kernel, StepKind kind, std::int64_t bytes,
                const TransferOptions& options);
  TileId tile(std::size_t kernel, const Place& place, Noc noc) const;
  void add(std::size_t kernel, Step step);
  void add_barrier(std::size_t kernel, StepKind kind);
  void add_queue_step(std::size_t kernel, const std::string& name, std::int64_t slots,
                      std::uint32_t Queue::* semaphore, StepKind kind);
  std::uint32_t semaphore(const std::string& description);
  std::uint32_t zone(const std::string& name);
  std::uint32_t route(std::size_t kernel, Noc noc, const FabricSend& send);

  System system_;
  bool profiled_;
  std::vector<int> columns_;
  std::vector<int> rows_;
  std::vector<int> banks_;
  Program program_;
  Targets targets_;
  std::vector<KernelState> kernels_;
  std::map<std::pair<TileId, std::string>, std::size_t> kernel_ids_;
  std::map<std::string, Queue> queues_;
  std::map<std::pair<TileId, std::uint32_t>, std::int64_t> initial_counts_;
  std::map<std::string, std::uint32_t> semaphore_ids_;
  std::map<std::string, std::uint32_t> zone_ids_;
  std::map<std::tuple<std::size_t, Noc, FabricSend>, std::uint32_t> route_ids_;
  std::int64_t step_count_ = 0;
};

}  // namespace npe::detail
