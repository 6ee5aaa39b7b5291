#include <algorithm>

#include "analysis/batch.hpp"
#include "device/config.hpp"
#include "program/program_file.hpp"
#include "program/rewrites.hpp"
#include "program/workload.hpp"
#include "request.hpp"
#include "services.hpp"
#include "support/parallel.hpp"
#include "writers/trace_writer.hpp"

namespace npe::bindings {
namespace {

using detail::Json;
using detail::JsonNode;

template <class Number>
Json or_null(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}

detail::RunFolder find_ops(const Request& request, const std::string& path) {
  return detail::find_ops(
      path, request.flag("group_by_order") ? detail::Grouping::by_order : detail::Grouping::by_id);
}

// Each item of `selection` keeps one op, perhaps under another name or on only some chips.
void select(const JsonNode& selection, detail::RunFolder& run) {
  std::vector<detail::OpFiles> kept;
  for (const JsonNode& item : selection.items()) {
    detail::OpFiles& op =
        kept.emplace_back(run.ops[item.at("index").integer(0, std::ssize(run.ops) - 1)]);
    if (const auto name = item.find("name")) op.name = name->text();
    const auto chips = item.items_at("chips");
    if (chips.empty()) continue;
    std::erase_if(op.files, [&](const detail::OpFile& file) {
      return std::ranges::none_of(chips, [&](const JsonNode& chip) {
        return chip.integer(0, INT32_MAX) == file.chip.value_or(0);
      });
    });
    if (op.files.empty()) kept.pop_back();
  }
  run.ops = std::move(kept);
}

detail::TimelineOptions timeline_options(const Request& request) {
  const detail::TimelineOptions usual;
  return {.compress = request.flag("compress"),
          .step_cycles = std::max<Cycle>(1, request.count("step_cycles", usual.step_cycles)),
          .most_steps = std::max<Cycle>(1, request.count("most_steps", usual.most_steps)),
          .demand_in_bytes = request.flag("demand_in_bytes"),
          .legacy = request.flag("legacy_timeline"),
          .split_steps = request.count("split_steps")};
}

detail::Extras extras_of(const Request& request) {
  detail::Extras extras;
  for (const JsonNode& change : request->items_at("changes"))
    extras.changes.push_back(detail::read_change(change));
  if (const auto search = request->find("search")) {
    extras.search = {static_cast<std::uint32_t>(search->at("seed").integer(0, UINT32_MAX)),
                     search->at("budget_seconds").number(0, 1e6),
                     search->at("tries").integer(1, INT32_MAX), search->at("move").flag(),
                     search->at("change_noc").flag()};
  }
  extras.findings = request.flag("findings");
  extras.page_detail = request.flag("page_detail");
  extras.offered_load_step_cycles = request.count("offered_load_step_cycles");
  extras.timeline = timeline_options(request);
  return extras;
}

Json optimum_json(const detail::Optimum& optimum) {
  const auto tile = [](Coord at) { return Json{at.x, at.y}; };
  Json changes = Json::array();
  for (const detail::Change& change : optimum.changes) {
    Json& row = changes.emplace_back();
    for (const auto& [from, to] : change.moves) row["moves"].push_back({tile(from), tile(to)});
    if (!change.noc) continue;
    row["noc"] = static_cast<int>(change.noc.value_or(Noc::noc0));
    row["procs"] = change.only.procs;
    row["types"].push_back(change.only.kinds.front() == detail::StepKind::read ? "read" : "write");
    for (const Coord at : change.only.cores) row["cores"].push_back(tile(at));
  }
  return {{"changes", changes}, {"tries", optimum.tries}};
}

// What the tt-npe layer needs beyond the result document.
Json chip_extras(const detail::Evaluation& op) {
  Json chips = Json::array();
  for (std::size_t i = 0; i < std::min(op.offered_loads.size(), op.contended.size()); ++i) {
    const detail::OfferedLoad& load = op.offered_loads[i];
    Json figures;
    const auto add = [&](const std::string& name, const detail::LoadFigure& figure) {
      figures[name] = {figure.percent_cycles, figure.peak_pct};
    };
    add("link_demand", load.link_demand);
    add("link_util", load.link_util);
    add("mcast_write_link_util", load.multicast_util);
    add("niu_demand", load.niu_demand);
    for (const int noc : {0, 1}) {
      add(fmt::format("noc{}_link_demand", noc), load.noc_demand[noc]);
      add(fmt::format("noc{}_link_util", noc), load.noc_util[noc]);
    }
    chips.push_back({{"last_arrival", op.contended[i].last_data_arrival},
                     {"free_last_arrival", op.unimpeded[i].last_data_arrival},
                     {"step_cycles", load.step_cycles},
                     {"loads", figures}});
  }
  return chips;
}

Reply reply_with(detail::Batch batch, const Request& request) {
  Reply reply;
  Json extras = Json::array();
  for (detail::Evaluation& op : batch.ops) {
    extras.push_back({{"chips", chip_extras(op)},
                      {"page_detail", op.page_detail},
                      {"optimum", optimum_json(op.optimum)}});
    reply.transfers.push_back(std::move(op.result.transfers));
  }
  reply.extras = dump(extras);
  reply.document = to_json(detail::results_of(std::move(batch)),
                           request.count("most_links", INT32_MAX), request.jobs());
  return reply;
}

// On another thread, so that the caller can be interrupted.
Reply evaluate_one(const Request& request, const Progress& progress,
                   const std::string& timeline_file,
                   const std::function<detail::LoadedOp(const std::stop_token&)>& load) {
  detail::Batch batch;
  const auto task = [&](std::size_t /*index*/, const std::stop_token& stop) {
    detail::EvaluateOptions options;
    options.model = request.model();
    options.keep_transfers = request.flag("keep_transfers");
    options.jobs = request.jobs();
    options.extras = extras_of(request);
    options.timeline_file = timeline_file;
    options.on_progress = [&](Cycle /*now*/) { detail::check_stop(stop); };
    batch.ops.push_back(detail::evaluate(load(stop), options));
  };
  detail::run_parallel(1, 1, task, [&] { progress(0); });
  return reply_with(std::move(batch), request);
}

}  // namespace

Reply list_ops(std::string_view text, const Paths& paths, const Progress& /*progress*/) {
  const detail::RunFolder run = find_ops(Request(text), paths.at(0));
  Json ops = Json::array();
  for (const detail::OpFiles& op : run.ops) {
    Json files = Json::array();
    for (const detail::OpFile& file : op.files) {
      files.push_back({{"name", file.path.filename().string()},
                       {"chip", file.chip.value_or(0)},
                       {"run_host_id", or_null(file.run_host_id)}});
    }
    ops.push_back({{"name", op.name},
                   {"id", or_null(op.id)},
                   {"metal_trace_id", or_null(op.metal_trace_id)},
                   {"files", files}});
  }
  return {"", dump(ops), {}};
}

Reply analyze(std::string_view text, const Paths& paths, const Progress& progress) {
  const Request request(text);
  detail::RunFolder run = find_ops(request, paths.at(0));
  if (const auto selection = request->find("selection")) select(*selection, run);
  detail::BatchOptions options{
      {.model = request.model(),
       .replay = static_cast<Replay>(request->at("replay").choice({"closed", "recorded"})),
       .device = paths.at(1),
       .jobs = request.jobs(),
       .saturated_bytes = static_cast<std::uint32_t>(request.count("saturated_bytes")),
       .keep_transfers = request.flag("keep_transfers"),
       .findings = request.flag("findings"),
       .timeline_dir = paths.at(2),
       .compress_timelines = request.flag("compress"),
       .on_progress = progress},
      extras_of(request),
      paths.size() > 3 ? paths[3] : "",
      {}};
  for (const JsonNode& start : request->items_at("chrome_starts_ns")) {
    options.chrome_starts_ns.push_back(start.integer(0, INT64_MAX / 2));
  }
  return reply_with(detail::analyze_ops(run, options), request);
}

Reply run_program(std::string_view text, const Paths& paths, const Progress& progress) {
  const Request request(text);
  const std::string name = request->at("name").text();
  const JsonNode root = request.document("program", name);
  const detail::System system = detail::make_system(detail::load_device(paths.at(0)));
  if (request.flag("check_only")) {
    detail::read_program(root, system);
    return {};
  }
  if (paths.at(1).empty()) {
    return evaluate_one(request, progress, "", [&](const std::stop_token& /*stop*/) {
      return detail::written_op(system, detail::read_program(root, system), name);
    });
  }
  detail::Program program = detail::read_program(root, system, true);
  detail::separate_signals(program);
  const auto outcome = detail::simulate(program, system.device,
                                        {.model = request.model(),
                                         .keep_step_times = true,
                                         .on_progress = [&](Cycle /*now*/) { progress(0); }});
  detail::write_trace(paths.at(1), {system, program, outcome}, name, request.count("op_id"));
  return {};
}

Reply run_workload(std::string_view text, const Paths& paths, const Progress& progress) {
  const Request request(text);
  const std::filesystem::path trace = paths.at(3);
  const detail::SystemChooser chooser(trace.parent_path(), paths.at(0), paths.at(2));
  const auto load = [&](const std::stop_token& stop) {
    if (!trace.empty())
      return detail::load_op(detail::find_ops(trace).ops.front(), chooser, {}, stop);
    const auto workload =
        detail::read_workload(request.document("workload", "workload"), "workload");
    detail::Warnings unused;
    const detail::System& system = chooser.choose({}, {}, unused);
    return detail::written_op(system, detail::workload_program(workload, system.device),
                              "workload");
  };
  if (request.flag("load_only")) {
    load({});
    return {};
  }
  return evaluate_one(request, progress, paths.at(1), [&](const std::stop_token& stop) {
    detail::LoadedOp op = load(stop);
    if (const auto factor = request->find("scale_schedule")) {
      detail::scale_schedule(op.program, factor->number(0, 1e6));
    }
    if (request.flag("drop_local")) detail::drop_local_transfers(op.program, op.system.device);
    return op;
  });
}

}  // namespace npe::bindings
