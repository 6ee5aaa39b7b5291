#pragma once

#include "kernels/kernel_set.hpp"

// How a block passes from one core's circular buffer into others'. Each receiver says that it has
// room, and the sender follows the data with a signal.
namespace npe::detail::kernels {

inline void receive_block(DataKernel& kernel, OpCosts& cost, const std::string& buffer, Core from) {
  kernel.spend(cost("matmul.handshake"));
  kernel->signal(buffer + " room", from, kernel.direct_call(0)).wait(buffer + " data");
}

inline void forward_block(DataKernel& kernel, OpCosts& cost, const std::string& buffer, Core to,
                          std::int64_t bytes) {
  kernel->wait(buffer + " room");
  kernel.spend(cost("matmul.handshake"));
  TransferOptions options = kernel.direct_call(bytes);
  options.signal = buffer + " data";
  kernel->write(to, bytes, options).flush();
}

/// Data, and then the signal that `semaphore` waits for, along one multicast tree.
inline void multicast_with_signal(DataKernel& kernel, CoreRange to, std::int64_t bytes,
                                  const std::string& semaphore, bool loops_back = false) {
  TransferOptions options = kernel.direct_call(bytes);
  options.loopback = loops_back;
  options.linked = true;
  if (bytes > 0) kernel->multicast(to.first, to.last, bytes, options);
  options.linked = false;
  options.signal = semaphore;
  kernel->multicast(to.first, to.last, program::kSignalBytes, options);
}

/// `others` are the receivers, without the sender.
inline void multicast_block(DataKernel& kernel, OpCosts& cost, const std::string& buffer,
                            CoreRange to, std::int64_t others, std::int64_t bytes,
                            bool loops_back = false) {
  if (others == 0) return;
  kernel->wait(buffer + " room", others);
  kernel.spend(cost("matmul.handshake"));
  multicast_with_signal(kernel, to, bytes, buffer + " data", loops_back);
  if (loops_back) kernel->wait(buffer + " data");
}

}  // namespace npe::detail::kernels
