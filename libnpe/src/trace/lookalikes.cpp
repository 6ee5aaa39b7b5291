#include "trace/lookalikes.hpp"

#include <boost/container_hash/hash.hpp>
#include <map>

#include "support/median.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"
#include "trace/file_ends.hpp"

namespace npe::detail::trace {
namespace {

// A larger group would save little more, and one of its calls is loaded only by reading them all.
constexpr std::size_t kMostLookalikes = 128;

struct Looks {
  std::string_view name;
  std::size_t hash = 0;
  std::int64_t bytes = 0;  // 0 if it is no trace.
  std::size_t op = 0;
  auto operator<=>(const Looks&) const = default;
};

// Those that follow a key in the text.
std::vector<int> numbers_of(std::string_view key, std::string_view text) {
  std::vector<int> numbers;
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1))
    numbers.push_back(number_at<int>(text, at + key.size()));
  return numbers;
}

// Ids and timestamps gain digits as a run goes on, so each end holds more records than are used.
void add_looks(const FileEnds& ends, std::size_t& hash) {
  constexpr std::ptrdiff_t kNumbers = 8;
  // The keys of cores, targets and sizes end like this. Rare letters are quick to find.
  for (const std::string_view key : {"x\"", "y\"", "bytes\""}) {
    const std::vector<int> head = numbers_of(key, ends.head);
    const std::vector<int> tail = numbers_of(key, ends.tail);
    boost::hash_range(hash, head.begin(), head.begin() + std::min(kNumbers, std::ssize(head)));
    boost::hash_range(hash, tail.end() - std::min(kNumbers, std::ssize(tail)), tail.end());
  }
}

void look_at(const OpFiles& op, Looks& looks) {
  constexpr std::streamsize kEndBytes = 4096;
  std::int64_t bytes = 0;
  for (const OpFile& file : op.files) {
    const std::optional<FileEnds> ends = read_ends(file.path, kEndBytes);
    if (!file.run_host_id || !ends) return;
    boost::hash_combine(looks.hash, file.chip.value_or(0));
    add_looks(*ends, looks.hash);
    bytes += ends->size;
  }
  looks.bytes = bytes;
}

}  // namespace

std::vector<std::vector<std::size_t>> find_lookalikes(std::span<const OpFiles* const> ops,
                                                      const Control& control) {
  std::map<std::string_view, int> uses;
  for (const OpFiles* op : ops) {
    if (op != nullptr) ++uses[op->name];
  }
  std::vector<Looks> all;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i] != nullptr && uses[ops[i]->name] > 1) all.push_back({.name = ops[i]->name, .op = i});
  }
  run_parallel(all.size(), {control.jobs, [&](double /*share_done*/) { control.report(); }},
               [&](std::size_t i, const Control& own) {
                 own.report();
                 look_at(*ops[all[i].op], all[i]);
               });
  std::erase_if(all, [](const Looks& one) { return one.bytes == 0; });
  std::ranges::sort(all);

  std::vector<std::vector<std::size_t>> groups;
  const Looks* before = nullptr;
  for (const Looks& own : all) {
    const bool follows =
        before != nullptr && before->name == own.name && before->hash == own.hash &&
        own.bytes - before->bytes <= share_of(own.bytes, threshold::kAlikeSizeShare) &&
        groups.back().size() < kMostLookalikes;
    (follows ? groups.back() : groups.emplace_back()).push_back(own.op);
    before = &own;
  }
  std::erase_if(groups, [](const std::vector<std::size_t>& group) { return group.size() < 2; });
  for (std::vector<std::size_t>& group : groups) std::ranges::sort(group);
  return groups;
}

}  // namespace npe::detail::trace
