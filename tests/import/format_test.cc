#include <flatbuffers/flexbuffers.h>
#include <gtest/gtest.h>

#include <fstream>

#include "import/model_file.h"
#include "import/tflite/flex_options.h"
#include "ops/math/binary.h"

namespace neurun::test {
namespace {

using core::Shape;

const Floats kSum = {11, 22};

std::string_view first_operation(const core::Model& model) {
  return model.graphs[0].node(0).op.name();
}

TEST(Format, KeepsTheFilesIndexesAndNames) {
  ModelFile file;
  file.tensor(2).set_text(slot::tensor::kName, "sum");
  file.add_tensor(kFloat32, {2});
  file.add_op(kNeg, {2}, {3});
  const core::Model model = file.load();
  const core::Graph& graph = model.graphs[0];
  EXPECT_EQ(graph.value(2).name, "sum");
  EXPECT_EQ(graph.node(graph.producer(3)).origin, 1U);
  EXPECT_EQ(run(model), kSum);
}

TEST(Format, ReadsOldAndNewOperatorCodes) {
  const auto negation_with = [](std::int8_t old_code, std::int32_t code) {
    ModelFile file;
    file.op().set(slot::op::kInputs, Ints{0});
    file.code().set(slot::operator_code::kOldCode, old_code).set(slot::operator_code::kCode, code);
    return run(file.load(), {-20, 20});
  };
  EXPECT_EQ(negation_with(kNeg, 0), (Floats{20, -20}));
  EXPECT_EQ(negation_with(0, kNeg), (Floats{20, -20}));
  EXPECT_EQ(negation_with(127, kGelu), (Floats{0, 20}));
}

TEST(Format, ReadsCirclesNegativeCodesFromEitherField) {
  for (const auto& [old_code, code] : {std::pair{-2, 0}, {0, -2}, {-2, -2}, {-2, 254}}) {
    ModelFile file;
    file.identifier = "CIR0";
    file.root.set(slot::model::kVersion, 0);
    file.tensor(0).set(slot::tensor::kShape, Ints{1, 3, 3, 2});
    file.code()
        .set(slot::operator_code::kOldCode, static_cast<std::int8_t>(old_code))
        .set(slot::operator_code::kCode, code);
    EXPECT_EQ(first_operation(file.load()), "InstanceNorm");
  }
}

TEST(Format, SharesAlignedWeightsAndCopiesOthers) {
  for (std::size_t shift = 0; shift < 4; ++shift) {
    const core::SharedBytes whole = shared(std::string(shift, ' ') + ModelFile().bytes());
    const core::Model model = core::load_model(whole.slice(shift, whole.size() - shift));
    const std::byte* weights = model.graphs[0].value(1).view().data();
    EXPECT_EQ(weights >= whole.data() && weights < whole.data() + whole.size(), shift == 0);
    EXPECT_EQ(run(model), kSum);
  }
}

TEST(Format, IgnoresAppendedBytes) {
  EXPECT_EQ(run(core::load_model(shared(ModelFile().bytes() + "PK\x03\x04 labels.txt"))), kSum);
}

TEST(Format, ReadsBuffersByOffsetPastFourGigabytes) {
  constexpr std::uint64_t kOffset = (std::uint64_t{1} << 32U) + 1;
  ModelFile file;
  file.buffer() =
      Flat().set(slot::buffer::kOffset, kOffset).set(slot::buffer::kOffset + 1, std::uint64_t{8});
  TemporaryFolder folder;
  const std::string path = folder.write("large.tflite", file.bytes());
  expect_error([&] { core::load_model(path); }, "truncated");
  // The gap takes no room on disk.
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(kOffset)
      << bytes_of(Floats{10, 20});
  EXPECT_EQ(run(core::load_model(path)), kSum);
}

TEST(Format, TakesUnknownExtentsFromTheSignature) {
  ModelFile file;
  file.tensor(0)
      .set(slot::tensor::kShape, Ints{1, 2})
      .set(slot::tensor::kShapeSignature, Ints{-1, 2});
  const core::Value input = file.load().graphs[0].value(0);
  EXPECT_EQ(input.type.shape, (Shape{-1, 2}));
  EXPECT_EQ(input.default_shape, (Shape{1, 2}));
}

TEST(Format, TellsAScalarFromAnUnknownRank) {
  ModelFile file;
  file.tensor(0).set(slot::tensor::kShape, Ints{});
  EXPECT_FALSE(file.load().graphs[0].type(0).shape.has_rank());
  file.tensor(0).set(slot::tensor::kHasRank, std::uint8_t{1});
  EXPECT_EQ(file.load().graphs[0].type(0).shape, Shape{});
}

TEST(Format, DoesNotTrustDeclaredShapesOrStrayData) {
  for (const Ints& shape : {Ints{}, Ints{0}, Ints{7, 7}, Ints{-1}}) {
    ModelFile file;
    file.tensor(2).set(slot::tensor::kShape, shape).set(slot::tensor::kBuffer, 1);
    file.tensor(2).table(slot::tensor::kQuantization).set(slot::quantization::kScales, Floats{3});
    EXPECT_EQ(run(file.load()), kSum);
  }
}

TEST(Format, ReadsSignaturesAndMetadata) {
  ModelFile file;
  Flat& signature =
      file.root.append(slot::model::kSignatures).set_text(slot::signature::kName, "serve");
  signature.append(slot::signature::kInputs).set_text(slot::port::kName, "x");
  signature.append(slot::signature::kOutputs)
      .set_text(slot::port::kName, "y")
      .set(slot::port::kTensor, 2);
  file.root.append(slot::model::kBuffers).set_text(slot::buffer::kData, "1.5.0");
  file.root.append(slot::model::kMetadata)
      .set_text(slot::metadata::kName, "version")
      .set(slot::metadata::kBuffer, 2);
  const core::Model model = file.load();
  EXPECT_EQ(model.signatures.at(0).name, "serve");
  EXPECT_EQ(model.signatures[0].inputs.at(0).name, "x");
  EXPECT_EQ(model.signatures[0].outputs.at(0).value, 2U);
  EXPECT_EQ(model.metadata.at(0).first, "version");
  EXPECT_EQ(model.metadata[0].second.size(), 5U);
}

TEST(Format, ReadsAVariableTensorAsZerosAtFirst) {
  ModelFile file;
  file.tensor(1).set(slot::tensor::kBuffer, 0).set(slot::tensor::kIsVariable, std::uint8_t{1});
  EXPECT_EQ(run(file.load()), (Floats{1, 2}));
  file.subgraph().set(slot::subgraph::kOutputs, Ints{1});
  EXPECT_EQ(run(file.load()), (Floats{0, 0}));
}

TEST(Format, CallsAnotherSubgraph) {
  ModelFile file;
  const Flat callee = file.subgraph();
  file.root.append(slot::model::kSubgraphs) = callee;
  file.subgraph().lists.erase(slot::subgraph::kOperators);
  file.add_op(kCall, {0}, {2}).set(slot::op::kOptionsType, std::uint8_t{16});
  file.op().table(slot::op::kOptionsType + 1).set(0, 1);
  EXPECT_EQ(run(file.load()), kSum);
  file.op().table(slot::op::kOptionsType + 1).set(0, 0);
  expect_error([&] { (void)file.load(); }, "recursion");
  file.op().table(slot::op::kOptionsType + 1).set(0, 2);
  expect_error([&] { (void)file.load(); }, "subgraph 2 does not exist");
}

TEST(CustomOperators, GetTheirOptionsAndComeBeforeOurs) {
  for (const std::string name : {"Mine", "MaxUnpooling2D"}) {
    ModelFile file;
    file.code()
        .set(slot::operator_code::kCode, std::int32_t{kCustom})
        .set_text(slot::operator_code::kCustomName, name);
    file.op().set_text(slot::op::kCustomOptions, "abc");
    const auto make = [](std::span<const std::byte> options) {
      EXPECT_EQ(options.size(), 3U);
      return core::ops::Binary{core::ops::BinaryKind::kMul};
    };
    EXPECT_EQ(run(file.load({{name, make}})), (Floats{10, 40}));
  }
}

std::string flex_map() {
  flexbuffers::Builder builder;
  builder.Map([&] {
    builder.Int("count", 7);
    builder.Float("ratio", 0.5F);
    builder.Bool("fast", true);
    builder.Double("huge", 1e30);
    builder.String("name", "seven");
  });
  builder.Finish();
  return bytes_of(builder.GetBuffer());
}

TEST(CustomOperators, ReadFlexBuffersMaps) {
  const core::tflite::FlexOptions options(shared(flex_map()).span());
  EXPECT_EQ(options.integer("count"), 7);
  EXPECT_EQ(options.real("ratio"), 0.5);
  EXPECT_TRUE(options.flag("fast"));
  EXPECT_FALSE(options.has("absent"));
  EXPECT_EQ(options.integer("absent", 3), 3);
  expect_error([&] { (void)options.integer("huge"); }, "out of range");
  expect_error([&] { (void)options.real("name"); }, "no number");
  expect_error([] { core::tflite::FlexOptions(shared("text").span()); }, "no FlexBuffers map");
}

}  // namespace
}  // namespace neurun::test
