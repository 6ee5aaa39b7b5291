#include "analysis/repeated_calls.hpp"

#include <set>

#include "analysis/batch.hpp"
#include "analysis/call_group.hpp"
#include "trace/lookalikes.hpp"

namespace npe::detail::analysis {

auto RepeatedCalls::places_of(const std::vector<graph::Node>& ops, const Control& control)
    -> const std::vector<Place>& {
  const auto held = lock(finding_, control);
  if (places_) return *places_;
  const std::vector<graph::Node>& peers = peers_ ? *peers_ : ops;
  std::vector<const trace::OpFiles*> files;
  files.reserve(peers.size());
  // What ran beside a call is part of its simulation, and differs from call to call.
  for (const graph::Node& node : peers)
    files.push_back(node.neighbours.empty() ? &node.files : nullptr);
  const auto path_of = [](const graph::Node& node) -> std::string_view {
    return node.files.files.front().path.native();
  };
  std::map<std::string_view, Place> by_path;
  for (std::vector<std::size_t>& found : trace::find_lookalikes(files, control)) {
    Group& group = groups_.emplace_back(std::move(found));
    for (std::size_t i = 0; i < group.peers.size(); ++i)
      by_path[path_of(peers[group.peers[i]])] = {&group, i};
  }
  std::vector<Place> places(ops.size());
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (const auto found = by_path.find(path_of(ops[i])); found != by_path.end())
      places[i] = found->second;
  }
  return places_.emplace(std::move(places));
}

auto RepeatedCalls::hold(Group& group) -> std::pair<std::shared_ptr<Loaded>, bool> {
  const std::scoped_lock held(holding_);
  if (auto loaded = group.loaded.lock()) return {std::move(loaded), false};
  auto loaded = std::make_shared<Loaded>();
  group.loaded = loaded;
  return {std::move(loaded), true};
}

// Whoever asks for ops one by one, in the run's order, comes back to each group in the next layer.
void RepeatedCalls::keep_for_later(std::shared_ptr<Loaded> loaded, std::size_t events) {
  constexpr std::size_t kMostEvents = 1'000'000;  // About 200 MB, once they are simulated.
  constexpr std::size_t kEventsPerGroup = 1000;   // What its counters are worth.
  const std::scoped_lock held(holding_);
  recent_events_ += recent_.emplace_back(std::move(loaded), events + kEventsPerGroup).second;
  for (; recent_.size() > 1 && recent_events_ > kMostEvents; recent_.pop_front())
    recent_events_ -= recent_.front().second;
}

std::optional<npe::Program> RepeatedCalls::load(const std::vector<graph::Node>& ops,
                                                std::size_t index, const Loader& loader,
                                                Replay replay, const RunOptions& options,
                                                const Control& control) {
  const Place place = places_of(ops, control)[index];
  if (place.group == nullptr) return std::nullopt;
  const auto [loaded, is_new] = hold(*place.group);
  std::unique_lock held = lock(loaded->mutex, control);
  std::shared_ptr<CallGroup>& calls =
      loaded->by_options[{replay, options.model, options.keep_details}];
  if (!calls) {
    std::vector<const trace::OpFiles*> files;
    files.reserve(place.group->peers.size());
    for (const std::size_t peer : place.group->peers)
      files.push_back(&(peers_ ? *peers_ : ops)[peer].files);
    calls = std::make_shared<CallGroup>(loader, files, replay, options, control);
  }
  held.unlock();
  if (is_new) keep_for_later(loaded, calls->event_count());
  return calls->program(place.position, ops[index].files, control);
}

std::vector<std::vector<std::size_t>> RepeatedCalls::bundles(const std::vector<graph::Node>& ops,
                                                             const Control& control) {
  const std::vector<Place>& places = places_of(ops, control);
  std::vector<std::vector<std::size_t>> all;
  std::map<const Group*, std::size_t> bundle_of;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Group* group = places[i].group;
    const std::size_t bundle =
        group ? bundle_of.try_emplace(group, all.size()).first->second : all.size();
    (bundle < all.size() ? all[bundle] : all.emplace_back()).push_back(i);
  }
  return all;
}

void RepeatedCalls::for_each_op(const std::vector<graph::Node>& ops, const Control& control,
                                const Task& work) {
  const std::vector<Place>& places = places_of(ops, control);
  const std::vector<std::vector<std::size_t>> all = bundles(ops, control);
  std::vector<Bundle> sized;
  sized.reserve(all.size());
  for (const auto& indices : all) sized.push_back({&ops[indices.front()].files, indices.size()});
  for_each_bundle(sized, control, [&](std::size_t turn, const Control& own) {
    const std::vector<std::size_t>& indices = all[turn];
    Group* group = places[indices.front()].group;
    const std::shared_ptr<Loaded> loaded = group ? hold(*group).first : nullptr;
    // The first does nearly all the work of alike calls, so it has all the threads.
    const double first_share = 1 / static_cast<double>(indices.size());
    work(indices.front(), {own.jobs, [&](double done) { own.report(first_share * done); }});
    const auto report = [&](double done) { own.report(first_share + ((1 - first_share) * done)); };
    run_parallel(indices.size() - 1, {own.jobs, report}, [&](std::size_t i, const Control& inner) {
      inner.report();
      work(indices[i + 1], inner);
    });
  });
}

std::vector<graph::Node> RepeatedCalls::peers_of(const std::vector<graph::Node>& ops,
                                                 const std::vector<std::size_t>& indices) {
  const std::vector<Place>& places = places_of(ops, {1});
  std::set<std::size_t> found;
  for (const std::size_t index : indices) {
    if (const Group* group = places[index].group; group && !found.contains(group->peers.front()))
      found.insert(group->peers.begin(), group->peers.end());
  }
  std::vector<graph::Node> nodes;
  nodes.reserve(found.size());
  for (const std::size_t peer : found) nodes.push_back({(peers_ ? *peers_ : ops)[peer].files});
  return nodes;
}

}  // namespace npe::detail::analysis
