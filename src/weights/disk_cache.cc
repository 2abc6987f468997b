#include "weights/disk_cache.h"

#include <farmhash.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace neurun::core {
namespace {

std::string fingerprint(std::string_view bytes) {
  const util::uint128_t hash = util::Fingerprint128(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", util::Uint128High64(hash), util::Uint128Low64(hash));
}

std::string first_line(std::string_view key, std::string_view contents) {
  return fmt::format("neurun {} {} {}\n", NEURUN_VERSION, fingerprint(key), fingerprint(contents));
}

}  // namespace

std::string DiskCache::path_of(std::string_view kind, std::string_view key) const {
  return fmt::format("{}/{}-{}", folder_, kind, fingerprint(key));
}

std::optional<std::string> DiskCache::load(std::string_view kind, std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream file;
  file << std::ifstream(path_of(kind, key), std::ios::binary).rdbuf();
  const std::string_view all = file.view();
  const std::string_view contents = all.substr(all.find('\n') + 1);
  if (!all.starts_with(first_line(key, contents))) return std::nullopt;
  return std::string(contents);
}

void DiskCache::store(std::string_view kind, std::string_view key,
                      std::string_view contents) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string path = path_of(kind, key);
  std::string draft = path + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  close(descriptor);
  std::ofstream file(draft, std::ios::binary);
  file << first_line(key, contents) << contents;
  file.close();
  if (!file || std::rename(draft.c_str(), path.c_str()) != 0) std::remove(draft.c_str());
}

}  // namespace neurun::core
