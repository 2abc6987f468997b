#include <gtest/gtest.h>

#include <random>

#include "base/file.h"
#include "base/lazy_storage.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"
#include "ops/nn/convolution.h"
#include "ops/tensor/gather.h"
#include "support/environment.h"
#include "support/test_graph.h"
#include "tensor/values.h"
#include "weights/dense_file.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

constexpr std::int64_t kRows = 11200;
constexpr std::int64_t kRowSize = 256;

/// Random stored weights that count how many of their bytes are read.
class Compact {
 public:
  Compact() : random_(seed()) {}

  ValueId halves() {
    return g.add(ops::Dequantize{}, {stored({DType::kFloat16, {kRows, kRowSize}}, 2)}, floats({}));
  }
  ValueId ggml(std::int32_t bits) {
    const ops::DequantizeGgml op{bits == 4 ? "q4_0" : "q8_0", {kRows, kRowSize}};
    passes = 3;  // Its scales, which lie among its codes, are surveyed and then packed.
    return g.add(op, {stored({DType::kUInt8, {op.stored_bytes()}}, 2 + 4 * bits)}, floats({}));
  }
  ValueId blocks_of_nibbles(std::int64_t height) {
    if (height > 1) held_size = sizeof(float);
    const ValueId packed = stored({DType::kUInt8, {kRows * kRowSize / 2}}, 0);
    const ValueId bytes =
        g.add(ops::UnpackBits{4, {kRows, kRowSize}}, {packed}, TensorType{DType::kInt8});
    const ValueId scales = stored({DType::kFloat16, {kRows / height * kRowSize / 32}}, 2);
    return g.add(ops::DequantizeBlocks{{height, 32}}, {bytes, scales}, floats({}));
  }
  ValueId bytes_by_row() {
    core::Quantization::PerAxis each{0, {}, std::vector<std::int32_t>(kRows)};
    for (int row = 0; row < kRows; ++row)
      each.scales.push_back(0x1p-14F * static_cast<float>(row + 1));
    const core::Quantization quant{.per_axis =
                                       std::make_shared<const core::Quantization::PerAxis>(each)};
    return g.add(ops::Dequantize{}, {stored({DType::kInt8, {kRows, kRowSize}, quant}, 0)},
                 floats({}));
  }

  TestGraph g;
  std::size_t stored_bytes = 0;
  std::size_t passes = 1;
  /// The most bytes that a weight may take in memory.
  std::size_t held_size = 2;
  std::shared_ptr<std::size_t> bytes_read = std::make_shared<std::size_t>();

 private:
  /// A small float16 starts each block of so many bytes, if that is not zero.
  ValueId stored(const TensorType& type, std::size_t block) {
    std::vector<std::byte> bytes(type.bytes());
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
    for (std::size_t at = 1; block != 0 && at < bytes.size(); at += block)
      bytes[at] &= std::byte{0xAB};
    stored_bytes += bytes.size();
    const SharedBytes plain(std::move(bytes));
    const auto copy = [plain, count = bytes_read](std::size_t offset, std::span<std::byte> into) {
      *count += into.size();
      std::copy_n(plain.data() + offset, into.size(), into.data());
    };
    return g.graph().add_value(
        {.type = type, .constant = derive_bytes({"counted", {plain}, plain.size(), 1}, copy)});
  }

  std::mt19937 random_;
};

void for_each_form(const std::function<void(Compact&, ValueId)>& check) {
  const std::vector<std::function<ValueId(Compact&)>> forms{
      &Compact::halves,
      [](Compact& c) { return c.ggml(4); },
      [](Compact& c) { return c.ggml(8); },
      [](Compact& c) { return c.blocks_of_nibbles(1); },
      [](Compact& c) { return c.blocks_of_nibbles(2); },
      &Compact::bytes_by_row};
  for (std::size_t i = 0; i < forms.size(); ++i) {
    SCOPED_TRACE(i);
    Compact compact;
    check(compact, forms[i](compact));
  }
}

template <class T>
std::vector<double> result_of(const std::shared_ptr<CompiledModel>& model, const Shape& shape,
                              const std::vector<T>& elements) {
  const Argument input{shape, reinterpret_cast<const std::byte*>(elements.data())};
  Instance instance(model);
  instance.run(0, {&input, 1});
  return read_reals(instance.output(0, 0));
}

std::shared_ptr<CompiledModel> as_it_stands(const Model& model) {
  return std::make_shared<CompiledModel>(
      model, CompileSettings{.placement = {{make_reference_backend()}}, .optimize = false});
}

TEST(CompactWeights, AreHeldOnlyAsPackedAndStayNarrow) {
  for_each_form([](Compact& compact, ValueId weights) {
    TestGraph& g = compact.g;
    const ValueId x = g.input(floats({Shape::kUnknown, kRowSize}));
    const Model model = g.model({g.add(ops::FullyConnected{}, {x, weights})});
    const auto compiled = on_cpu(model);
    EXPECT_EQ(*compact.bytes_read, 0);

    // Each output is then one weight, exactly.
    Floats unit(3 * kRowSize);
    unit[5] = unit[kRowSize + 100] = unit.back() = 1;
    const std::vector<double> ours = result_of(compiled, {3, kRowSize}, unit);
    const std::size_t read = *compact.bytes_read;
    EXPECT_GE(read, compact.stored_bytes);
    EXPECT_LT(read, compact.stored_bytes * compact.passes + compact.stored_bytes / 2);
    EXPECT_LT(compiled->budget()->used(), kRows * kRowSize * compact.held_size * 11 / 10);
    for (const int rows : {1, 2, 3}) result_of(compiled, {rows, kRowSize}, unit);
    EXPECT_EQ(*compact.bytes_read, read);
    EXPECT_EQ(ours, result_of(as_it_stands(model), {3, kRowSize}, unit));
  });
}

TEST(CompactWeights, OfATableAreDecodedOnlyWhereItIsLookedUp) {
  for_each_form([](Compact& compact, ValueId table) {
    TestGraph& g = compact.g;
    const Model model = g.model({g.add(ops::Gather{}, {table, g.input({DType::kInt32, {3}})})});
    const auto compiled = on_cpu(model);
    const Ints rows{kRows - 1, 0, 5351};
    const std::vector<double> ours = result_of(compiled, {3}, rows);
    const std::size_t read = *compact.bytes_read;
    EXPECT_LT(read, compact.stored_bytes / 10);
    EXPECT_EQ(result_of(compiled, {3}, rows), ours);
    EXPECT_EQ(*compact.bytes_read, read);
    EXPECT_EQ(ours, result_of(as_it_stands(model), {3}, rows));
  });
}

TEST(LargeTable, IsNotKeptWholeHoweverManyRowsAreRead) {
  constexpr std::size_t kRow = 4096;
  constexpr std::size_t kCount = 4096;
  std::string contents;
  for (std::size_t row = 0; row < kCount; ++row)
    contents.append(kRow, static_cast<char>(row % 101));
  const TemporaryFolder folder;
  const SharedBytes table = File::open(folder.write("table", contents));
  std::vector<std::byte> spare(kRow);
  std::size_t kept = 0;
  for (std::size_t turn = 0; turn < 2 * kCount; ++turn) {
    const std::size_t row = turn % kCount;
    const std::byte* found = ByteReader::look_up(table, row * kRow, spare);
    ASSERT_EQ(std::count(found, found + kRow, static_cast<std::byte>(row % 101)), kRow);
    kept += found != spare.data() ? 1 : 0;
  }
  EXPECT_EQ(kept, kCount);  // Half of the rows, in each of two rounds.
}

TEST(Identity, TellsRangesAndRecipesApart) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model.tflite", dense_file(1));
  const auto weights = [&] { return *load_model(path).graphs[0].value(1).constant; };
  EXPECT_EQ(weights().identity().digest, weights().identity().digest);
  EXPECT_EQ(weights().identity().scope, Identity::Scope::kModel);
  EXPECT_NE(weights().slice(0, 400).identity().digest, weights().slice(4, 400).identity().digest);
  const std::array sources{weights(), shared(std::string(1000, 'x'))};
  EXPECT_NE(derived_identity("a", sources).digest, derived_identity("b", sources).digest);
  EXPECT_EQ(derived_identity("a", sources).scope, Identity::Scope::kProcess);
}

}  // namespace
}  // namespace neurun::test
