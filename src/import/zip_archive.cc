#include "import/zip_archive.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "import/limits.h"

namespace neurun::core {

namespace {

/// An entry of an archive, which is known by that and by its name.
struct Unpacked final : Storage {
  Unpacked(SharedBytes of_archive, const std::string& name, std::size_t size)
      : archive(std::move(of_archive)), own(derived_identity(name, {&archive, 1})), bytes(size) {}

  [[nodiscard]] const Identity* identity() const override { return &own; }
  [[nodiscard]] const File* file() const override { return archive.file(); }

  SharedBytes archive;
  Identity own;
  std::vector<std::byte> bytes;
};

}  // namespace

/// minizip's handle, and the callbacks that show it memory as a file.
struct ZipArchive::Reader {
  explicit Reader(SharedBytes archive) : bytes(std::move(archive)) {
    zlib_filefunc64_def file{};
    file.opaque = this;
    file.zopen64_file = [](voidpf self, const void*, int) { return self; };
    file.zread_file = [](voidpf self, voidpf, void* to, uLong size) {
      return of(self).read(static_cast<std::byte*>(to), size);
    };
    file.ztell64_file = [](voidpf self, voidpf) { return of(self).position; };
    file.zseek64_file = [](voidpf self, voidpf, ZPOS64_T offset, int origin) {
      return of(self).seek(offset, origin) ? 0L : -1L;
    };
    file.zclose_file = [](voidpf, voidpf) { return 0; };
    file.zerror_file = [](voidpf, voidpf) { return 0; };
    handle = unzOpen2_64("", &file);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { unzClose(handle); }

  static Reader& of(voidpf self) { return *static_cast<Reader*>(self); }

  uLong read(std::byte* to, uLong size) {
    size = static_cast<uLong>(std::min<ZPOS64_T>(size, bytes.size() - position));
    try {
      std::copy_n(window.at(position, size), size, to);
    } catch (const Error&) {
      return 0;  // It cannot pass through C, and a short read fails the caller anyway.
    }
    position += size;
    return size;
  }

  bool seek(ZPOS64_T offset, int origin) {
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += bytes.size();
    if (offset > bytes.size()) return false;
    position = offset;
    return true;
  }

  SharedBytes bytes;
  ByteReader window{bytes};
  ZPOS64_T position = 0;
  unzFile handle = nullptr;
  /// One for each name.
  std::vector<unz64_file_pos> entries;
};

bool ZipArchive::ends(const SharedBytes& bytes) {
  constexpr std::string_view kMagic = "PK\x05\x06";
  constexpr std::size_t kRecordSize = 22;
  return bytes.size() >= kRecordSize &&
         std::memcmp(bytes.last(kRecordSize).data(), kMagic.data(), kMagic.size()) == 0;
}

ZipArchive::ZipArchive(SharedBytes bytes) : reader_(std::make_unique<Reader>(std::move(bytes))) {
  const auto check = [](bool is_sound) {
    require(is_sound, "the zip archive is truncated or damaged");
  };
  unzFile zip = reader_->handle;
  unz_global_info64 archive{};
  check(unzGetGlobalInfo64(zip, &archive) == UNZ_OK);
  std::string name(UINT16_MAX, '\0');
  for (ZPOS64_T i = 0; i < archive.number_entry; ++i) {
    unz_file_info64 entry{};
    check((i == 0 ? unzGoToFirstFile(zip) : unzGoToNextFile(zip)) == UNZ_OK &&
          unzGetCurrentFileInfo64(zip, &entry, name.data(), name.size(), nullptr, 0, nullptr, 0) ==
              UNZ_OK &&
          unzGetFilePos64(zip, &reader_->entries.emplace_back()) == UNZ_OK);
    names_.push_back(name.substr(0, entry.size_filename));
  }
}

ZipArchive::~ZipArchive() = default;

SharedBytes ZipArchive::read(const std::string& name) {
  const auto found = std::ranges::find(names_, name);
  require(found != names_.end(), "the archive has no {}", quote(name));
  const auto check = [&](bool is_sound) {
    require(is_sound, "cannot unpack {}: it is damaged", quote(name));
  };
  unzFile zip = reader_->handle;
  const auto index = static_cast<std::size_t>(found - names_.begin());
  unz_file_info64 entry{};
  check(unzGoToFilePos64(zip, &reader_->entries[index]) == UNZ_OK &&
        unzGetCurrentFileInfo64(zip, &entry, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  const bool is_encrypted = (entry.flag & 1U) != 0;
  require(
      !is_encrypted && (entry.compression_method == 0 || entry.compression_method == Z_DEFLATED),
      "cannot unpack {}: only stored and deflated files without a password are read", quote(name));
  const std::size_t limit = limits::unpacked_bytes(reader_->bytes.size());
  require(entry.uncompressed_size <= limit - unpacked_,
          "the package unpacks to more than the limit of {} bytes", limit);
  unpacked_ += entry.uncompressed_size;

  const auto contents = std::make_shared<Unpacked>(reader_->bytes, name, entry.uncompressed_size);
  check(unzOpenCurrentFile(zip) == UNZ_OK);
  for (std::span rest(contents->bytes); !rest.empty();) {
    constexpr std::size_t kBlock = std::size_t{1} << 30U;
    const int count =
        unzReadCurrentFile(zip, rest.data(), static_cast<unsigned>(std::min(rest.size(), kBlock)));
    check(count > 0);
    rest = rest.subspan(static_cast<std::size_t>(count));
  }
  check(unzCloseCurrentFile(zip) == UNZ_OK);  // This compares the checksum.
  return {contents->bytes, contents};
}

}  // namespace neurun::core
