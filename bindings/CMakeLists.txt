find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
set_target_properties(_core PROPERTIES UNITY_BUILD ${NPE_UNITY_BUILD})
# Nothing here is hot, and -O3 builds slowly.
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(_core PRIVATE npe npe_internal)
# A wheel carries the libraries that only a development machine would have.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/libs")
install(TARGETS _core RUNTIME_DEPENDENCY_SET carried LIBRARY DESTINATION npe)
install(RUNTIME_DEPENDENCY_SET carried PRE_INCLUDE_REGEXES "libcsv|fmt|simdjson|yaml-cpp|zstd"
        PRE_EXCLUDE_REGEXES ".*" LIBRARY DESTINATION npe/libs)

# tt-npe's commands are also its modules. A program started from the scripts folder finds the
# command first, so the same file serves as both.
if(SKBUILD)
  file(GLOB modules tt_npe_names/*.py)
  install(FILES ${modules} DESTINATION .)
  list(FILTER modules EXCLUDE REGEX "tt_npe_pybind.py$")
  install(PROGRAMS ${modules} DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
