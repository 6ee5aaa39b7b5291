#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "npe/program_builder.hpp"

// The engine of simulate(), for another simulator to drive. docs/network.md is the guide.

namespace npe {
namespace detail::engine {
class Stepper;
}

struct Completion {
  std::uint64_t tag = 0;
  Cycle issued = 0;
  Cycle delivered = 0;  ///< The last of its data has arrived.
  Cycle completed = 0;  ///< Its issuer knows that. For a posted write, the same as `delivered`.
  NPE_FIELDS(tag, issued, delivered, completed)
};

/// One chip's NoCs, L1s and DRAM. Use it from one thread at a time.
class Network {
 public:
  explicit Network(const Device& device, Model model = Model::fast);
  Network(Network&& other) noexcept;
  Network& operator=(Network&& other) noexcept;
  ~Network();

  // `core` issues the transfer in the cycle `time`, by default on NoC0. These throw InputError if
  // that is before now(), or the transfer is impossible.
  void read(Cycle time, Core core, const Place& from, std::int64_t bytes, std::uint64_t tag,
            const TransferOptions& options = {});
  void write(Cycle time, Core core, const Place& to, std::int64_t bytes, std::uint64_t tag,
             const TransferOptions& options = {});
  void multicast(Cycle time, Core core, Core first, Core last, std::int64_t bytes,
                 std::uint64_t tag, const TransferOptions& options = {});

  Cycle now() const;
  /// The transfers that were injected and have not completed.
  std::int64_t in_flight() const;

  /// Afterwards the completions of that cycle are known, and transfers can still be issued in it.
  void advance_to(Cycle time, const Control& control = {});
  /// To the next cycle in which a transfer completes. False if none is in flight.
  bool advance_to_completion(const Control& control = {});

  /// It is called in the cycle of each completion, and may inject but not advance.
  void on_completion(std::function<void(const Completion&)> callback);
  /// Without a callback: those since the last call, in order of time.
  std::vector<Completion> take_completions();

 private:
  std::unique_ptr<detail::engine::Stepper> stepper_;
};

}  // namespace npe
