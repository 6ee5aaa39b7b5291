// Tries a change on a small program, and names the bottleneck of each op in the given folders.

#include <exception>
#include <iostream>
#include <npe/analyze.hpp>
#include <npe/program_builder.hpp>
#include <span>

namespace {

void print(const npe::OpResult& op) {
  std::cout << op.name << ": " << op.predicted_cycles << " cycles, bound by " << op.bottleneck.kind
            << '\n';
}

}  // namespace

int main(int count, char** words) try {
  npe::ProgramBuilder program("N150");
  npe::Kernel reader = program.kernel({0, 0});
  reader.repeat(64, [&](std::int64_t /*round*/) { reader.read(npe::Bank{0}, 8192); })
      .read_barrier();
  print(program.simulate());

  const npe::Program halved = npe::apply(program.build(), {.scale_bytes = 0.5});
  std::cout << "half the bytes: " << statistics(simulate(halved)).speedup.value_or(1) << "x\n";

  for (const char* path : std::span(words, count).subspan(1)) {
    for (const npe::OpResult& op : npe::analyze(path).ops) print(op);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
