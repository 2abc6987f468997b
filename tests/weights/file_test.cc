#include "base/file.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/failure.h"
#include "weights/dense_file.h"

namespace neurun::test {
namespace {

class ChangedFile : public testing::Test {
 protected:
  [[nodiscard]] testing::AssertionResult is_noticed() const {
    return fails_with(ErrorCode::kIo, "has changed since it was loaded",
                      [&] { sums_of_ones(compiled); });
  }

  TemporaryFolder folder;
  std::string path = folder.write("model.tflite", dense_file(1));
  std::shared_ptr<core::CompiledModel> compiled = on_cpu(core::load_model(path));
};

TEST_F(ChangedFile, WeightsThatWereReadStay) {
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
  for (const std::string& contents : {dense_file(2), std::string()}) {
    folder.write("model.tflite", contents);
    EXPECT_EQ(sums_of_ones(compiled, contents.empty() ? 9 : 5), dense_sums(1));
  }
}

TEST_F(ChangedFile, OverwritingFailsALaterRead) {
  folder.write("model.tflite", dense_file(2));
  EXPECT_TRUE(is_noticed());
}

TEST_F(ChangedFile, TruncatingFailsALaterRead) {
  std::filesystem::resize_file(path, 1000);
  EXPECT_TRUE(is_noticed());
}

TEST_F(ChangedFile, KeepingTheDateHidesNothing) {
  const auto date = std::filesystem::last_write_time(path);
  folder.write("model.tflite", dense_file(1, 64));
  std::filesystem::last_write_time(path, date);
  EXPECT_TRUE(is_noticed());
}

TEST_F(ChangedFile, RenamingAnotherOverItDoesNoHarm) {
  std::filesystem::rename(folder.write("new.tflite", dense_file(2)), path);
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
}

TEST_F(ChangedFile, MovingItAndChangingItsRightsDoNoHarm) {
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  std::filesystem::rename(path, folder.path("moved.tflite"));
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
}

TEST_F(ChangedFile, LoadingAndPackingLeaveTheWeightsOutOfMemory) {
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
  const core::File& file = *compiled->model().files.at(0).bytes.file();
  EXPECT_EQ(file.kept(file.size() / 2, 1), nullptr);
}

TEST(File, ASmallOneIsReadAtOnce) {
  const TemporaryFolder folder;
  const core::Model model = core::load_model(folder.write("add.tflite", ModelFile().bytes()));
  folder.write("add.tflite", "");
  EXPECT_EQ(run(model), (Floats{11, 22}));
}

}  // namespace
}  // namespace neurun::test
