#pragma once

#include <sys/stat.h>

#include <atomic>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/lazy_storage.h"

namespace neurun::core {

/// A model's file, as it was when it was opened. It is read as it is needed and never mapped, since
/// someone may overwrite or truncate it: what has been read stays true, and a later read fails with
/// kIo. Renaming, replacing by a rename and deleting do no harm.
class File final : public LazyStorage {
 public:
  /// `name` tells it from the other files of its model.
  static SharedBytes open(const std::string& path, std::string_view name = {});

  File(std::string path, std::string_view name, Descriptor descriptor, const struct stat& status);

  [[nodiscard]] const File* file() const override { return this; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const struct stat& status() const { return status_; }

  /// How much of it has been read to stay.
  [[nodiscard]] std::size_t kept_bytes() const;

  /// Of its size and a few samples. Files that differ in this differ.
  [[nodiscard]] Digest sketch() const;
  /// Of where it lies and when it last changed. Files that agree in both are the same.
  [[nodiscard]] Digest stamp() const;
  /// Of all its bytes.
  [[nodiscard]] Digest contents() const;

 protected:
  void make(std::size_t offset, std::span<std::byte> into) const override;

 private:
  [[nodiscard]] bool read(std::size_t offset, std::span<std::byte> into) const;
  [[nodiscard]] bool is_unchanged() const;
  [[nodiscard]] bool has_what_was_kept() const;

  std::string path_;
  Descriptor descriptor_;
  struct stat status_;
  /// The last change of its inode that proved to have left the contents alone.
  mutable std::atomic<std::int64_t> harmless_change_;
};

}  // namespace neurun::core
