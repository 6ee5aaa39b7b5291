#include "trace/reader.hpp"

#include <deque>
#include <map>
#include <tuple>

#include "support/parallel.hpp"
#include "trace/event_types.hpp"
#include "trace/fabric_records.hpp"
#include "trace/json_records.hpp"
#include "trace/json_values.hpp"

namespace npe::detail::trace {
namespace {

constexpr std::int64_t kMaxTimestamp = std::int64_t{1} << 60U;
constexpr std::uintmax_t kLeastPartBytes = 1U << 20U;
constexpr std::size_t kUsualEvents = 16;  // Of one processor in a short op.
constexpr std::int64_t kMaxRunId = std::int64_t{1} << 62U;

// A record's fields as the file spells them. The views last until the next record.
struct Record {
  Event event{.time = -1, .remote = {}, .corner = {}};
  PackedCoord core;
  PackedCoord multicast_start;
  int chip = -1;
  std::int64_t run = 0;
  bool has_early_run_id = false;
  bool has_bytes = false;
  bool has_fixed_remote = false;  // Whatever 'dx' and 'dy' say.
  bool has_fixed_bytes = false;   // Whatever 'num_bytes' says.
  std::string_view op_name;
  std::optional<std::string_view> proc;
  std::optional<std::string_view> type;
  std::optional<std::string_view> zone;
  std::string_view phase;
  std::optional<Value> noc;
  std::optional<Value> fabric_send;
  std::optional<Value> destinations;
};

[[gnu::noinline]] void read_rare_field(std::string_view key, Value value, Record& record) {
  if (key == "zone") {
    record.zone = text(key, value);
  } else if (key == "zone_phase") {
    record.phase = text(key, value);
  } else if (key == "mcast_start_x") {
    record.multicast_start.x = short_number(key, value);
  } else if (key == "mcast_start_y") {
    record.multicast_start.y = short_number(key, value);
  } else if (key == "mcast_end_x") {
    record.event.corner.x = short_number(key, value);
  } else if (key == "mcast_end_y") {
    record.event.corner.y = short_number(key, value);
  } else if (key == "fabric_send") {
    record.fabric_send = value;
  } else if (key == "dst") {
    record.destinations = value;
  } else if (key == "posted") {
    record.event.posted = value.is_bool() ? typed<bool>(key, value, "true or false")
                                          : whole_number(key, value, 0, 1) == 1;
  } else if (key == "run_id") {
    record.has_early_run_id = true;
  }
}

// Comparing with a literal tests the length first, so this chain costs little once inlined.
[[gnu::flatten]] void read_field(std::string_view key, Value value, Record& record) {
  Event& event = record.event;
  if (key == "dx") {
    event.remote.x = short_number(key, value);
  } else if (key == "dy") {
    event.remote.y = short_number(key, value);
  } else if (key == "sx") {
    record.core.x = short_number(key, value);
  } else if (key == "sy") {
    record.core.y = short_number(key, value);
  } else if (key == "vc") {
    event.vc = static_cast<std::int8_t>(whole_number(key, value, -8, 15));
  } else if (key == "noc") {
    record.noc = value;
  } else if (key == "proc") {
    record.proc = text(key, value);
  } else if (key == "type") {
    record.type = text(key, value);
  } else if (key == "op_name") {
    record.op_name = text(key, value);
  } else if (key == "num_bytes") {
    event.bytes = byte_count(key, value);
    record.has_bytes = true;
  } else if (key == "timestamp") {
    event.time = whole_number(key, value, 0, kMaxTimestamp);
  } else if (key == "run_host_id") {
    record.run = whole_number(key, value, 0, kMaxRunId);
  } else if (key == "src_device_id") {
    record.chip = short_number(key, value);
  } else {
    read_rare_field(key, value, record);
  }
}

void require(bool present, std::string_view what) {
  if (!present) throw InputError(fmt::format("the record has no {}", what));
}

class TraceReader {
 public:
  explicit TraceReader(Trace& trace) : trace_(trace), file_(trace.files.size() - 1) {
    for (const std::string& name : trace.zone_names) zone_ids_.emplace(name, zone_ids_.size());
  }

  RecordVisitor visitor() {
    const auto add_with_place = [this](Value record, std::uint32_t index) {
      try {
        add(record, index);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: event {}: {}", trace_.files[file_], index, error.what()));
      }
    };
    const auto keep = [this](std::uint32_t form) {
      forms_.resize(std::max<std::size_t>(forms_.size(), form + 1));
      forms_[form] = latest_form_;
      forms_[form].stream = last_;
    };
    return {add_with_place, [this] { return can_repeat_; }, keep,
            [this](std::uint32_t form, const BlankValues& values, std::uint32_t index) {
              repeat(forms_[form], values, index);
            }};
  }

  void add(Value value, std::uint32_t index) {
    Record record;
    can_repeat_ = false;
    record.event.record = index;
    record_count_ = index + 1;
    for (const auto [key, field] : typed<simdjson::dom::object>("a record", value, "an object")) {
      if (!field.is_null()) read_field(key, field, record);
    }
    require(record.type || record.zone, "'type' and no 'zone'");
    require(record.proc.has_value(), "'proc'");
    require(record.core.present(), "'sx' and 'sy'");
    require(record.event.time >= 0, "'timestamp'");
    // The oldest profiler marks its own buffer flushes with a zone on no processor.
    if (!record.type && record.proc == "") return;

    can_repeat_ = true;
    if (record.type) {
      describe_call(*record.type, record);
    } else {
      describe_zone(record.zone.value_or(""), record);
    }
    if (trace_.op_name.empty()) trace_.op_name = record.op_name;
    Stream& stream =
        stream_of(record.run, record.chip, record.core.unpack(), record.proc.value_or(""));
    stream.early_fabric_dialect = record.has_early_run_id;
    stream.events.push_back(record.event);
    latest_form_ = {record.event,
                    record.run,
                    nullptr,
                    record.has_early_run_id,
                    record.has_fixed_remote,
                    record.has_fixed_bytes};
  }

  // Takes over what another reader found in the next part of the file.
  void append(TraceReader& next) {
    for (auto& [key, stream] : next.streams_) {
      for (Event& event : stream.events) {
        event.record += record_count_;
        if (event.action == Action::zone_begin || event.action == Action::zone_end) {
          event.detail = zone_id(next.trace_.zone_names[event.detail]);
        } else if (is_fabric(event.action)) {
          event.detail = send_id(next.trace_.fabric_sends[event.detail]);
        }
      }
      stream.file = static_cast<std::uint32_t>(file_);
      if (const auto known = streams_.find(key); known != streams_.end()) {
        known->second.events.insert(known->second.events.end(), stream.events.begin(),
                                    stream.events.end());
        known->second.early_fabric_dialect = stream.early_fabric_dialect;
      } else {
        streams_.emplace(key, std::move(stream));
      }
    }
    next.streams_.clear();
    record_count_ += next.record_count_;
    if (trace_.op_name.empty()) trace_.op_name = next.trace_.op_name;
  }

  void finish(std::optional<int> chip_in_name) {
    // Zones of some dialects name no chip, but share a run id with events that do.
    std::map<std::int64_t, int> chip_of_run;
    for (const auto& [key, stream] : streams_) {
      if (stream.chip >= 0) chip_of_run.try_emplace(std::get<0>(key), stream.chip);
    }
    trace_.streams.reserve(trace_.streams.size() + streams_.size());
    for (auto& [key, stream] : streams_) {
      if (stream.chip < 0) {
        const auto known = chip_of_run.find(std::get<0>(key));
        stream.chip = known == chip_of_run.end() ? chip_in_name.value_or(0) : known->second;
      }
      trace_.streams.push_back(std::move(stream));
    }
  }

 private:
  // What the records of one form have in common.
  struct Form {
    Event event;
    std::int64_t run = 0;
    Stream* stream = nullptr;  // Of the latest.
    bool is_early_dialect = false;
    bool has_fixed_remote = false;
    bool has_fixed_bytes = false;
  };

  void repeat(Form& form, const BlankValues& values, std::uint32_t index) {
    const auto fill = [&]<class Field>(Field& field, Blank blank) {
      if (values[blank] >= 0) field = static_cast<Field>(values[blank]);
    };
    Coord core = form.stream->core;
    fill(core.x, kSx);
    fill(core.y, kSy);
    if (core != form.stream->core)
      form.stream = &stream_of(form.run, form.stream->chip, core, form.stream->proc);
    form.stream->early_fabric_dialect = form.is_early_dialect;
    Event& event = form.stream->events.emplace_back(form.event);
    event.record = index;
    record_count_ = index + 1;
    fill(event.time, kTimestamp);
    if (!form.has_fixed_bytes) fill(event.bytes, kNumBytes);
    if (form.has_fixed_remote) return;
    fill(event.remote.x, kDx);
    fill(event.remote.y, kDy);
  }

  Stream& stream_of(std::int64_t run, int chip, Coord core, std::string_view proc) {
    if (last_ != nullptr && last_->core == core && last_->chip == chip && last_->proc == proc &&
        last_run_ == run) {
      return *last_;
    }
    last_run_ = run;
    last_ = &streams_[{run, chip, core, std::string(proc)}];
    if (last_->events.empty()) {
      *last_ = {chip, core, std::string(proc), static_cast<std::uint32_t>(file_), false, {}};
      last_->events.reserve(kUsualEvents);
    }
    return *last_;
  }

  void describe_zone(std::string_view name, Record& record) {
    const bool begins = record.phase == "ZONE_START" || record.phase == "begin";
    require(begins || record.phase == "ZONE_END" || record.phase == "end",
            "'zone_phase' of ZONE_START, ZONE_END, begin or end");
    record.event.action = begins ? Action::zone_begin : Action::zone_end;
    record.event.detail = zone_id(name);
  }

  std::uint32_t zone_id(std::string_view name) {
    auto known = zone_ids_.find(name);
    if (known == zone_ids_.end()) {
      known = zone_ids_.emplace(name, zone_ids_.size()).first;
      trace_.zone_names.emplace_back(name);
    }
    return known->second;
  }

  void describe_call(std::string_view name, Record& record) {
    Event& event = record.event;
    const EventType* type = find_event_type(name);
    if (type == nullptr) {
      can_repeat_ = false;  // Each counts in the warning.
      trace_.warnings.add("unknown-event", [&] {
        return fmt::format(
            "{}: event {}: the type '{}' is unknown, so any traffic that it stands for is left "
            "out; a newer libnpe may know it",
            trace_.files[file_], event.record, name);
      });
      return;
    }
    event.action = type->action;
    record.has_fixed_bytes = type->fixed_bytes != 0;
    if (record.has_fixed_bytes) event.bytes = type->fixed_bytes;
    record.has_fixed_remote = is_multicast(event.action) && record.multicast_start.present();
    if (record.has_fixed_remote) event.remote = record.multicast_start;

    const bool moves_data = event.action >= Action::read && event.action <= Action::multicast;
    if (moves_data) require(record.has_bytes || type->fixed_bytes != 0, "'num_bytes'");
    if (uses_noc(event.action)) {
      if (!record.noc) throw InputError("the record has no 'noc'");
      event.noc = noc_named("noc", *record.noc);
    } else if (record.noc && text("noc", *record.noc) == "NOC_1") {
      event.noc = Noc::noc1;
    }
    if (is_fabric(event.action)) describe_fabric_send(record);
  }

  void describe_fabric_send(Record& record) {
    if (!record.fabric_send) throw InputError("the record has no 'fabric_send'");
    device::FabricSend send = read_fabric_send(*record.fabric_send, record.destinations);
    if (record.event.action == Action::fabric_write_and_increment)
      send.increment = device::Increment::flushed;
    if (send.targets.empty()) {
      require(record.event.remote.present(), "'dst'");
      send.targets.push_back({record.event.remote.unpack(), device::kWholePayload});
    }
    record.event.detail = send_id(send);
  }

  // Kernels send along few routes, so a million sends share a handful of entries.
  std::uint32_t send_id(const device::FabricSend& send) {
    const auto [known, is_new] =
        send_ids_.try_emplace(send, static_cast<std::uint32_t>(trace_.fabric_sends.size()));
    if (is_new) trace_.fabric_sends.push_back(send);
    return known->second;
  }

  static bool uses_noc(Action action) {
    return (action >= Action::read && action <= Action::write_with_state) ||
           (action >= Action::semaphore_increment && action <= Action::semaphore_multicast) ||
           is_fabric(action);
  }

  Trace& trace_;
  std::size_t file_;
  std::map<std::tuple<std::int64_t, int, Coord, std::string>, Stream> streams_;
  std::map<std::string, std::uint32_t, std::less<>> zone_ids_;
  std::map<device::FabricSend, std::uint32_t> send_ids_;
  std::vector<Form> forms_;
  Form latest_form_;  // Of the record that was added last, as is the next.
  bool can_repeat_ = false;
  Stream* last_ = nullptr;
  std::int64_t last_run_ = 0;
  std::uint32_t record_count_ = 0;
};

// Returns false if a part holds anything to report: only reading from the start can number it.
bool read_in_parts(const std::filesystem::path& file, const Control& control, TraceReader& whole) {
  std::error_code unknown_size;
  const std::uintmax_t size = std::filesystem::file_size(file, unknown_size);
  const std::size_t count =
      unknown_size ? 1
                   : std::min<std::uintmax_t>(thread_count(control.jobs), size / kLeastPartBytes);
  if (count < 2) return false;
  const std::vector<FilePart> parts = guess_parts(file, count);
  std::vector<Trace> traces(parts.size());
  std::deque<TraceReader> readers;
  for (Trace& trace : traces) {
    trace.files.emplace_back();
    readers.emplace_back(trace);
  }
  try {
    run_parallel(parts.size(), control, [&](std::size_t i, const Control& own) {
      for_each_record(file, readers[i].visitor(), own, kDefaultBlockBytes, parts[i]);
    });
  } catch (const InputError&) {
    return false;
  }
  if (std::ranges::any_of(traces,
                          [](const Trace& trace) { return !trace.warnings.list().empty(); }))
    return false;
  for (TraceReader& reader : readers) whole.append(reader);
  return true;
}

}  // namespace

void read_trace_file(const std::filesystem::path& file, std::optional<int> chip, Trace& trace,
                     const Control& control) {
  trace.files.push_back(file.filename().string());
  TraceReader reader(trace);
  if (!read_in_parts(file, control, reader)) for_each_record(file, reader.visitor(), control);
  reader.finish(chip);
}

}  // namespace npe::detail::trace
