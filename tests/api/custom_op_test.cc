#include <algorithm>

#include "api/fixtures.h"

namespace neurun::test {
namespace {

/// The elements of the input that are above a threshold, which is its option byte.
class Above : public CustomOp {
 public:
  explicit Above(float threshold) : threshold_(threshold) {}

  [[nodiscard]] bool shapes_need_data() const override { return true; }
  [[nodiscard]] std::vector<Dims> output_shapes(std::span<const TensorRef> inputs) const override {
    return {{std::ranges::count_if(inputs[0].as<float>(), [&](float x) { return is_kept(x); })}};
  }
  void run(std::span<const TensorRef> inputs,
           std::span<const MutableTensorRef> outputs) const override {
    std::ranges::copy_if(inputs[0].as<float>(), outputs[0].as<float>().begin(),
                         [&](float x) { return is_kept(x); });
  }

 private:
  [[nodiscard]] bool is_kept(float x) const {
    if (x < 0) throw std::domain_error("negative input");
    return x > threshold_;
  }

  float threshold_;
};

class Difference : public CustomOp {
 public:
  [[nodiscard]] std::vector<Dims> output_shapes(std::span<const TensorRef> inputs) const override {
    return {dims(inputs[0].shape)};
  }
  void run(std::span<const TensorRef> inputs,
           std::span<const MutableTensorRef> outputs) const override {
    std::ranges::transform(inputs[0].as<float>(), inputs[1].as<float>(),
                           outputs[0].as<float>().begin(), std::minus<>());
  }
};

Model with_custom_op(const std::string& name) {
  ModelFile file;
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_op(kCustom, {0, 1}, {2}, name).set_text(slot::op::kCustomOptions, "\x05");
  return load(file, {{"Difference", [](auto) { return std::make_unique<Difference>(); }},
                     {"Above",
                      [](std::span<const std::byte> options) {
                        return std::make_unique<Above>(std::to_integer<int>(options[0]));
                      }},
                     {"Null", [](auto) { return nullptr; }}});
}

TEST(CustomOp, Runs) {
  EXPECT_EQ(result_of(with_custom_op("Difference"), {1, 2}), (Floats{-9, -18}));
}

TEST(CustomOp, ReadsItsOptionsAndShapesItsOutputByData) {
  const Model model = with_custom_op("Above");
  EXPECT_EQ(result_of(model, {6, 7}), (Floats{6, 7}));
  EXPECT_EQ(result_of(model, {5, 7}), Floats{7});
}

TEST(CustomOp, FailuresAreErrorsThatNameIt) {
  expect_error([] { result_of(with_custom_op("Above"), {-1, 7}); }, "\"Above\": negative input");
  expect_refusal([] { with_custom_op("Null"); }, "gave no operator");
  expect_error([] { with_custom_op("Other"); }, "Other", ErrorCode::kUnsupported);
}

}  // namespace
}  // namespace neurun::test
