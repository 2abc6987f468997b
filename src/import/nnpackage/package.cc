#include "import/nnpackage/package.h"

#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "import/zip_archive.h"

namespace neurun::core::nnpackage {
namespace {

namespace fs = std::filesystem;

void require_inside_package(const fs::path& relative, const std::string& given) {
  require(!relative.empty() && relative.is_relative() && *relative.begin() != "..",
          "the path {} leads outside the package", quote(given));
}

fs::path resolve_links(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  if (error) fail(ErrorCode::kIo, "cannot read {}: {}", quote(path.string()), error.message());
  return resolved;
}

class Folder final : public Package {
 public:
  explicit Folder(const std::string& path) : root_(resolve_links(path)) {
    std::error_code error;
    require(fs::exists(root_ / kManifestPath, error),
            "this folder is not an nnpackage: it has no {}", kManifestPath);
  }

 private:
  SharedBytes read_inside(const std::string& path) override {
    const fs::path resolved = resolve_links(root_ / path);
    require_inside_package(resolved.lexically_relative(root_), path);
    return File::open(resolved.string(), path);
  }

  fs::path root_;
};

std::string find_root(const ZipArchive& archive) {
  for (const std::string_view name : archive.names()) {
    if (name == kManifestPath) return "";
    const std::size_t root_size = name.find('/') + 1;
    if (name.substr(root_size) == kManifestPath) return std::string(name.substr(0, root_size));
  }
  fail(
      ErrorCode::kInvalidModel,
      "this zip archive is not an nnpackage: it has no {}. If it holds a .tflite file, unpack that",
      kManifestPath);
}

class Zip final : public Package {
 public:
  explicit Zip(SharedBytes bytes) : archive_(std::move(bytes)), root_(find_root(archive_)) {}

 private:
  SharedBytes read_inside(const std::string& path) override { return archive_.read(root_ + path); }

  ZipArchive archive_;
  std::string root_;
};

}  // namespace

SharedBytes Package::read(const std::string& path) {
  require(path.find('\0') == std::string::npos, "{} is no path", quote(path));
  const fs::path normal = fs::path(path).lexically_normal();
  require_inside_package(normal, path);
  return read_inside(normal.string());
}

bool is_zip(const SharedBytes& bytes) {
  constexpr std::string_view kMagic = "PK\x03\x04";
  return bytes.size() >= kMagic.size() &&
         std::memcmp(bytes.first(kMagic.size()).data(), kMagic.data(), kMagic.size()) == 0;
}

std::unique_ptr<Package> open_folder(const std::string& path) {
  return std::make_unique<Folder>(path);
}

std::unique_ptr<Package> open_zip(SharedBytes archive) {
  return std::make_unique<Zip>(std::move(archive));
}

}  // namespace neurun::core::nnpackage
