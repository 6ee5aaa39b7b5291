find_package(Catch2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(npe_tests ${sources})
target_link_libraries(npe_tests PRIVATE npe npe_internal Catch2::Catch2)
set_target_properties(npe_tests PROPERTIES UNITY_BUILD ${NPE_UNITY_BUILD})
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(npe_tests PRIVATE -O0)
add_test(NAME npe_tests COMMAND npe_tests)
