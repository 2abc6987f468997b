#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/function_ref.h"

namespace neurun::core {

/// Who may read an entry.
struct Audience {
  /// Where they cannot be given, the entry is the writer's, and not for the group.
  uid_t owner;
  gid_t group;
  bool has_group = false;
  bool has_everyone = false;
};

/// Results that are slow to make, kept between processes. It only ever saves time: an entry that
/// is damaged or from another version is missing, and a folder that cannot be written is no error.
/// Entries appear by a rename and never change, so threads and processes may share the folder.
class DiskCache {
 public:
  static constexpr std::size_t kUsualLimit = std::size_t{4} << 30U;

  /// Without a folder, nothing is kept. Past `limit` bytes, the entries that were used longest ago
  /// are deleted. No other file in the folder is counted or touched.
  explicit DiskCache(std::string folder = {}, std::size_t limit = kUsualLimit)
      : folder_(std::move(folder)), limit_(limit) {}

  [[nodiscard]] bool is_on() const { return !folder_.empty(); }
  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// `kind` is a word such as "opencl", which starts the file's name. `key` is of any length, and
  /// holds everything that the contents depend on, their format included.
  [[nodiscard]] std::optional<std::string> load(std::string_view kind, std::string_view key) const;
  /// For this user alone.
  void store(std::string_view kind, std::string_view key, std::string_view contents) const;

  /// An entry whose contents the caller checks. It must be from this user, root, the folder's owner
  /// or `also_trusted`.
  [[nodiscard]] Descriptor open(std::string_view kind, std::string_view key,
                                uid_t also_trusted = 0) const;
  /// Makes an entry of the `size` bytes that `fill` writes to a descriptor, if that returns true.
  [[nodiscard]] bool publish(std::string_view kind, std::string_view key, std::size_t size,
                             const Audience& audience,
                             FunctionRef<bool(int descriptor)> fill) const;

  /// Calls `work` once no other process is doing so, or after a few seconds anyway.
  void take_turn(FunctionRef<void()> work) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view kind, std::string_view key) const;
  void make_folder() const;
  /// Deletes entries until `size` more bytes fit, in place of the one at `replaced`.
  void make_room(std::size_t size, const std::string& replaced) const;

  std::string folder_;
  std::size_t limit_;
};

/// False if not all of them could be written.
bool write_at(int descriptor, std::size_t offset, std::span<const std::byte> bytes);

}  // namespace neurun::core
