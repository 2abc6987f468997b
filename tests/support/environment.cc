#include "support/environment.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace neurun::test {

std::uint32_t seed() {
  const char* chosen = std::getenv("NEURUN_TEST_SEED");
  const auto value = static_cast<std::uint32_t>(chosen != nullptr ? std::stoul(chosen) : 1);
  std::printf("NEURUN_TEST_SEED=%u\n", value);
  return value;
}

std::optional<std::string> shared_file(const std::string& relative_path) {
  std::string path = NEURUN_SOURCE_DIR "/../shared/" + relative_path;
  if (access(path.c_str(), R_OK) == 0) return path;
  EXPECT_EQ(std::getenv("CI"), nullptr) << path << " is missing";
  return std::nullopt;
}

}  // namespace neurun::test
