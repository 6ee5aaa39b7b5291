#include "ops/printed.hpp"

#include <array>
#include <charconv>

#include "support/arithmetic.hpp"
#include "support/fields.hpp"
#include "support/text.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";
// Each core range leaves a brace open, and a grid may have a range for each core.
constexpr int kDeepestNesting = 400;

class PrintedParser {
 public:
  PrintedParser(std::string_view text, int depth) : rest_(text), depth_(depth) {}

  Printed whole() {
    Printed all{{}, {}, items()};
    if (all.items.size() == 1 && all.items[0].key.empty()) return std::move(all.items[0]);
    return all;
  }

 private:
  bool take(std::string_view any_of) {
    const bool found = !rest_.empty() && any_of.find(rest_.front()) != std::string_view::npos;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::vector<Printed> items() {
    if (depth_ > kDeepestNesting) throw InputError("its attributes are nested too deeply");
    std::vector<Printed> found;
    std::string_view key;
    while (!rest_.empty()) {
      const std::size_t closed = kClosers.find(rest_.front());
      if (closed != std::string_view::npos && open_[closed] > 0) break;
      if (rest_.front() == ';' || rest_.front() == ',') key = {};
      if (take(";, \t\r\n)]}=:")) continue;
      Printed next = atom();
      if (!next.word.empty() && next.items.empty() && take("=:")) {
        key = next.word;
      } else if (!next.word.empty() || !next.items.empty()) {
        found.emplace_back(std::move(next)).key = std::exchange(key, {});
      }
    }
    return found;
  }

  Printed atom() {
    if (const char quote = rest_.front(); take("'\"")) {
      const std::string_view quoted = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(std::min(rest_.size(), quoted.size() + 1));
      return PrintedParser(quoted, depth_ + 1).whole();
    }
    Printed made{{}, word(), {}};
    const std::size_t kind = rest_.empty() ? std::string_view::npos : kOpeners.find(rest_.front());
    if (!take(kOpeners)) return made;
    ++open_[kind];
    ++depth_;
    made.items = items();
    --depth_;
    --open_[kind];
    take(kClosers.substr(kind, 1));
    return made;
  }

  std::string_view word() {
    constexpr std::string_view kEnds = "()[]{};,=:'\" \t\r\n";
    std::size_t end = 0;
    for (int templates = 0; end < rest_.size(); ++end) {
      if (rest_[end] == '<') ++templates;
      if (rest_[end] == '>' && templates > 0) --templates;
      if (rest_.substr(end, 2) == "::") {
        ++end;
      } else if (templates == 0 && kEnds.find(rest_[end]) != std::string_view::npos) {
        break;
      }
    }
    const std::string_view found = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return found;
  }

  std::string_view rest_;
  int depth_;
  std::array<int, 3> open_{};  // By the kind of bracket.
};

const Printed& nothing() {
  static const Printed kNothing;
  return kNothing;
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool is_whole = error == std::errc() && end == text.end();
  return is_whole && std::abs(as_real(value)) <= UINT32_MAX ? std::optional(value) : std::nullopt;
}

}  // namespace

Printed Printed::parse(std::string_view text) { return PrintedParser(text, 0).whole(); }

const Printed& Printed::operator[](std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Printed::key);
  return found == items.end() ? nothing() : *found;
}

const Printed& Printed::find(std::string_view name) const {
  for (const Printed& item : items) {
    const Printed& found = item.key == name ? item : item.find(name);
    if (&found != &nothing()) return found;
  }
  return nothing();
}

std::string Printed::name() const { return lower_case(word.substr(word.find_last_of(":.") + 1)); }

std::optional<std::int64_t> Printed::integer() const { return integer_in(word); }

std::optional<bool> Printed::flag() const {
  if (word == "true" || word == "1") return true;
  return word == "false" || word == "0" ? std::optional(false) : std::nullopt;
}

std::optional<Core> Printed::core() const {
  const std::size_t dash = word.find('-');
  const bool is_pair = dash != std::string_view::npos;
  const auto x = is_pair ? integer_in(word.substr(0, dash)) : (*this)["x"].integer();
  const auto y = is_pair ? integer_in(word.substr(dash + 1)) : (*this)["y"].integer();
  if (!x || !y || std::min(*x, *y) < 0 || std::max(*x, *y) > kWidestGrid) return std::nullopt;
  return Core{static_cast<int>(*x), static_cast<int>(*y)};
}

std::vector<std::int64_t> Printed::integers() const {
  std::vector<std::int64_t> found;
  for_each([&](const Printed& one) {
    if (const auto number = one.integer()) found.push_back(*number);
  });
  return found;
}

std::vector<Core> Printed::cores() const {
  std::vector<Core> found;
  for_each([&](const Printed& one) {
    if (const auto at = one.core()) found.push_back(*at);
  });
  return found;
}

std::optional<MemoryConfig> Printed::sharded_memory() const {
  const Printed& shards = (*this)["shard_spec"];
  const std::vector<Core> corners = shards["grid"].cores();
  const Printed& physical = shards["physical_shard_shape"];
  const Shape sides = (physical ? physical : shards["shape"]).integers();
  if (corners.size() < 2 || sides.size() != 2 || std::ranges::min(sides) < 1) return std::nullopt;
  MemoryConfig memory{.shard_height = sides[0],
                      .shard_width = sides[1],
                      .by_columns = shards["orientation"].name() == "col_major"};
  for (std::size_t i = 1; i < corners.size(); i += 2)
    memory.cores.push_back({corners[i - 1], corners[i]});
  const std::string layout = (*this)["memory_layout"].name();
  for (const Sharding sharding : {Sharding::height, Sharding::width, Sharding::block}) {
    if (layout.starts_with(name_of(sharding))) memory.sharding = sharding;
  }
  return memory.sharding == Sharding::interleaved ? std::nullopt : std::optional(memory);
}

}  // namespace npe::detail::ops
