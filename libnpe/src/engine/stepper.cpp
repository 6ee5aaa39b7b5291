#include "engine/stepper.hpp"

#include <fmt/format.h>

namespace npe::detail::engine {
namespace {

device::System one_chip(device::Device device, Model model) {
  if (model == Model::none)
    throw InputError("the model 'none' has no routers to step; use 'fast' or 'detailed'");
  device.mesh = {};
  return device::make_system(std::move(device));
}

void check_time(Cycle time, Cycle now) {
  if (time < now)
    throw InputError(fmt::format("cycle {} is in the past: the network is at cycle {}", time, now));
  if (time > device::kMaxCycles)
    throw InputError(fmt::format("cycle {} is past the limit of {}", time, device::kMaxCycles));
}

}  // namespace

Stepper::Stepper(const device::Device& device, Model model)
    : assembler_(one_chip(device, model), false),
      shared_(assembler_.unfinished()),
      network_(shared_, model) {}

void Stepper::inject(Cycle time, Core core, std::uint64_t tag, const TransferOptions& options,
                     const std::function<void(Kernel&)>& call) {
  check_time(time, now());
  if (!options.signal.empty() || options.issue_cycles)
    throw InputError("`signal` and `issue_cycles` belong to programs; a driver keeps its own time");
  const std::tuple key{core.column, core.row, options.noc.value_or(Noc::noc0)};
  auto found = issuers_.find(key);
  if (found == issuers_.end()) {
    const std::string name = fmt::format("NoC{}", device::index_of(std::get<Noc>(key)));
    found = issuers_.emplace(key, Issuer{assembler_.kernel(core, name)}).first;
  }
  Issuer& issuer = found->second;
  if (time < (options.linked ? issuer.latest : issuer.earliest))
    throw InputError("around linked multicasts, inject a core's transfers in the order of time");
  call(issuer.kernel);
  const auto [tile, transfer] = assembler_.withdraw(issuer.kernel);

  Flight flight = shared_.flight_of(transfer, tile, time);
  flight.tree_is_held = std::exchange(issuer.holds_tree, transfer.linked);
  issuer.latest = std::max(issuer.latest, time);
  if (flight.tree_is_held || flight.linked) issuer.earliest = time;
  const std::uint32_t id = shared_.flights.add(flight);
  tags_.resize(std::max<std::size_t>(tags_.size(), id + 1));
  tags_[id] = tag;
  ++in_flight_;
  last_activity_ = std::max(last_activity_, time);
  if (time == now()) {
    network_.submit(id, time);
  } else {
    shared_.queue.schedule(time, EventKind::processor, id);
  }
}

void Stepper::run_cycle(Cycle time) {
  shared_.queue.run_cycle(time, [&](SimEvent event, Cycle now) {
    if (network_.handle(event, now)) return;
    const std::uint32_t id = event.id();
    if (event.kind() == EventKind::processor) network_.submit(id, now);
    if (event.kind() != EventKind::completed) return;
    completions.push_back(
        {tags_[id], shared_.flights[id].issued, shared_.flights[id].data_end, now});
    shared_.flights.remove(id);
    --in_flight_;
    ++completed_;
  });
}

void Stepper::deliver() {
  while (callback && !completions.empty()) {
    const Completion next = completions.front();
    completions.pop_front();
    const auto copy = callback;  // It may replace itself.
    copy(next);
  }
}

// A refused multicast tries again for ever, and only the driver can end what refuses it.
void Stepper::check_not_held_up() {
  constexpr double kBackoffsOfSilence = 64;
  if (delivered_flits_ < network_.delivered_flits())
    last_activity_ = std::max(last_activity_, now());
  delivered_flits_ = network_.delivered_flits();
  const auto silence = static_cast<double>(now() - last_activity_);
  if (silence < kBackoffsOfSilence * shared_.constants.multicast_max_backoff_cycles) return;
  for (const auto& [key, issuer] : issuers_) {
    if (!issuer.holds_tree) continue;
    throw SimulationError(
        fmt::format("no transfer can complete: core ({}, {}) holds its path after a linked "
                    "multicast; inject its last one, which is not linked",
                    std::get<0>(key), std::get<1>(key)));
  }
}

void Stepper::advance(Cycle limit, const Control& control) {
  constexpr std::uint32_t kCyclesPerCheck = 1024;
  if (is_advancing_) throw InputError("a callback cannot advance the network");
  if (limit != kNever) check_time(limit, now());
  is_advancing_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&is_advancing_, [](bool* on) { *on = false; });
  deliver();  // Those that a throwing callback left.
  const std::int64_t completed_before = completed_;
  for (std::uint32_t done = 1; now() < limit; ++done) {
    if (limit == kNever && (in_flight_ == 0 || completed_ > completed_before)) return;
    if (done % kCyclesPerCheck == 0) {
      control.report();
      if (limit == kNever) check_not_held_up();
    }
    while (network_.take_commands(now())) run_cycle(now());
    const Cycle next = std::min(limit, shared_.queue.next_time());
    if (next > device::kMaxCycles)
      throw SimulationError(
          fmt::format("no transfer completes within {} cycles", device::kMaxCycles));
    run_cycle(next);
    deliver();
  }
}

}  // namespace npe::detail::engine

namespace npe {

Network::Network(const Device& device, Model model)
    : stepper_(std::make_unique<detail::engine::Stepper>(device.data(), model)) {}
Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

void Network::read(Cycle time, Core core, const Place& from, std::int64_t bytes, std::uint64_t tag,
                   const TransferOptions& options) {
  stepper_->inject(time, core, tag, options,
                   [&](Kernel& kernel) { kernel.read(from, bytes, options); });
}

void Network::write(Cycle time, Core core, const Place& to, std::int64_t bytes, std::uint64_t tag,
                    const TransferOptions& options) {
  stepper_->inject(time, core, tag, options,
                   [&](Kernel& kernel) { kernel.write(to, bytes, options); });
}

void Network::multicast(Cycle time, Core core, Core first, Core last, std::int64_t bytes,
                        std::uint64_t tag, const TransferOptions& options) {
  stepper_->inject(time, core, tag, options,
                   [&](Kernel& kernel) { kernel.multicast(first, last, bytes, options); });
}

Cycle Network::now() const { return stepper_->now(); }
std::int64_t Network::in_flight() const { return stepper_->in_flight(); }

void Network::advance_to(Cycle time, const Control& control) {
  stepper_->advance(std::min(time, detail::engine::kNever - 1), control);
}

bool Network::advance_to_completion(const Control& control) {
  const bool has_any = in_flight() > 0;
  stepper_->advance(detail::engine::kNever, control);
  return has_any;
}

void Network::on_completion(std::function<void(const Completion&)> callback) {
  stepper_->callback = std::move(callback);
}

std::vector<Completion> Network::take_completions() {
  const std::deque<Completion> taken = std::exchange(stepper_->completions, {});
  return {taken.begin(), taken.end()};
}

}  // namespace npe
