// Runs operations one at a time, with state that lasts from one to the next.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/op.h"
#include "ops/resources.h"

namespace neurun::core::ops {

using Reals = std::vector<double>;
using Texts = std::vector<std::string_view>;

struct Data {
  TensorType type;
  std::vector<std::byte> bytes;

  [[nodiscard]] TensorView view() const { return {type, bytes.data()}; }
  [[nodiscard]] Reals reals() const;
  [[nodiscard]] Texts texts() const;
};

/// `values` are real numbers, and repeat to fill the shape.
Data data(const TensorType& type, const Reals& values);
Data floats(const Shape& shape, const Reals& values = {0});
Data ints(const Shape& shape, const Reals& values = {0});
Data strings(const Texts& texts);

inline const TensorType kFloat{DType::kFloat32};
inline const TensorType kInt{DType::kInt32};
inline const TensorType kLong{DType::kInt64};
inline const TensorType kText{DType::kString};

class SpecialOps : public testing::Test {
 protected:
  using Inputs = std::vector<std::optional<Data>>;

  std::vector<Data> run(const Op& op, const Inputs& inputs, std::vector<TensorType> outputs);
  void expect_refusal(const Op& op, const Inputs& inputs, std::vector<TensorType> outputs,
                      std::string_view cause);

  Resources resources;
};

void expect_values(const Data& got, const Shape& shape, const Reals& want, double tolerance = 1e-5);

}  // namespace neurun::core::ops
