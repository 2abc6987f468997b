#include "base/file.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <system_error>
#include <thread>

#include "base/error.h"

namespace neurun::core {
namespace {

/// Up to this size a file is read at once, and so cannot fail later.
constexpr std::size_t kSmallFile = std::size_t{128} << 10U;

[[noreturn]] void fail_with_errno(const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::kIo, "cannot read {}: {}", quote(path), reason);
}

std::int64_t nanoseconds(const timespec& time) {
  // It may wrap, which still tells dates apart.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

/// A file's dates come from a clock that ticks every few milliseconds, so a second change in the
/// same tick would leave no trace.
void wait_for_next_tick(const struct stat& status) {
  constexpr int kLongestTick = 12;
  for (int waited = 0; waited < kLongestTick; ++waited) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    const std::int64_t ahead = nanoseconds(status.st_ctim) - nanoseconds(now);
    if (ahead < 0 || ahead > std::int64_t{kLongestTick} * 1'000'000) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

SharedBytes File::open(const std::string& path, std::string_view name) {
  // Without O_NONBLOCK, opening a named pipe would hang.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!descriptor.is_open() || fstat(descriptor.get(), &status) != 0) fail_with_errno(path);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::kIo, "cannot read {}: it is not a regular file", quote(path));
  }
  const auto file = std::make_shared<File>(path, name, std::move(descriptor), status);
  if (file->size() <= kSmallFile) {
    static_cast<void>(file->keep(0, file->size()));
    file->descriptor_ = Descriptor();
  } else {
    wait_for_next_tick(status);
  }
  return SharedBytes(file);
}

File::File(std::string path, std::string_view name, Descriptor descriptor,
           const struct stat& status)
    : LazyStorage(static_cast<std::size_t>(status.st_size), 1,
                  {digest_of(name), Identity::Scope::kModel}),
      path_(std::move(path)),
      descriptor_(std::move(descriptor)),
      status_(status),
      harmless_change_(nanoseconds(status.st_ctim)) {}

bool File::read(std::size_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count =
        pread(descriptor_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(path_);
    offset += static_cast<std::size_t>(count);
    into = into.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

void File::make(std::size_t offset, std::span<std::byte> into) const {
  if (const std::byte* known = kept(offset, into.size())) {
    std::copy_n(known, into.size(), into.data());
  } else if (!read(offset, into) || !is_unchanged()) {
    fail(ErrorCode::kIo,
         "{} has changed since it was loaded, so load it again. To replace a model that is in use, "
         "write the new file beside it and rename that",
         quote(path_));
  }
}

bool File::is_unchanged() const {
  struct stat now{};
  if (fstat(descriptor_.get(), &now) != 0) fail_with_errno(path_);
  if (now.st_ino != status_.st_ino || now.st_size != status_.st_size ||
      nanoseconds(now.st_mtim) != nanoseconds(status_.st_mtim)) {
    return false;
  }
  const std::int64_t change = nanoseconds(now.st_ctim);
  if (change == harmless_change_) return true;
  // Either a writer has put the date back, as `cp -p` can, or only its links or rights are new.
  struct stat named{};
  const bool is_explained = now.st_nlink != status_.st_nlink || now.st_mode != status_.st_mode ||
                            now.st_uid != status_.st_uid || now.st_gid != status_.st_gid ||
                            stat(path_.c_str(), &named) != 0 || named.st_ino != now.st_ino;
  if (!is_explained || !has_what_was_kept()) return false;
  harmless_change_ = change;
  return true;
}

bool File::has_what_was_kept() const {
  bool is_same = true;
  std::array<std::byte, 4096> now;
  for_each_kept([&](std::size_t offset, std::span<const std::byte> before) {
    for (std::size_t at = 0; at < before.size() && is_same; at += now.size()) {
      const std::span piece = std::span(now).first(std::min(now.size(), before.size() - at));
      is_same =
          read(offset + at, piece) && std::ranges::equal(piece, before.subspan(at, piece.size()));
    }
  });
  return is_same;
}

std::size_t File::kept_bytes() const {
  std::size_t total = 0;
  for_each_kept([&](std::size_t, std::span<const std::byte> bytes) { total += bytes.size(); });
  return total;
}

Digest File::sketch() const {
  constexpr std::size_t kSamples = 8;
  std::array<std::byte, 512> room;
  const std::span sample = std::span(room).first(std::min(room.size(), size()));
  Digest digest = combine(identity()->digest, size());
  for (std::size_t i = 0; i < kSamples; ++i) {
    make((size() - sample.size()) / (kSamples - 1) * i, sample);
    digest = combine(digest, digest_of(sample));
  }
  return digest;
}

Digest File::stamp() const {
  Digest digest = combine(size(), status_.st_dev, status_.st_ino, nanoseconds(status_.st_mtim),
                          nanoseconds(status_.st_ctim));
  // A read-only image may give every file the same dates. Loading has read a little of each tensor.
  for_each_kept([&](std::size_t offset, std::span<const std::byte> bytes) {
    digest = combine(digest, offset, digest_of(bytes));
  });
  return digest;
}

Digest File::contents() const {
  const Buffer room(std::size_t{128} << 10U, nullptr);
  Digest digest = identity()->digest;
  for (std::size_t offset = 0; offset < size(); offset += room.size()) {
    const std::span piece(room.data(), std::min(room.size(), size() - offset));
    make(offset, piece);
    digest = combine(digest, digest_of(piece));
  }
  return digest;
}

}  // namespace neurun::core
