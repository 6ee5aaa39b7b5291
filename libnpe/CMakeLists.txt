include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB devices CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/configs/*.json ${PROJECT_SOURCE_DIR}/configs/systems/*.json)
# These only write or choose programs, and build twice as fast with less optimisation.
file(GLOB_RECURSE op_sources CONFIGURE_DEPENDS src/ops/*.cpp src/search/*.cpp)
add_library(npe_ops OBJECT ${op_sources})
target_compile_options(npe_ops PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(npe_ops PRIVATE include)
target_link_libraries(npe_ops PRIVATE npe_internal)

set(other_sources ${sources})
list(REMOVE_ITEM other_sources ${op_sources})
add_library(npe STATIC ${other_sources} $<TARGET_OBJECTS:npe_ops>)
add_library(npe::npe ALIAS npe)
npe_embed(npe device embedded_devices ${devices})
file(GLOB kernel_costs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/kernels/*.json)
npe_embed(npe program embedded_kernel_costs ${kernel_costs})
file(GLOB firmwares CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/fabric/*.json)
npe_embed(npe device embedded_firmwares ${firmwares})

# Cached results hold only for the build that made them.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.hpp include/*.hpp)
set(identity ${sources} ${headers} ${devices} ${kernel_costs} ${firmwares})
set(build_id ${CMAKE_CURRENT_BINARY_DIR}/embedded_build_id.cpp)
add_custom_command(
  OUTPUT ${build_id} DEPENDS ${identity} VERBATIM COMMENT "Identifying the build"
  COMMAND ${CMAKE_COMMAND} "-DFILES=${identity}" -DOUTPUT=${build_id}
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_CXX_FLAGS}"
          -P ${PROJECT_SOURCE_DIR}/cmake/build_id.cmake)
target_sources(npe PRIVATE ${build_id})

# One translation unit per folder builds several times faster, and inlines the engine's calls.
# Small folders share a unit, since most of its time goes into the same templates.
set(shared_units attention_norm_ccl_eltwise layout_sharding_reduce conv_pool_matmul
                 whatif_findings patterns_calibration device_tensor_kernels run_graph)
set_target_properties(npe npe_ops PROPERTIES UNITY_BUILD ${NPE_UNITY_BUILD}
                                             UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  string(REGEX MATCH "([^/]+)/[^/]+$" _ ${source})
  set(unit ${CMAKE_MATCH_1})
  foreach(shared IN LISTS shared_units)
    if("_${shared}_" MATCHES "_${unit}_")
      set(unit ${shared})
      break()
    endif()
  endforeach()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
endforeach()
target_compile_features(npe PUBLIC cxx_std_20)
target_include_directories(npe PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                      $<INSTALL_INTERFACE:include>)
target_link_libraries(npe PRIVATE fmt::fmt simdjson::simdjson ${YAML_CPP_LIBRARIES}
                                  ${NPE_ZSTD_LIBRARY} ${NPE_CSV_LIBRARY} ${NPE_ZLIB_LIBRARY}
                                  Threads::Threads $<BUILD_INTERFACE:npe_internal>)

# The stages' own headers, for the bindings and the tests. They are not installed.
add_library(npe_internal INTERFACE)
target_include_directories(npe_internal INTERFACE src)
target_include_directories(npe_internal SYSTEM INTERFACE ${NPE_BOOST_INCLUDE_DIR})
target_link_libraries(npe_internal INTERFACE fmt::fmt simdjson::simdjson
                                             nlohmann_json::nlohmann_json Eigen3::Eigen)

if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/npe)
  write_basic_package_version_file(npeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(TARGETS npe EXPORT npeTargets)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT npeTargets NAMESPACE npe:: DESTINATION ${package_dir})
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/npeConfig.cmake
                ${CMAKE_CURRENT_BINARY_DIR}/npeConfigVersion.cmake DESTINATION ${package_dir})
endif()
