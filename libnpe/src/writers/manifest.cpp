#include <algorithm>
#include <cctype>

#include "writers/text_sink.hpp"
#include "writers/timeline.hpp"

namespace npe::detail::writers {

std::string timeline_stem(std::string name, std::optional<std::int64_t> id,
                          std::optional<std::uint64_t> metal_trace_id) {
  constexpr std::size_t kLongestName = 160;
  name.resize(std::min(name.size(), kLongestName));
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-') letter = '_';
  }
  if (id) name += fmt::format("_ID{}", *id);
  if (metal_trace_id) name += fmt::format("_traceID{}", *metal_trace_id);
  return name;
}

void write_manifest(const std::filesystem::path& folder,
                    const std::vector<ManifestEntry>& entries) {
  TextSink out(folder / "manifest.json", false);
  out.put("[");
  for (const auto& [count, file] : entries) {
    out.next_item();
    out.print("\n{{\"global_call_count\":{},\"file\":{}}}", count, json_string(file));
  }
  out.put("\n]\n");
  out.commit();
}

}  // namespace npe::detail::writers
