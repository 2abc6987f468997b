#include <gtest/gtest.h>
#include <minizip/zip.h>

#include <filesystem>

#include "base/file.h"
#include "import/model_file.h"

namespace neurun::test {
namespace {

using Files = std::map<std::string, std::string>;

Files package_with(const std::string& manifest) {
  return {{"metadata/MANIFEST", manifest}, {"add.tflite", ModelFile().bytes()}};
}

Files single_package() {
  return package_with(R"({"models": ["add.tflite"], "model-types": ["tflite"]})");
}

Files connected_package(const std::string& wiring) {
  return package_with(R"({"models": ["add.tflite", "./add.tflite"], )" + wiring + "}");
}

core::Model load_folder(const Files& files) {
  TemporaryFolder folder;
  for (const auto& [name, contents] : files) folder.write(name, contents);
  return core::load_model(folder.path());
}

std::string zipped(const Files& files, const std::string& root = "") {
  const TemporaryFolder folder;
  zipFile archive = zipOpen(folder.path("a.zip").c_str(), APPEND_STATUS_CREATE);
  for (const auto& [name, contents] : files) {
    zipOpenNewFileInZip(archive, (root + name).c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr,
                        Z_DEFLATED, Z_DEFAULT_COMPRESSION);
    zipWriteInFileInZip(archive, contents.data(), static_cast<unsigned>(contents.size()));
  }
  EXPECT_EQ(zipClose(archive, nullptr), ZIP_OK);
  const core::SharedBytes bytes = core::File::open(folder.path("a.zip"));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void expect_package_error(const Files& files, std::string_view words,
                          ErrorCode code = ErrorCode::kInvalidModel) {
  expect_error([&] { load_folder(files); }, words, code);
  expect_error([&] { core::load_model(shared(zipped(files))); }, words, code);
}

TEST(Nnpackage, LoadsFromAFolderAndFromAnArchive) {
  EXPECT_EQ(run(load_folder(single_package())), (Floats{11, 22}));
  for (const char* root : {"", "package/"}) {
    EXPECT_EQ(run(core::load_model(shared(zipped(single_package(), root)))), (Floats{11, 22}));
  }
}

TEST(Nnpackage, TurnsItsConfigFileIntoOptions) {
  Files files = package_with(R"({"models": ["add.tflite"], "configs": ["a.cfg"]})");
  files["metadata/a.cfg"] =
      "# EXECUTOR=Parallel\nBACKENDS=\"trix;acl_neon;reference\"\r\n\n EXECUTOR = Linear # plain\n"
      "NUM_THREADS=2\nTRACE_FILEPATH=/tmp/trace\nnoise";
  const std::vector<std::pair<std::string, std::string>> options = {
      {"backends", "cpu,reference"}, {"executor", "linear"}, {"threads", "2"}};
  EXPECT_EQ(load_folder(files).default_options, options);
  files["metadata/a.cfg"] = "\uFEFFbackends=CPU;Reference\rexecutor=LINEAR\rNum_Threads=2\r";
  EXPECT_EQ(load_folder(files).default_options, options);
}

TEST(Nnpackage, ConnectsModelsInAnyOrder) {
  const Files files = connected_package(R"("pkg-inputs": ["1:0:0"], "pkg-outputs": ["0:0:0"],
                                          "model-connect": [{"from": "1:0:0", "to": ["0:0:0"]}])");
  EXPECT_EQ(run(load_folder(files)), (Floats{21, 42}));
}

TEST(Nnpackage, QuantizesBetweenModelsThatDisagree) {
  ModelFile quantized;
  quantized.tensor(0)
      .set(slot::tensor::kType, kInt8)
      .table(slot::tensor::kQuantization)
      .set(slot::quantization::kScales, Floats{5});
  quantized.code().set(slot::operator_code::kCode, std::int32_t{kDequantize});
  quantized.op().set(slot::op::kInputs, Ints{0});
  Files files = package_with(R"({"models": ["add.tflite", "coarse.tflite"], "pkg-inputs": ["0:0:0"],
      "pkg-outputs": ["1:0:0"], "model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}]})");
  files["coarse.tflite"] = quantized.bytes();
  EXPECT_EQ(run(load_folder(files)), (Floats{10, 20}));
}

TEST(Nnpackage, RefusesBadConnections) {
  const Files wirings = {
      {R"("pkg-inputs": ["0:0:0", "1:0:0"])", "needs pkg-outputs"},
      {R"("pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"])", "nothing feeds the input 1:0:0"},
      {R"("pkg-inputs": ["0:0:0", "0:0:0"])", "fed twice"},
      {R"("pkg-inputs": ["2:0:0"])", "no input 2:0:0"},
      {R"("pkg-outputs": ["0:0:1"])", "no output 0:0:1"},
      {R"("pkg-inputs": ["0:0"])", "not model:subgraph:index"},
      {R"("pkg-outputs": ["0:0:0"], "model-connect": [{"from": "0:0:0", "to": ["0:0:0", "1:0:0"]}])",
       "cycle"},
  };
  for (const auto& [wiring, words] : wirings)
    expect_package_error(connected_package(wiring), words);
}

TEST(Nnpackage, RefusesABadManifest) {
  expect_package_error({{"add.tflite", ModelFile().bytes()}}, "has no metadata/MANIFEST");
  expect_package_error(package_with(R"({"models" ["add.tflite"]})"),
                       "MANIFEST\": it is not valid JSON");
  expect_package_error(package_with(R"({"models": 3})"), "expected form");
  expect_package_error(
      package_with(R"({"models": )" + std::string(50'000, '[') + std::string(50'000, ']') + "}"),
      "expected form");
  expect_package_error(package_with("{}"), "lists no models");
  expect_package_error(package_with(std::string(1'100'000, ' ')), "past the limit");
  expect_package_error(package_with(R"({"models": ["metadata/MANIFEST"]})"), "looks like JSON");
  expect_package_error(package_with(R"({"models": ["a"], "model-types": ["tvn"]})"), "\"tvn\"",
                       ErrorCode::kUnsupported);
}

TEST(Nnpackage, CannotNameAPathOutsideItself) {
  TemporaryFolder folder;
  const std::string outside = folder.write("outside.tflite", ModelFile().bytes());
  folder.write("package/add.tflite", ModelFile().bytes());
  std::filesystem::create_symlink(outside, folder.path("package/link"));
  for (const std::string& entries : std::vector<std::string>{
           R"("models": ["../outside.tflite"])", R"("models": ["a/../../outside.tflite"])",
           R"("models": [")" + outside + R"("])", R"("models": ["link"])",
           R"("models": ["add.tflite"], "configs": ["../../outside.tflite"])"}) {
    folder.write("package/metadata/MANIFEST", "{" + entries + "}");
    expect_error([&] { core::load_model(folder.path("package")); }, "leads outside the package");
  }
}

TEST(Nnpackage, RefusesAnArchiveThatLiesOrUnpacksTooLarge) {
  // Changes a field of the first file, in its own header and in the directory.
  const auto load_with = [](std::size_t field, std::int32_t value) {
    std::string archive = zipped(single_package());
    for (const std::size_t at : {field, archive.find("PK\x01\x02") + field + 2}) {
      archive.replace(at, 4, bytes_of(Ints{value}));
    }
    core::load_model(shared(archive));
  };
  constexpr std::size_t kChecksum = 14;
  constexpr std::size_t kSize = 22;
  expect_error([&] { load_with(kSize, 2'000'000'000); }, "unpacks to more than the limit");
  expect_error([&] { load_with(kSize, 20); }, "damaged");
  expect_error([&] { load_with(kChecksum, 1); }, "damaged");
}

}  // namespace
}  // namespace neurun::test
