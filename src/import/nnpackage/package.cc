#include "import/nnpackage/package.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/mapped_file.h"
#include "import/limits.h"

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
    return map_file(resolved.string());
  }

  fs::path root_;
};

using ZipHandle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

ZipHandle open_archive(const SharedBytes& bytes) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> finish(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  zip_t* archive = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, &error);
  if (archive == nullptr) {
    zip_source_free(source);
    fail(ErrorCode::kInvalidModel, "the zip archive is truncated or damaged: {}",
         zip_error_strerror(&error));
  }
  return {archive, zip_discard};
}

std::string find_root(zip_t* archive) {
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive, 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* stored = zip_get_name(archive, index, 0);
    const std::string_view name = stored == nullptr ? "" : stored;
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
  explicit Zip(SharedBytes bytes)
      : bytes_(std::move(bytes)),
        archive_(open_archive(bytes_)),
        root_(find_root(archive_.get())) {}

 private:
  SharedBytes read_inside(const std::string& path) override {
    const std::string name = root_ + path;
    zip_stat_t entry;
    require(zip_stat(archive_.get(), name.c_str(), 0, &entry) == 0, "the archive has no {}",
            quote(name));
    const std::size_t limit = limits::unpacked_bytes(bytes_.size());
    require(entry.size <= limit - unpacked_,
            "the package unpacks to more than the limit of {} bytes", limit);
    unpacked_ += entry.size;

    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    require(file != nullptr, "cannot unpack {}: {}", quote(name), zip_strerror(archive_.get()));
    // Asking for one byte more shows a size that lies, and makes libzip check the CRC.
    std::vector<std::byte> contents(entry.size + 1);
    const zip_int64_t size = zip_fread(file.get(), contents.data(), contents.size());
    std::byte extra{};
    require(std::cmp_equal(size, entry.size) && zip_fread(file.get(), &extra, 1) == 0,
            "cannot unpack {}: it is damaged", quote(name));
    contents.pop_back();
    return SharedBytes(std::move(contents));
  }

  SharedBytes bytes_;
  ZipHandle archive_;
  std::string root_;
  std::size_t unpacked_ = 0;
};

}  // namespace

SharedBytes Package::read(const std::string& path) {
  require(path.find('\0') == std::string::npos, "{} is no path", quote(path));
  const fs::path normal = fs::path(path).lexically_normal();
  require_inside_package(normal, path);
  return read_inside(normal.string());
}

bool is_folder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool is_zip(std::span<const std::byte> bytes) {
  constexpr std::string_view kMagic = "PK\x03\x04";
  return bytes.size() >= kMagic.size() &&
         std::memcmp(bytes.data(), kMagic.data(), kMagic.size()) == 0;
}

std::unique_ptr<Package> open_folder(const std::string& path) {
  return std::make_unique<Folder>(path);
}

std::unique_ptr<Package> open_zip(SharedBytes archive) {
  return std::make_unique<Zip>(std::move(archive));
}

}  // namespace neurun::core::nnpackage
