// A closed-loop traffic generator: every core keeps a few DRAM reads in flight.

#include <exception>
#include <iostream>
#include <npe/network.hpp>

int main() try {
  constexpr int kSide = 8;
  constexpr std::int64_t kPageBytes = 2048;
  constexpr npe::Cycle kCycles = 100'000;
  const npe::Device device("N150");

  for (const int depth : {1, 2, 4}) {
    npe::Network network(device);
    std::int64_t next_page = 0;
    const auto read = [&](int core) {
      network.read(network.now(), {core % kSide, core / kSide},
                   npe::Page{{.page_bytes = kPageBytes}, next_page++}, kPageBytes, core);
    };
    std::int64_t reads = 0;
    npe::Cycle latencies = 0;
    network.on_completion([&](const npe::Completion& done) {
      ++reads;
      latencies += done.completed - done.issued;
      read(static_cast<int>(done.tag));
    });
    for (int i = 0; i < depth * kSide * kSide; ++i) read(i / depth);
    network.advance_to(kCycles);
    std::cout << depth << " in flight: " << reads * kPageBytes / kCycles << " bytes a cycle, "
              << latencies / reads << " cycles a read\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
