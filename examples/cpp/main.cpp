// Names the bottleneck of a small program, and of each op in the folders given as arguments.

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

  for (const char* path : std::span(words, count).subspan(1)) {
    for (const npe::OpResult& op : npe::analyze(path).ops) print(op);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
