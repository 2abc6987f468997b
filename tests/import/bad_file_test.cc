#include <gtest/gtest.h>

#include <random>

#include "import/limits.h"
#include "import/model_file.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace std::string_literals;

TEST(BadFile, NamesAMissingOrEmptyFile) {
  TemporaryFolder folder;
  expect_error([&] { core::load_model(folder.path("absent")); }, "absent\": No such file",
               ErrorCode::kIo);
  expect_error([&] { core::load_model(folder.write("blank", "")); }, "blank\": the file is empty");
}

TEST(BadFile, SaysWhatAForeignFileLooksLike) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"1234ORTM", ".ort format"},
      {"\x89HDF\r\n\x1a\n\0\0"s, "HDF5"},
      {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
      {"\n\n<!DOCTYPE html>", "web page"},
      {std::string(257, 'x') + "ustar", "tar archive"},
      {"some other text", "it starts as none of them do"},
      {"PK\x03\x04 and no more", "zip archive is truncated"},
      {"TFL", "truncated"},
  };
  for (const auto& file : files) {
    expect_error([&] { core::load_model(shared(file.first)); }, file.second);
  }
}

TEST(BadFile, RefusesEveryTruncation) {
  const std::string whole = ModelFile().bytes();
  constexpr std::size_t kPadding = 4;
  for (std::size_t size = 1; size < whole.size() - kPadding; ++size) {
    SCOPED_TRACE(size);
    expect_error([&] { core::load_model(shared(whole.substr(0, size))); }, "truncated");
  }
}

TEST(BadFile, SurvivesDamagedBytes) {
  std::mt19937 random(seed());
  const std::string whole = ModelFile().bytes();
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = whole;
    for (int i = 0; i <= round % 3; ++i)
      damaged[random() % whole.size()] = static_cast<char>(random());
    try {
      core::load_model(shared(damaged));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(BadFile, ListsAllUnsupportedOperatorsAtOnce) {
  ModelFile file;
  for (const char* name : {"FlexErf", "Mine\n", "edgetpu-custom-op", "FlexErf"})
    file.add_op(kCustom, {0}, {}, name);
  file.add_op(164, {0}, {});
  file.add_op(4000, {0}, {});
  file.tensor(0).set(slot::tensor::kType, std::int8_t{14});
  for (
      const char* words :
      {R"(: STABLEHLO_DIVIDE, custom "FlexErf", custom "Mine\n", custom "edgetpu-custom-op", the builtin operator numbered 4000.)",
       "TFLITE_BUILTINS", "Coral Edge TPU", "can be registered", "the type variant"}) {
    expect_error([&] { (void)file.load(); }, words, ErrorCode::kUnsupported);
  }
}

TEST(BadFile, DoesNotMindAnUnsupportedCodeThatIsNotUsed) {
  ModelFile file;
  file.root.append(slot::model::kOperatorCodes).set(slot::operator_code::kCode, 4000);
  EXPECT_EQ(run(file.load()), (Floats{11, 22}));
}

struct Damage {
  std::string_view words;
  void (*apply)(ModelFile&);
};

void expect_refusals(std::initializer_list<Damage> damages,
                     ErrorCode code = ErrorCode::kInvalidModel) {
  for (const auto& [words, apply] : damages) {
    ModelFile file;
    apply(file);
    expect_error([&] { (void)file.load(); }, words, code);
  }
}

TEST(BadFile, RefusesFieldsOfALaterSchema) {
  expect_refusals(
      {
          {"field 10 of Model", [](ModelFile& f) { f.root.set(slot::model::kKnown, 1); }},
          {"field 4 of OperatorCode",
           [](ModelFile& f) { f.code().set(slot::operator_code::kKnown, 1); }},
          {"field 6 of SubGraph",
           [](ModelFile& f) { f.subgraph().set(slot::subgraph::kKnown, 1); }},
          {"field 3 of Buffer", [](ModelFile& f) { f.buffer().set(slot::buffer::kKnown, 1); }},
          {"field 40 of Tensor", [](ModelFile& f) { f.tensor(0).set(40, 1); }},
          {"field 7 of QuantizationParameters",
           [](ModelFile& f) {
             f.tensor(0).table(slot::tensor::kQuantization).set(slot::quantization::kKnown, 1);
           }},
          {"(ADD): it is of version 7 and sets field 14 of Operator",
           [](ModelFile& f) {
             f.code().set(slot::operator_code::kVersion, 7);
             f.op().set(slot::op::kKnown, 1);
           }},
          {"field 0 of its options",
           [](ModelFile& f) {
             f.op().set(slot::op::kSecondOptionsType, std::uint8_t{99});
             f.op().table(slot::op::kSecondOptionsType + 1).set(0, 1);
           }},
          {"only constants can be sparse",
           [](ModelFile& f) {
             f.tensor(0).table(slot::tensor::kSparsity).append(slot::sparsity::kLevels);
           }},
      },
      ErrorCode::kUnsupported);
}

TEST(BadFile, RefusesBadStructure) {
  expect_refusals({
      {"no subgraph", [](ModelFile& f) { f.root.lists.erase(slot::model::kSubgraphs); }},
      {"operator code 1 does not exist", [](ModelFile& f) { f.op().set(slot::op::kCode, 1); }},
      {"operation 0 (ADD): tensor 3 does not exist",
       [](ModelFile& f) { f.op().set(slot::op::kInputs, Ints{0, 3}); }},
      {"tensor -2 does not exist",
       [](ModelFile& f) { f.op().set(slot::op::kInputs, Ints{0, -2}); }},
      {"tensor -1 does not exist", [](ModelFile& f) { f.op().set(slot::op::kOutputs, Ints{-1}); }},
      {"tensor 9 does not exist",
       [](ModelFile& f) { f.subgraph().set(slot::subgraph::kOutputs, Ints{9}); }},
      {"defined twice", [](ModelFile& f) { f.add_op(kNeg, {0}, {2}); }},
      {"cycle", [](ModelFile& f) { f.op().set(slot::op::kInputs, Ints{0, 2}); }},
      {"subgraph 1 does not exist",
       [](ModelFile& f) {
         f.root.append(slot::model::kSignatures).set(slot::signature::kSubgraph, 1);
       }},
  });
}

TEST(BadFile, RefusesBadTensors) {
  expect_refusals({
      {"buffer 5 does not exist", [](ModelFile& f) { f.tensor(1).set(slot::tensor::kBuffer, 5); }},
      {"needs 8 bytes, but its buffer has 3", [](ModelFile& f) { f.store(kFloat32, {2}, "abc"); }},
      {"no operation computes it", [](ModelFile& f) { f.tensor(1).set(slot::tensor::kBuffer, 0); }},
      {"cannot have the shape [?]", [](ModelFile& f) { f.store(kFloat32, {-1}, "abcd"); }},
      {"operation 0", [](ModelFile& f) { f.tensor(0).set(slot::tensor::kShape, Ints{3}); }},
      {"3 scales",
       [](ModelFile& f) {
         f.store(kInt8, {2}, "ab")
             .table(slot::tensor::kQuantization)
             .set(slot::quantization::kScales, Floats{1, 2, 3});
       }},
  });
}

TEST(BadFile, NamesWhatIsNotSupported) {
  expect_refusals(
      {
          {"version 2 of the schema", [](ModelFile& f) { f.root.set(slot::model::kVersion, 2); }},
          {"complex128", [](ModelFile& f) { f.store(11, {1}, std::string(16, 'x')); }},
          {"type numbered -2", [](ModelFile& f) { f.store(-2, {32}, std::string(18, 'x')); }},
          {"only constants can be of the type int4",
           [](ModelFile& f) { f.tensor(0).set(slot::tensor::kType, kInt4); }},
          {"separate file",
           [](ModelFile& f) { f.tensor(1).set(slot::tensor::kExternalBuffer, 1); }},
          {"compressed weights",
           [](ModelFile& f) {
             f.identifier = "CIR0";
             f.tensor(1).set(slot::tensor::kCircleCompression, std::uint8_t{1});
           }},
      },
      ErrorCode::kUnsupported);
}

TEST(BadFile, RefusesWhatIsPastALimit) {
  expect_refusals({
      {"rank 13; the limit is 12",
       [](ModelFile& f) { f.tensor(0).set(slot::tensor::kShape, Ints(13, 1)); }},
      {"elements", [](ModelFile& f) { f.tensor(0).set(slot::tensor::kShape, Ints(4, 1 << 30)); }},
      {"tensors; the limit is", [](ModelFile& f) { f.tensor(2).repeats = core::limits::kTensors; }},
      {"operators; the limit is",
       [](ModelFile& f) { f.op().repeats = core::limits::kOperators + 1; }},
      {"subgraphs; the limit is",
       [](ModelFile& f) { f.subgraph().repeats = core::limits::kSubgraphs + 1; }},
      {"repeats its own contents",
       [](ModelFile& f) {
         f.tensor(2).set_text(slot::tensor::kName, std::string(100'000, 'x')).repeats = 100'000;
       }},
  });
}

}  // namespace
}  // namespace neurun::test
