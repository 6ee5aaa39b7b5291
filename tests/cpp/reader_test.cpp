#include <random>

#include "catch.hpp"
#include "fixtures.hpp"
#include "npe/analyze.hpp"
#include "trace/json_records.hpp"

namespace npe::detail {
namespace {

void save_sample_trace(const std::filesystem::path& folder, std::int64_t id) {
  ProgramBuilder program("N300", true);
  for (int column = 0; column < 4; ++column) {
    Kernel kernel = program.kernel({column, 0});
    kernel.zone("load", [&] { kernel.read(Bank{0}, 1024 * id).read_barrier(); });
    kernel.multicast({0, 1}, {3, 2}, 2048).send(1, Core{column, 1}, 512).write_barrier();
  }
  program.save_trace(folder, "Sample", id);
}

}  // namespace

TEST_CASE("records are the same wherever the blocks end") {
  const Scratch scratch;
  const auto file = scratch.write(
      "records.json", R"( [{"a":"},{"} , {"b":[{"c":1},{"d":2}]},{"e":"\"},{\\"},{},{"f":3}] )");
  const std::size_t block_bytes = GENERATE(range<std::size_t>(1, 80));
  std::string seen;
  trace::for_each_record(file, {[&](simdjson::dom::element record, std::uint32_t /*index*/) {
                           seen += simdjson::minify(record);
                         }},
                         {}, block_bytes);
  CHECK(seen == R"({"a":"},{"}{"b":[{"c":1},{"d":2}]}{"e":"\"},{\\"}{}{"f":3})");
}

TEST_CASE("results do not depend on the number of jobs") {
  const Scratch scratch;
  for (std::int64_t id = 1; id <= 6; ++id) save_sample_trace(scratch.folder(), id);
  const auto document = [&](int jobs) {
    AnalyzeOptions options;
    options.jobs = jobs;
    options.timeline_dir = scratch.folder() / "timelines";
    const Analysis analysis = analyze(scratch.folder(), options);
    REQUIRE(analysis.ops.size() == 6);
    CHECK(analysis.ops[2].transfer_bytes == 4 * (3072 + 2048 + 512));
    return to_json(analysis, SIZE_MAX);
  };
  CHECK(document(1) == document(4));
}

TEST_CASE("a damaged trace gives a result or an error that names it") {
  const Scratch scratch;
  save_sample_trace(scratch.folder(), 1);
  const std::string name = "noc_trace_dev0_Sample_ID1024.json";
  std::string text;
  std::getline(open_input(scratch.folder() / name), text, '\0');

  const unsigned seed = GENERATE(range(0U, 200U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  for (int edit = 0; edit < 3; ++edit) {
    const std::size_t digit = text.find_first_of("0123456789", random() % (text.size() - 100));
    text[digit] = "01234567899-e,"[random() % 14];
  }
  const Analysis analysis = analyze(scratch.write(name, text));
  REQUIRE(analysis.ops.size() + analysis.errors.size() == 1);
  for (const OpError& error : analysis.errors) CHECK(error.message.starts_with(name));
  for (const OpResult& op : analysis.ops) CHECK(op.congestion_free_cycles <= op.predicted_cycles);
}

}  // namespace npe::detail
