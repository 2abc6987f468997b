#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace neurun::test {

/// The seed of a random test: NEURUN_TEST_SEED, or a fixed one. Prints it.
std::uint32_t seed();

/// The path of a file under ../shared, or nothing if it is absent, in which case a test skips. In
/// CI, where nothing may be skipped, a missing file also fails the test.
std::optional<std::string> shared_file(const std::string& relative_path);

}  // namespace neurun::test
