#define CATCH_CONFIG_RUNNER
#include "catch.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): the session catches what tests throw.
int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
