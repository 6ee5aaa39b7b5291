#include "ops/attention/sharing.hpp"

#include <map>

namespace npe::detail::ops {
namespace {

// The Q chunks that one core has of one head.
struct Segment {
  std::size_t share = 0;
  std::int64_t chunks = 0;
  bool is_all_of_share = false;
};
using CoreChain = std::vector<Segment>;

bool is_uniform(const CoreChain& chain) {
  return std::ranges::count(chain, chain[0].chunks, &Segment::chunks) == std::ssize(chain);
}

// From a core that has no other head if there is one, and up to a core that is in a chain already.
CoreChain chain_of(const CoreChain& segments, const std::vector<ChainLink>& links) {
  const auto is_free = [&](const Segment& one) { return links[one.share].head < 0; };
  const auto last = segments.end() - 1;
  auto start = std::find_if(segments.begin(), last, [&](const Segment& one) {
    return is_free(one) && one.is_all_of_share;
  });
  if (start == last) start = std::find_if(segments.begin(), last, is_free);
  if (start == last) return {};
  CoreChain chain(segments.size());
  std::ranges::rotate_copy(segments, start, chain.begin());
  chain.erase(std::ranges::find_if_not(chain, is_free), chain.end());
  return chain;
}

// Readers are spread over the columns. Otherwise a core must have at least the next one's chunks.
void put_reader_first(CoreChain& chain, const std::function<int(const Segment&)>& column_of,
                      std::vector<int>& reader_columns) {
  const auto distance = [&](const Segment& one) {
    int nearest = INT32_MAX;
    for (const int column : reader_columns)
      nearest = std::min(nearest, std::abs(column - column_of(one)));
    return nearest;
  };
  if (is_uniform(chain)) {
    std::swap(chain[0], *std::ranges::max_element(chain, {}, distance));
  } else {
    std::ranges::stable_sort(chain, std::greater(), &Segment::chunks);
  }
  reader_columns.push_back(column_of(chain[0]));
}

void link_by_multicast(const CoreChain& chain, const Shares& shares,
                       std::vector<ChainLink>& links) {
  const auto [first, last] = std::ranges::minmax(chain, {}, &Segment::share);
  for (const Segment& one : chain) {
    links[one.share].to.reset();
    if (&one != chain.data()) links[one.share].from = shares[chain[0].share].core;
  }
  links[chain[0].share].multicast = {shares[first.share].core, shares[last.share].core};
  links[chain[0].share].receivers = std::ssize(chain) - 1;
}

}  // namespace

std::vector<ChainLink> plan_chains(const Launch& op, const Shares& shares,
                                   std::int64_t chunks_per_head) {
  // Only a share's first and last heads can have other cores.
  std::map<std::int64_t, CoreChain> by_head;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const std::int64_t first = shares[i].first;
    const std::int64_t end = first + shares[i].count;
    for (const std::int64_t head : std::set{first / chunks_per_head, (end - 1) / chunks_per_head}) {
      const std::int64_t chunks =
          std::min(end, (head + 1) * chunks_per_head) - std::max(first, head * chunks_per_head);
      by_head[head].push_back({i, chunks, chunks == shares[i].count});
    }
  }
  const std::vector<int> columns = op.device.worker_columns();
  const auto column_of = [&](const Segment& one) { return columns[shares[one.share].core.column]; };
  std::vector<ChainLink> links(shares.size());
  std::vector<CoreChain> chains;
  std::vector<int> reader_columns;
  bool can_multicast = true;
  for (const auto& [head, segments] : by_head) {
    CoreChain chain = chain_of(segments, links);
    if (chain.size() < 2) continue;
    put_reader_first(chain, column_of, reader_columns);
    for (std::size_t i = 0; i < chain.size(); ++i) {
      ChainLink& link = links[chain[i].share];
      link.head = head;
      if (i > 0) link.from = shares[chain[i - 1].share].core;
      if (i + 1 < chain.size()) link.to = shares[chain[i + 1].share].core;
      if (i + 1 < chain.size()) link.forwarded_chunks = chain[i + 1].chunks;
      can_multicast &= shares[chain[i].share].core.row == shares[chain[0].share].core.row;
    }
    const auto [first, last] = std::ranges::minmax(chain, {}, &Segment::share);
    can_multicast &= is_uniform(chain) && last.share - first.share + 1 == chain.size();
    chains.push_back(std::move(chain));
  }
  // The kernel is built for one way or the other.
  for (const CoreChain& chain : chains) {
    if (can_multicast) link_by_multicast(chain, shares, links);
  }
  return links;
}

}  // namespace npe::detail::ops
