#include "support/comparison.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/test_graph.h"

namespace neurun::test {
namespace {

bool accepts(float got, float want) {
  const auto bytes_of = [](float value) {
    const auto bytes = std::as_bytes(std::span(&value, 1));
    return Bytes(bytes.begin(), bytes.end());
  };
  return agree(floats({}), bytes_of(got), bytes_of(want));
}

TEST(Comparison, OnlyFiniteNumbersHaveATolerance) {
  EXPECT_TRUE(accepts(1.00001F, 1));
  EXPECT_TRUE(accepts(-NAN, NAN));
  EXPECT_FALSE(accepts(3e38F, INFINITY));
  EXPECT_FALSE(accepts(-INFINITY, INFINITY));
  EXPECT_FALSE(accepts(1, NAN));
  EXPECT_FALSE(accepts(NAN, 1));
}

}  // namespace
}  // namespace neurun::test
