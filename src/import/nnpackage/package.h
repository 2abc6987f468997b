// The files of an nnpackage, whether it is a folder or a zip archive.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/storage.h"

namespace neurun::core::nnpackage {

inline constexpr std::string_view kManifestPath = "metadata/MANIFEST";

class Package {
 public:
  Package() = default;
  Package(const Package&) = delete;
  Package& operator=(const Package&) = delete;
  virtual ~Package() = default;

  /// `path` starts at the package's root. Throws if it leads outside, by ".." or by a link.
  SharedBytes read(const std::string& path);

 private:
  virtual SharedBytes read_inside(const std::string& path) = 0;
};

bool is_zip(const SharedBytes& bytes);

/// Both throw if there is no MANIFEST. An archive may hold the package inside one folder.
std::unique_ptr<Package> open_folder(const std::string& path);
std::unique_ptr<Package> open_zip(SharedBytes archive);

}  // namespace neurun::core::nnpackage
