#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/storage.h"

namespace neurun::core {

/// A zip archive in memory. Other bytes may come before it, as in a model with attached files.
class ZipArchive {
 public:
  /// Whether the bytes end as an archive without a comment does.
  static bool ends(const SharedBytes& bytes);

  explicit ZipArchive(SharedBytes bytes);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive();

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// Throws if the file is absent or damaged, or if too much has been unpacked in all.
  SharedBytes read(const std::string& name);

 private:
  struct Reader;

  std::unique_ptr<Reader> reader_;
  std::vector<std::string> names_;
  std::size_t unpacked_ = 0;
};

}  // namespace neurun::core
