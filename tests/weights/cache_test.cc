#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "weights/dense_file.h"
#include "weights/disk_cache.h"

namespace neurun::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const std::string& folder, std::string_view start = "") {
  std::vector<fs::path> found;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().filename().string().starts_with(start)) found.push_back(entry.path());
  }
  return found;
}

void flip_byte(const fs::path& path, std::size_t offset) {
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 0x40));
}

class CachedWeights : public testing::Test {
 protected:
  /// Loads the model, checks its result, closes it, and gives 1 if it packed anything, or else 0.
  [[nodiscard]] std::size_t start(const Floats& expected = dense_sums(1)) const {
    const auto compiled = on_cpu(core::load_model(model), cache);
    EXPECT_EQ(sums_of_ones(compiled), expected);
    return compiled->weights().packings() > 0 ? 1 : 0;
  }

  [[nodiscard]] std::vector<fs::path> entries() const {
    return files_in(cache.folder(), "weights");
  }

  TemporaryFolder folder;
  std::string model = folder.write("model.tflite", dense_file(1));
  core::DiskCache cache{folder.path("cache")};
};

TEST_F(CachedWeights, ASecondStartPacksNothing) {
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(start(), 0);
  fs::copy_file(model, folder.path("copy.tflite"));
  model = folder.path("copy.tflite");
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(CachedWeights, NothingIsWrittenBeforeTheFirstResult) {
  const auto compiled = on_cpu(core::load_model(model), cache);
  core::Instance(compiled).prepare(0, std::array{core::Shape{1, kDepth}});
  EXPECT_FALSE(fs::exists(cache.folder()));
}

TEST_F(CachedWeights, TheFirstProcessComesToShareThePages) {
  const auto compiled = on_cpu(core::load_model(model), cache);
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
  compiled->weights().save_now();
  std::ifstream maps("/proc/self/maps");
  int mappings = 0;
  for (std::string line; std::getline(maps, line);) {
    mappings += line.ends_with(entries().at(0).filename().string()) ? 1 : 0;
  }
  EXPECT_EQ(mappings, 2) << "the whole entry, and the layer's part of it";
  EXPECT_EQ(sums_of_ones(compiled), dense_sums(1));
}

TEST_F(CachedWeights, AFlippedByteIsNoticedAndMended) {
  EXPECT_EQ(start(), 1);
  const std::size_t size = fs::file_size(entries().at(0));
  for (const std::size_t offset : {0UL, 17UL, 30UL, 45UL, 58UL, 66UL, 80UL, size / 2, size - 1}) {
    flip_byte(entries().at(0), offset);
    EXPECT_EQ(start(), 1) << offset;
    EXPECT_EQ(start(), 0) << offset;
  }
  flip_byte(files_in(cache.folder(), "digest").at(0), 85);
  EXPECT_EQ(start(), 0);
}

TEST_F(CachedWeights, AnEntryThatIsCutShortIsMadeAgain) {
  EXPECT_EQ(start(), 1);
  for (const std::size_t size : {600'000, 60, 0}) {
    fs::permissions(entries().at(0), fs::perms::owner_write, fs::perm_options::add);
    fs::resize_file(entries().at(0), size);
    EXPECT_EQ(start(), 1);
  }
}

TEST_F(CachedWeights, AnotherModelOfTheSameNameSizeAndDateGetsItsOwnWeights) {
  EXPECT_EQ(start(), 1);
  const fs::file_time_type date = fs::last_write_time(model);
  folder.write("model.tflite", dense_file(1, 64));
  fs::last_write_time(model, date);
  EXPECT_EQ(start(dense_sums(1, 64)), 1);
  EXPECT_EQ(start(dense_sums(1, 64)), 0);
}

TEST_F(CachedWeights, AWriterThatIsKilledLeavesNothingThatCounts) {
  for (int round = 0; round < 4; ++round) {
    const pid_t writer = fork();
    if (writer == 0) _exit(static_cast<int>(start()));
    while (entries().empty() && waitpid(writer, nullptr, WNOHANG) == 0) std::this_thread::yield();
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    EXPECT_LE(start(), 1);
    EXPECT_EQ(start(), 0);
    EXPECT_EQ(entries().size(), 1);
    fs::remove_all(cache.folder());
  }
}

TEST_F(CachedWeights, AFolderWithNoRoomFailsNothing) {
  cache = core::DiskCache(folder.path("cache"), 100'000);
  EXPECT_EQ(start(), 1);
  EXPECT_EQ(entries().size(), 0);

  cache = core::DiskCache(folder.write("no folder", "but a file"));
  EXPECT_EQ(start(), 1);

  cache = core::DiskCache(folder.path("cache"));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{100'000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  const std::size_t packings = start();
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(packings, 1);
  EXPECT_EQ(entries().size(), 0);
}

TEST_F(CachedWeights, BytesAndSmallModelsAreNeverWritten) {
  EXPECT_EQ(sums_of_ones(on_cpu(core::load_model(shared(dense_file(1))), cache)), dense_sums(1));
  ModelFile small;
  small.store(kFloat32, {2, kDepth}, bytes_of(Floats(2UL * kDepth, 1)));
  small.tensor(0).set(slot::tensor::kShape, Ints{kDepth});
  small.subgraph().lists[slot::subgraph::kOperators].clear();
  small.add_op(kFullyConnected, {0, 1}, {2});
  core::Instance(on_cpu(core::load_model(folder.write("small.tflite", small.bytes())), cache))
      .prepare(0, std::array{core::Shape{kDepth}});
  EXPECT_FALSE(fs::exists(cache.folder()));
}

TEST_F(CachedWeights, AnEntryIsAsReadableAsItsModel) {
  const auto mode_of_entry = [&](int mode) {
    fs::remove_all(cache.folder());
    fs::permissions(model, static_cast<fs::perms>(mode));
    EXPECT_EQ(start(), 1);
    return static_cast<int>(fs::status(entries().at(0)).permissions());
  };
  EXPECT_EQ(mode_of_entry(0644), 0444);
  EXPECT_EQ(mode_of_entry(0640), 0440);
  EXPECT_EQ(mode_of_entry(0600), 0400);
  model = folder.write("private/model.tflite", dense_file(1));
  fs::permissions(folder.path("private"), fs::perms::owner_all);
  EXPECT_EQ(mode_of_entry(0644), 0400);
}

TEST(DiskCache, DropsWhatWasUsedLongestAgoAndNothingElse) {
  const TemporaryFolder folder;
  const std::string notes = folder.write("notes-of-mine", std::string(50'000, 'x'));
  const core::DiskCache cache(folder.path(), 3'500);
  const std::string contents(1'000, 'c');
  for (const char* key : {"a", "b", "c"}) cache.store("opencl", key, contents);
  for (const fs::path& path : files_in(folder.path(), "opencl")) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }
  EXPECT_EQ(cache.load("opencl", "a"), contents);
  EXPECT_EQ(cache.load("opencl", "c"), contents);
  cache.store("profile", "d", contents);
  EXPECT_FALSE(cache.load("opencl", "b"));
  EXPECT_TRUE(cache.load("opencl", "a") && cache.load("opencl", "c") && cache.load("profile", "d"));
  EXPECT_TRUE(fs::exists(notes));
}

TEST(DiskCache, ClearsAwayTheDraftsOfWritersThatFailedOrDied) {
  const TemporaryFolder folder;
  const core::DiskCache cache(folder.path());
  const core::Audience ours{geteuid(), getegid()};
  EXPECT_FALSE(cache.publish("weights", "a", 10, ours, [](int /*descriptor*/) { return false; }));
  EXPECT_EQ(files_in(folder.path()).size(), 0);
  if (const pid_t writer = fork(); writer == 0) {
    static_cast<void>(cache.publish("weights", "a", 10, ours,
                                    [](int /*descriptor*/) { return raise(SIGKILL) == 0; }));
  } else {
    waitpid(writer, nullptr, 0);
  }
  EXPECT_EQ(files_in(folder.path(), "weights").size(), 1);
  EXPECT_FALSE(cache.open("weights", "a").is_open());
  cache.store("opencl", "b", "program");
  EXPECT_EQ(files_in(folder.path(), "weights").size(), 0);
}

}  // namespace
}  // namespace neurun::test
