// The ways in which constants are stored. The model adds its input to them.
#include <gtest/gtest.h>

#include "import/model_file.h"

namespace neurun::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

Floats constant_of(const ModelFile& file, std::size_t memory_limit = 0) {
  ModelFile broadcasting = file;
  broadcasting.tensor(0).set(slot::tensor::kShape, Ints{1});
  return run(broadcasting.load(), {0}, memory_limit);
}

TEST(Weights, UnpacksSmallIntegersLowBitsFirst) {
  const auto unpacked = [](std::int8_t type, const Ints& shape, const char* identifier = "TFL3") {
    ModelFile file;
    file.identifier = identifier;
    file.store(type, shape, bytes_of(Bytes{0x7E, 0x08}))
        .table(slot::tensor::kQuantization)
        .set(slot::quantization::kScales, Floats{1});
    file.dequantize_constant();
    return constant_of(file);
  };
  EXPECT_EQ(unpacked(kInt4, {3}), (Floats{-2, 7, -8}));
  EXPECT_EQ(unpacked(20, {3}), (Floats{14, 7, 8}));
  EXPECT_EQ(unpacked(-1, {3}, "CIR0"), (Floats{14, 7, 8}));
  EXPECT_EQ(unpacked(19, {6}), (Floats{-2, -1, -1, 1, 0, -2}));
  expect_error([&] { unpacked(kInt4, {5}); }, "need 3 bytes");
}

TEST(Weights, DequantizesBlocks) {
  ModelFile file;
  file.add_tensor(kFloat32, {2, 2}, bytes_of(Floats{1, 10, 100, 1000}));
  file.add_tensor(kInt8, {2, 2}, bytes_of(Bytes{0, 1, 2, 3}));
  Flat& quantization = file.store(kInt8, {2, 4}, bytes_of(Bytes{1, 2, 3, 4, 5, 6, 7, 8}))
                           .table(slot::tensor::kQuantization);
  Flat& blocks = quantization.set(slot::quantization::kDetailsType, std::uint8_t{2})
                     .table(slot::quantization::kDetails);
  blocks.set(slot::blocks::kScales, 3)
      .set(slot::blocks::kZeroPoints, -1)
      .set(slot::blocks::kSize, 2);
  EXPECT_EQ(constant_of(file), (Floats{1, 2, 30, 40, 500, 600, 7000, 8000}));
  blocks.set(slot::blocks::kZeroPoints, 4);
  EXPECT_EQ(constant_of(file), (Floats{1, 2, 20, 30, 300, 400, 4000, 5000}));
  blocks.set(slot::blocks::kSize, 4);
  expect_error([&] { constant_of(file); }, "2 blocks but 4 scales");
  blocks.set(slot::blocks::kSize, 0);
  expect_error([&] { constant_of(file); }, "do not fit");
  blocks.set(slot::blocks::kSize, 2).set(slot::blocks::kScales, 0);
  expect_error([&] { constant_of(file); }, "no plain constants");

  quantization.set(slot::quantization::kDetailsType, std::uint8_t{3});
  blocks.set(slot::blocks::kScales, 3)
      .set(slot::blocks::kZeroPoints, -1)
      .set(slot::blocks::kSize, 0)
      .set(slot::blocks::kShape, Ints{1});
  EXPECT_EQ(constant_of(file), (Floats{1, 20, 300, 4000, 5, 60, 700, 8000}));
}

TEST(Weights, DequantizesGgmlBlocks) {
  const std::string two = bytes_of(Bytes{0x00, 0x40});
  ModelFile file;
  file.identifier = "CIR0";
  file.store(-2, {32}, two + std::string(16, '\x1B'));
  Floats expected(16, 6);
  expected.resize(32, -14);
  EXPECT_EQ(constant_of(file), expected);
  file.store(-4, {32}, two + std::string(32, '\xFD'));
  EXPECT_EQ(constant_of(file), Floats(32, -6));
  file.store(-4, {64}, two + std::string(32, '\xFD'));
  expect_error([&] { constant_of(file); }, "need 68 bytes");
}

/// A matrix of {1, 2, 3} whose inner level is compressed.
ModelFile sparse_file(const Ints& shape, const Ints& order, const Ints& segments,
                      const Ints& indexes) {
  ModelFile file;
  Flat& sparsity =
      file.store(kFloat32, shape, bytes_of(Floats{1, 2, 3})).table(slot::tensor::kSparsity);
  sparsity.set(slot::sparsity::kTraversalOrder, order).append(slot::sparsity::kLevels);
  Flat& inner = sparsity.append(slot::sparsity::kLevels).set(slot::level::kFormat, std::uint8_t{1});
  for (const auto& [type_slot, values] :
       {std::pair{slot::level::kSegmentsType, segments}, {slot::level::kIndexesType, indexes}}) {
    inner.set(type_slot, std::uint8_t{1}).table(type_slot + 1).set(0, values);
  }
  return file;
}

TEST(Weights, DensifiesByRowsAndByColumns) {
  EXPECT_EQ(constant_of(sparse_file({2, 3}, {0, 1}, {0, 2, 3}, {0, 2, 1})),
            (Floats{1, 0, 2, 0, 3, 0}));
  EXPECT_EQ(constant_of(sparse_file({2, 3}, {1, 0}, {0, 2, 2, 3}, {0, 1, 1})),
            (Floats{1, 0, 0, 2, 0, 3}));
}

TEST(Weights, RefusesMalformedSparseIndexes) {
  const auto refused = [](const Ints& order, const Ints& segments, const Ints& indexes,
                          std::string_view words) {
    expect_error([&] { constant_of(sparse_file({2, 3}, order, segments, indexes)); }, words);
  };
  refused({0, 1}, {0, 2, 3}, {0, 3, 1}, "sparse index 3");
  refused({0, 1}, {0, 2, 3}, {0, -1, 1}, "sparse index -1");
  refused({0, 1}, {0, 2}, {0, 2, 1}, "too few sparse segments");
  refused({0, 1}, {0, 2, 4}, {0, 2, 1}, "from 2 to 4 is malformed");
  refused({0, 1}, {0, 2, 4}, {0, 2, 0, 1}, "more than the 3 stored");
  refused({1, 1}, {0, 2, 3}, {0, 2, 1}, "repeat axis 1");
  refused({0, 2}, {0, 2, 3}, {0, 2, 1}, "has no axis");
  refused({0}, {0, 2, 3}, {0, 2, 1}, "do not fit");
}

TEST(Weights, DecodesWithinTheMemoryLimit) {
  const ModelFile file = sparse_file({1, 1 << 30}, {0, 1}, {0, 3}, {0, 1, 2});
  expect_error([&] { constant_of(file, std::size_t{1} << 20U); }, "out of memory",
               ErrorCode::kOutOfMemory);
}

TEST(Weights, ReadsEarlyHybridWeightsAsSigned) {
  ModelFile file;
  file.code().set(slot::operator_code::kCode, std::int32_t{kFullyConnected});
  file.store(kUInt8, {1, 2}, bytes_of(Bytes{0xFF, 3}))
      .table(slot::tensor::kQuantization)
      .set(slot::quantization::kScales, Floats{0.5});
  EXPECT_EQ(run(file.load(), {127, 1}), Floats{-62});
}

TEST(Weights, ReadsStrings) {
  const auto load = [](const Ints& header, std::int32_t count = 2) {
    ModelFile file;
    file.add_tensor(kString, {count}, bytes_of(header) + "hello");
    return file.load();
  };
  const core::Model model = load({2, 16, 16, 21});
  const auto strings = model.graphs[0].value(3).view().as<std::string_view>();
  EXPECT_EQ(strings[0], "");
  EXPECT_EQ(strings[1], "hello");
  expect_error([&] { load({2, 16, 16, 22}); }, "outside");
  expect_error([&] { load({2, 18, 16, 21}); }, "outside");
  expect_error([&] { load({2, 16, 16, 21}, 3); }, "3 strings");
}

}  // namespace
}  // namespace neurun::test
