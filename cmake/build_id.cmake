# A script that writes OUTPUT, which defines build_id() as a digest of FILES and COMPILER.
set(digests "${COMPILER}")
foreach(file IN LISTS FILES)
  file(SHA256 ${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 id "${digests}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace npe::detail::inline support {
std::string_view build_id() { return \"${id}\"; }
}
")
