#include "program/program_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>

#include "program/assembler.hpp"

namespace npe::detail::program {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::int64_t kMaxCount = std::int64_t{1} << 40U;
// A file gives no sizes, so its buffers are laid out far apart.
constexpr std::size_t kBufferSpacingBytes = 37U << 20U;

// A list of steps, parsed and ready to be added to a kernel.
struct Block {
  std::vector<std::function<void(Kernel&)>> actions;
  double step_count = 0;  // With every round of each loop.

  void run(Kernel& kernel) const {
    for (const auto& action : actions) action(kernel);
  }
};

// An error from the builder, with the place in the file in front.
template <class Call>
auto at_place(const JsonNode& node, const Call& call) {
  try {
    return call();
  } catch (const InputError& error) {
    node.fail(error.what());
  }
}

std::int64_t count_or_one(const JsonNode& node, std::string_view key) {
  const auto count = node.find(key);
  return count ? count->integer(1, kMaxCount) : 1;
}

Core read_core(const JsonNode& node) {
  const Coord at = node.coord(INT16_MAX, INT16_MAX);
  return {at.x, at.y};
}

TransferOptions read_options(const JsonNode& step, std::vector<std::string_view> own_keys) {
  own_keys.insert(own_keys.end(), {"op", "noc", "vc", "issue_cycles"});
  step.allow_only(own_keys);
  const auto is_set = [&](std::string_view key) {
    const auto flag = step.find(key);
    return flag && flag->flag();
  };
  TransferOptions options{
      .posted = is_set("posted"), .linked = is_set("linked"), .loopback = is_set("loopback")};
  if (const auto noc = step.find("noc"))
    options.noc = static_cast<Noc>(noc->integer(0, device::kMostNocs - 1));
  if (const auto vc = step.find("vc")) options.vc = vc->small_integer(0, device::kMostChannels - 1);
  if (const auto cycles = step.find("issue_cycles"))
    options.issue_cycles = cycles->integer(0, INT32_MAX);
  if (const auto link = step.find("link")) options.link = link->small_integer(0, INT16_MAX);
  if (const auto signal = step.find("signal")) options.signal = signal->text();
  return options;
}

// Reads one kernel's steps.
class KernelReader {
 public:
  KernelReader(Assembler& assembler, const std::map<std::string, Buffer>& buffers)
      : assembler_(assembler), buffers_(buffers) {}

  Block read_block(const JsonNode& steps) {
    Block block;
    for (const JsonNode& step : steps.items()) {
      static const std::vector<std::string_view> kOps{
          "read",         "write",         "multicast", "send",    "signal", "wait",
          "read_barrier", "write_barrier", "flush",     "reserve", "push",   "wait_front",
          "pop",          "compute",       "repeat",    "zone"};
      const std::string_view op = kOps[step.at("op").choice(kOps)];
      if (op == "repeat" || op == "zone") {
        add_nested(op, step, block);
        continue;
      }
      block.step_count += 1;
      block.actions.emplace_back([step, action = read_action(op, step)](Kernel& kernel) {
        at_place(step, [&] { action(kernel); });
      });
    }
    return block;
  }

 private:
  using Action = std::function<void(Kernel&)>;

  void add_nested(std::string_view op, const JsonNode& step, Block& block) {
    step.allow_only({"op", op == "zone" ? "name" : "times", "steps"});
    const Block body = read_block(step.at("steps"));
    if (op == "zone") {
      block.step_count += body.step_count + 2;
      block.actions.emplace_back([body, name = step.at("name").text()](Kernel& kernel) {
        kernel.zone(name, [&] { body.run(kernel); });
      });
    } else {
      const std::int64_t times = step.at("times").integer(0, kMaxSteps);
      block.step_count += static_cast<double>(times) * std::max(1.0, body.step_count);
      block.actions.emplace_back([this, body, times](Kernel& kernel) {
        const auto round = [&](auto... /*number*/) { body.run(kernel); };
        sends_pages_ ? kernel.repeat(times, round) : kernel.loop(times, round);
      });
    }
  }

  Action read_action(std::string_view op, const JsonNode& step) {
    if (op == "read" || op == "write" || op == "send") return read_unicast(op, step);
    if (op == "multicast") {
      const auto options =
          read_options(step, {"first", "last", "bytes", "posted", "linked", "loopback", "signal"});
      return [options, first = read_core(step.at("first")), last = read_core(step.at("last")),
              bytes = step.at("bytes").integer(1, kMaxTransferBytes)](Kernel& kernel) {
        kernel.multicast(first, last, bytes, options);
      };
    }
    if (op == "signal") {
      const auto options = read_options(step, {"semaphore", "core"});
      return [options, name = step.at("semaphore").text(), core = read_core(step.at("core"))](
                 Kernel& kernel) { kernel.signal(name, core, options); };
    }
    if (op == "compute") {
      step.allow_only({"op", "cycles"});
      return [cycles = step.at("cycles").integer(0, device::kMaxCycles)](Kernel& k) {
        k.compute(cycles);
      };
    }
    static const std::map<std::string_view, Kernel& (Kernel::*)()> kBarriers{
        {"read_barrier", &Kernel::read_barrier},
        {"write_barrier", &Kernel::write_barrier},
        {"flush", &Kernel::flush}};
    if (kBarriers.contains(op)) {
      step.allow_only({"op"});
      return kBarriers.at(op);
    }
    static const std::map<std::string_view, Kernel& (Kernel::*)(const std::string&, std::int64_t)>
        kCounted{{"wait", &Kernel::wait},
                 {"reserve", &Kernel::reserve},
                 {"push", &Kernel::push},
                 {"wait_front", &Kernel::wait_front},
                 {"pop", &Kernel::pop}};
    const std::string_view name_key = op == "wait" ? "semaphore" : "queue";
    const std::string_view count_key = op == "wait" ? "count" : "slots";
    step.allow_only({"op", name_key, count_key});
    return [call = kCounted.at(op), name = step.at(name_key).text(),
            count = count_or_one(step, count_key)](Kernel& kernel) { (kernel.*call)(name, count); };
  }

  Action read_unicast(std::string_view op, const JsonNode& step) {
    std::vector<std::string_view> keys{"core", "tile", "bank", "buffer", "page", "bytes"};
    if (op != "read") keys.insert(keys.end(), {"posted", "signal"});
    if (op == "send") keys.insert(keys.end(), {"chip", "link"});
    const TransferOptions options = read_options(step, keys);
    const auto buffer = step.find("buffer");
    const auto place = read_place(step);
    const std::int64_t bytes = buffer && !step.find("bytes")
                                   ? find_buffer(*buffer).page_bytes
                                   : step.at("bytes").integer(1, kMaxTransferBytes);
    const bool reads = op == "read";
    const int chip = op == "send" ? step.at("chip").small_integer(0, INT16_MAX) : -1;
    sends_pages_ |= chip >= 0 && buffer;
    return [=, this](Kernel& kernel) {
      const auto* walk = std::get_if<PageWalk>(&place);
      if (walk && !sends_pages_) {
        return assembler_.move_page(kernel, reads ? TransferKind::read : TransferKind::write, *walk,
                                    bytes, options);
      }
      const Place now = walk ? next_page(*walk) : std::get<Place>(place);
      if (chip >= 0) {
        kernel.send(chip, now, bytes, options);
      } else {
        std::invoke(reads ? &Kernel::read : &Kernel::write, kernel, now, bytes, options);
      }
    };
  }

  Page next_page(const PageWalk& walk) {
    std::int64_t& page = next_pages_[walk.buffer];
    page = walk.jump_to_page.value_or(page);
    return {{.shard_pages = walk.shard_pages, .address = walk.first_byte}, page++};
  }

  const Buffer& find_buffer(const JsonNode& name) const {
    const auto found = buffers_.find(name.text());
    if (found == buffers_.end()) name.fail(fmt::format("'{}' is not among 'buffers'", name.text()));
    return found->second;
  }

  std::variant<Place, PageWalk> read_place(const JsonNode& step) {
    const auto core = step.find("core");
    const auto tile = step.find("tile");
    const auto bank = step.find("bank");
    const auto buffer = step.find("buffer");
    const auto page = step.find("page");
    const std::array given{core.has_value(), tile.has_value(), bank.has_value(),
                           buffer.has_value()};
    if (std::ranges::count(given, true) != 1 || (page && !buffer)) {
      step.fail("give exactly one of 'core', 'tile', 'bank' or 'buffer' (which may have a 'page')");
    }
    if (!buffer) {
      Place place = Bank{bank ? bank->small_integer(0, INT16_MAX) : 0};
      if (core) place = read_core(*core);
      if (tile) place = tile->coord(INT16_MAX, INT16_MAX);
      return place;
    }
    const Buffer& pages = find_buffer(*buffer);
    const auto index = std::distance(buffers_.begin(), buffers_.find(buffer->text()));
    return PageWalk{static_cast<std::uint32_t>(index), pages.shard_pages,
                    page ? std::optional(page->integer(0, kMaxCount)) : std::nullopt,
                    pages.address};
  }

  Assembler& assembler_;
  const std::map<std::string, Buffer>& buffers_;
  // Each page on another chip has its own route, so such a kernel is written out in full.
  bool sends_pages_ = false;
  std::map<std::uint32_t, std::int64_t> next_pages_;
};

std::map<std::string, Buffer> read_buffers(const JsonNode& root) {
  std::map<std::string, Buffer> buffers;
  if (const auto table = root.find("buffers")) {
    for (const auto& [name, buffer] : table->members()) {
      buffer.allow_only({"page_bytes", "shard_pages"});
      const auto address = static_cast<std::uint32_t>(buffers.size() * kBufferSpacingBytes);
      buffers[name] = {buffer.at("page_bytes").integer(1, kMaxTransferBytes),
                       count_or_one(buffer, "shard_pages"), address};
    }
  }
  return buffers;
}

}  // namespace

std::optional<std::string> program_device(const JsonNode& root) {
  root.expect_format("npe-program", kFormatVersion);
  const auto device = root.find("device");
  return device ? std::optional(device->text()) : std::nullopt;
}

Program read_program(const JsonNode& root, const device::System& system, bool profiled) {
  root.expect_format("npe-program", kFormatVersion);
  root.allow_only(
      {"format", "version", "name", "device", "profiled", "buffers", "queues", "kernels"});
  const auto says_profiled = root.find("profiled");
  Assembler assembler(system, profiled || (says_profiled && says_profiled->flag()));
  const auto buffers = read_buffers(root);
  if (const auto queues = root.find("queues")) {
    for (const auto& [name, slots] : queues->members()) {
      assembler.add_queue(name, slots.integer(1, kMaxCount));
    }
  }

  // All kernels are parsed before any is run, so that an oversized program is refused at once.
  std::deque<KernelReader> readers;
  std::vector<std::pair<Kernel, Block>> kernels;
  double step_count = 0;
  for (const JsonNode& node : root.at("kernels").items()) {
    node.allow_only({"core", "proc", "chip", "steps"});
    const Core core = read_core(node.at("core"));
    const auto proc = node.find("proc");
    const auto chip = node.find("chip");
    const std::string name = proc ? proc->text() : "NCRISC";
    const int chip_id = chip ? chip->small_integer(0, INT16_MAX) : 0;
    kernels.emplace_back(at_place(node, [&] { return assembler.kernel(core, name, chip_id); }),
                         readers.emplace_back(assembler, buffers).read_block(node.at("steps")));
    step_count += kernels.back().second.step_count;
    if (step_count > kMaxSteps)
      node.fail(fmt::format("the program has more than {} steps", kMaxSteps));
  }
  for (auto& [kernel, block] : kernels) block.run(kernel);
  return at_place(root, [&] { return assembler.finish(); });
}

}  // namespace npe::detail::program
