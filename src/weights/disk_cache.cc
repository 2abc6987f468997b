#include "weights/disk_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <thread>
#include <vector>

#include "base/digest.h"
#include "base/error.h"

namespace neurun::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftSuffix = ".XXXXXX";

std::string first_line(std::string_view key, std::string_view contents) {
  return fmt::format("neurun {} {} {}\n", NEURUN_VERSION, digest_of(key), digest_of(contents));
}

/// As path_of() writes them, or as a draft's.
bool is_name_of_entry(const std::string& name, bool draft) {
  std::string pattern = "[a-z]*-";
  for (std::size_t digit = 0; digit < 2 * sizeof(Digest); ++digit) pattern += "[0-9a-f]";
  return fnmatch((draft ? pattern + ".??????" : pattern).c_str(), name.c_str(), 0) == 0;
}

void give_to(int descriptor, const Audience& audience) {
  const bool is_in_group = fchown(descriptor, audience.owner, audience.group) == 0 ||
                           fchown(descriptor, static_cast<uid_t>(-1), audience.group) == 0;
  // Nobody may write, because processes have the entry mapped.
  mode_t mode = S_IRUSR;
  if (audience.has_group && (is_in_group || audience.has_everyone)) mode |= S_IRGRP;
  if (audience.has_everyone && (is_in_group || audience.has_group)) mode |= S_IROTH;
  fchmod(descriptor, mode);
}

/// Past this limit, a write would end the process with a signal.
bool may_write(std::size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

}  // namespace

bool write_at(int descriptor, std::size_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += static_cast<std::size_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

std::string DiskCache::path_of(std::string_view kind, std::string_view key) const {
  return fmt::format("{}/{}-{}", folder_, kind, digest_of(key));
}

Descriptor DiskCache::open(std::string_view kind, std::string_view key, uid_t also_trusted) const {
  if (!is_on()) return Descriptor();
  Descriptor entry(::open(path_of(kind, key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!entry.is_open() || fstat(entry.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return Descriptor();
  }
  const uid_t writer = status.st_uid;
  if (writer != geteuid() && writer != 0 && writer != also_trusted &&
      (stat(folder_.c_str(), &status) != 0 || writer != status.st_uid)) {
    return Descriptor();
  }
  futimens(entry.get(), nullptr);  // Its date says when it was last used.
  return entry;
}

std::optional<std::string> DiskCache::load(std::string_view kind, std::string_view key) const {
  const Descriptor entry = open(kind, key);
  const off_t size = entry.is_open() ? lseek(entry.get(), 0, SEEK_END) : 0;
  if (size <= 0 || std::cmp_greater(size, limit_)) return std::nullopt;
  std::string all(static_cast<std::size_t>(size), '\0');
  if (pread(entry.get(), all.data(), all.size(), 0) != size) return std::nullopt;
  const std::string_view contents = std::string_view(all).substr(all.find('\n') + 1);
  if (!all.starts_with(first_line(key, contents))) return std::nullopt;
  return std::string(contents);
}

void DiskCache::store(std::string_view kind, std::string_view key,
                      std::string_view contents) const {
  const std::string all = first_line(key, contents).append(contents);
  static_cast<void>(publish(kind, key, all.size(), {geteuid(), getegid()}, [&](int descriptor) {
    return write_at(descriptor, 0, std::as_bytes(std::span(all)));
  }));
}

void DiskCache::make_folder() const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
}

bool DiskCache::publish(std::string_view kind, std::string_view key, std::size_t size,
                        const Audience& audience, FunctionRef<bool(int)> fill) const {
  if (!is_on() || size > limit_ || !may_write(size)) return false;
  make_folder();
  const std::string path = path_of(kind, key);
  make_room(size, path);
  // A cache is not worth the last of someone's disk.
  std::error_code error;
  if (fs::space(folder_, error).available / 2 < size || error) return false;

  std::string draft = path + std::string(kDraftSuffix);
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file.is_open()) return false;
  flock(file.get(), LOCK_EX);  // It ends with the writer, which shows a draft to be abandoned.
  const bool is_whole = fill(file.get());
  give_to(file.get(), audience);
  if (is_whole && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  std::remove(draft.c_str());
  return false;
}

void DiskCache::make_room(std::size_t size, const std::string& replaced) const {
  struct Entry {
    std::pair<std::time_t, long> used;
    std::size_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::size_t total = size;
  std::error_code error;
  for (fs::directory_iterator next(folder_, error), end; next != end; next.increment(error)) {
    const fs::path& path = next->path();
    struct stat status{};
    if (path == replaced || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (is_name_of_entry(path.filename(), false)) {
      const auto bytes = static_cast<std::size_t>(status.st_size);
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, bytes, path});
      total += bytes;
    } else if (is_name_of_entry(path.filename(), true)) {
      const Descriptor draft(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
      if (flock(draft.get(), LOCK_EX | LOCK_NB) == 0) std::remove(path.c_str());
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total > limit_ && std::remove(entry.path.c_str()) == 0) total -= entry.size;
  }
}

void DiskCache::take_turn(FunctionRef<void()> work) const {
  constexpr std::chrono::seconds kPatience{3};
  make_folder();
  const Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
  const auto give_up = std::chrono::steady_clock::now() + kPatience;
  while (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  work();
  flock(folder.get(), LOCK_UN);  // A child that was forked meanwhile would keep the lock.
}

}  // namespace neurun::core
