# Compiles text files into `target`, as the result of `stage::function()`, a span of EmbeddedFile.
function(npe_embed target stage function)
  set(entries "")
  foreach(file IN LISTS ARGN)
    get_filename_component(name ${file} NAME_WE)
    file(READ ${file} text)
    string(APPEND entries "{\"${name}\", R\"npe(${text})npe\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "device/config.hpp"
namespace npe::detail::@stage@ {
std::span<const device::EmbeddedFile> @function@() {
  static constexpr device::EmbeddedFile kFiles[] = {@entries@};
  return kFiles;
}
}]])
  target_sources(${target} PRIVATE ${source})
endfunction()
