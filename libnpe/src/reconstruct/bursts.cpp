#include "reconstruct/bursts.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "support/median.hpp"
#include "support/thresholds.hpp"

// A gap is *long* if the transfer before it could have completed in it. A barrier makes a gap long
// on every core and in every round, and the call after it finds the command buffer free. A call
// that blocks makes a long gap too, but not at such regular places.
namespace npe::detail::reconstruct {
namespace {

bool is_long(const Call& call, Cycle call_cycles) {
  return static_cast<double>(call.gap_cycles) >=
         threshold::kLeastShareOfWait * static_cast<double>(call_cycles + call.alone_cycles);
}

bool can_tell(const Call& call) { return !call.is_interrupted && !call.is_before_its_signal; }

// How many of a role's processors have a long gap at one place, and how many a short one.
struct Votes {
  std::int64_t longs = 0;
  std::int64_t shorts = 0;

  bool is_long() const { return longs > 0 && shorts == 0; }
  bool are_split() const { return longs > 0 && shorts > 0; }
};

// A call that already ends its burst has no vote.
std::vector<Votes> count_votes(const Role& role) {
  std::vector<Votes> votes(role.rows.front().size());
  for (const std::vector<Call*>& row : role.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i]->ends_burst || !can_tell(*row[i])) continue;
      ++(is_long(*row[i], role.call_cycles) ? votes[i].longs : votes[i].shorts);
    }
  }
  return votes;
}

std::optional<std::size_t> find_period(const std::vector<Votes>& votes) {
  for (std::size_t calls = 1; calls < votes.size(); ++calls) {
    std::int64_t for_it = 0;
    std::int64_t against = 0;
    for (std::size_t end = calls; end < votes.size(); end += calls) {
      for_it += votes[end - 1].longs;
      against += votes[end - 1].shorts + (calls > 1 ? votes[end].longs : 0);
    }
    if (static_cast<double>(against) <= threshold::kOutlierShare * static_cast<double>(for_it))
      return calls;
  }
  return std::nullopt;
}

void end_bursts_at(const Role& role, std::size_t place, std::uint32_t bursts_in_flight = 0) {
  for (const std::vector<Call*>& row : role.rows) {
    row[place]->ends_burst = !row[place]->is_before_its_signal;
    row[place]->bursts_in_flight = bursts_in_flight;
  }
}

// Whether the role writes while another processor of its core still reads.
bool writes_as_data_comes(const Role& role, const program::Program& program, const Calls& calls) {
  const Call& first = *role.rows.front().front();
  const std::uint32_t own = role.processors.front();
  for (std::uint32_t other = 0; first.transfer.kind == TransferKind::write && other < calls.size();
       ++other) {
    if (other == own || program.processors[other].tile != program.processors[own].tile) continue;
    if (std::ranges::any_of(calls[other], [&](const Call& call) {
          return call.transfer.is_read() && call.entered > first.entered;
        }))
      return true;
  }
  return false;
}

// With transaction ids the trace marks the bursts. A barrier waits for an earlier one: the latest
// that could always have completed by then.
bool fold_by_transaction_ids(const Role& role, const std::vector<std::uint32_t>& group_starts) {
  const std::vector<Call*>& row = role.rows.front();
  std::vector<std::size_t> ends;
  for (std::size_t i = 0; i + 1 < row.size(); ++i) {
    const auto next = std::ranges::upper_bound(group_starts, row[i]->step);
    if (next != group_starts.end() && *next <= row[i]->next_step) ends.push_back(i);
  }
  for (std::uint32_t in_flight = 0;
       in_flight < std::min<std::size_t>(ends.size(), threshold::kMostBurstsInFlight);
       ++in_flight) {
    const auto has_room = [&](const std::vector<Call*>& calls) {
      for (std::size_t i = in_flight; i < ends.size(); ++i) {
        Call awaited = *calls[ends[i - in_flight]];
        awaited.gap_cycles = calls[ends[i]]->entered + calls[ends[i]]->gap_cycles - awaited.entered;
        if (!is_long(awaited, role.call_cycles)) return false;
      }
      return true;
    };
    if (!std::ranges::all_of(role.rows, has_room)) continue;
    for (const std::size_t place : ends) end_bursts_at(role, place, in_flight);
    return true;
  }
  return false;
}

void fold(Role& role, const TracedProgram& traced, const Calls& calls) {
  role.has_rounds =
      fold_by_transaction_ids(role, traced.notes[role.processors.front()].group_starts);
  if (role.has_rounds) return;
  const std::vector<Votes> votes = count_votes(role);
  const std::size_t period = find_period(votes).value_or(votes.size());
  role.has_rounds = 2 * period <= votes.size();
  if (!role.has_rounds && writes_as_data_comes(role, traced.program, calls)) {
    // Such a writer takes each page as it comes, and waits only until that has left.
    for (std::size_t i = 0; i < votes.size(); ++i) end_bursts_at(role, i);
    return;
  }
  for (std::size_t end = period; end < votes.size(); end += period) end_bursts_at(role, end - 1);
}

// The first call of a burst finds the command buffer free.
Cycle usual_gap(const Role& role, Cycle otherwise) {
  std::vector<Cycle> gaps;
  for (const std::vector<Call*>& row : role.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (!row[i]->ends_burst && !row[i]->is_interrupted && (i == 0 || row[i - 1]->ends_burst))
        gaps.push_back(row[i]->gap_cycles);
    }
  }
  return gaps.empty() ? otherwise : median(gaps);
}

template <class Visit>
void for_each_call(const Role& role, const Visit& visit) {
  for (std::size_t i = 0; i < role.rows.size(); ++i) {
    for (Call* call : role.rows[i]) visit(*call, role.processors[i]);
  }
}

std::vector<Role> find_roles(const program::Program& program, Calls& calls) {
  std::map<std::tuple<std::string_view, TransferKind, std::size_t>, Role> roles;
  for (std::uint32_t index = 0; index < calls.size(); ++index) {
    std::map<TransferKind, std::vector<Call*>> rows;
    for (std::size_t i = 0; i < calls[index].size(); ++i) {
      Call& call = calls[index][i];
      const program::Transfer* next =
          i + 1 < calls[index].size() ? &calls[index][i + 1].transfer : nullptr;
      call.ends_burst =
          next == nullptr || next->kind != call.transfer.kind || call.transfer.signals();
      call.is_before_its_signal =
          !call.ends_burst && next->only_signals() && next->target == call.transfer.target;
      rows[call.transfer.kind].push_back(&call);
    }
    for (auto& [kind, row] : rows) {
      Role& role = roles[{program.processors[index].name, kind, row.size()}];
      role.processors.push_back(index);
      role.rows.push_back(std::move(row));
    }
  }
  std::vector<Role> list;
  list.reserve(roles.size());
  for (auto& [key, role] : roles) list.push_back(std::move(role));
  return list;
}

Cycle computing_after(const Call& call, const program::Processor& processor) {
  Cycle cycles = 0;
  for (std::size_t i = call.step + 1; i <= call.next_step; ++i)
    cycles += processor.steps[i].compute_cycles;
  return cycles;
}

// The part of a gap within a burst that the call itself does not account for.
Cycle excess_of(const Call& call, const Role& role, const program::Processor& processor) {
  const Cycle cycles = processor.steps[call.step].call_cycles + computing_after(call, processor);
  return call.ends_burst ? 0 : std::max<Cycle>(0, cycles - role.call_cycles);
}

bool are_blocked(Cycle blocked_cycles, Cycle excess_cycles) {
  return blocked_cycles >= share_of(excess_cycles, threshold::kBlockedShare);
}

// Barriers outside the loop's period, as after a kernel's first few constants. A short gap and then
// several long ones are calls that block, until the last of them.
void add_irregular_bursts(const Role& role) {
  const std::vector<Votes> votes = count_votes(role);
  for (std::size_t i = 0; i + 1 < votes.size(); ++i) {
    const bool is_single = i == 0 || role.rows.front()[i - 1]->ends_burst;
    if (!votes[i].is_long() || (!is_single && votes[i + 1].longs > 0)) continue;
    Cycle blocked_cycles = 0;
    Cycle gap_cycles = 0;
    for (const std::vector<Call*>& row : role.rows) {
      blocked_cycles += row[i]->blocked_cycles;
      gap_cycles += row[i]->gap_cycles;
    }
    if (!are_blocked(blocked_cycles, gap_cycles)) end_bursts_at(role, i);
  }
}

}  // namespace

std::vector<Role> find_bursts(TracedProgram& traced, Calls& calls) {
  program::Program& program = traced.program;
  const Cycle issue_cycles = program::CallCosts(program.device().constants, true).issue;
  std::vector<Role> roles = find_roles(program, calls);
  for (Role& role : roles) {
    role.call_cycles = issue_cycles;
    fold(role, traced, calls);
    role.call_cycles = usual_gap(role, issue_cycles);
    for_each_call(role, [&](const Call& call, std::uint32_t index) {
      std::vector<program::Step>& steps = program.processors[index].steps;
      program::Step& step = steps[call.step];
      const Cycle beyond = std::max<Cycle>(0, step.call_cycles - role.call_cycles);
      step.call_cycles -= static_cast<std::int32_t>(beyond);
      traced.recorded(index)[call.step].left -= beyond;
      steps[call.step + 1].compute_cycles += beyond;
    });
  }
  return roles;
}

void explain_slow_calls(const std::vector<Role>& roles, program::Program& program) {
  for (const Role& role : roles) {
    const bool is_regular = std::ranges::none_of(count_votes(role), &Votes::are_split);
    if (is_regular || !role.has_rounds) add_irregular_bursts(role);
    Cycle excess_cycles = 0;
    Cycle blocked_cycles = 0;
    for_each_call(role, [&](const Call& call, std::uint32_t index) {
      excess_cycles += excess_of(call, role, program.processors[index]);
      blocked_cycles += call.ends_burst ? 0 : call.blocked_cycles;
    });
    // Code is the same on every core, and congestion is not.
    const bool blocks =
        are_blocked(blocked_cycles, excess_cycles) || (role.has_rounds && !is_regular);
    for_each_call(role, [&](Call& call, std::uint32_t index) {
      program::Processor& processor = program.processors[index];
      Cycle& computing = processor.steps[call.step + 1].compute_cycles;
      if (blocks) computing -= std::min(computing, excess_of(call, role, processor));
      call.ends_burst |= !blocks && can_tell(call) && is_long(call, role.call_cycles);
    });
  }
}

}  // namespace npe::detail::reconstruct
