#include "base/cgroup.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>

#include "base/rounding.h"

namespace neurun::core {
namespace {

/// From the file of the second version, or else of the first. "max" is no number.
std::optional<std::size_t> number_in(const std::string& folder, const char* second,
                                     const char* first) {
  std::size_t number = 0;
  if (std::ifstream(folder + second) >> number || std::ifstream(folder + first) >> number) {
    return number;
  }
  return std::nullopt;
}

std::size_t memory_limit_of(const std::string& folder) {
  // The first version writes nearly 2^63 for none.
  const std::optional limit = number_in(folder, "/memory.max", "/memory.limit_in_bytes");
  return limit && *limit < std::size_t{1} << 60U ? *limit : SIZE_MAX;
}

std::size_t cached_files_of(const std::string& folder) {
  std::ifstream counters(folder + "/memory.stat");
  std::size_t own = 0;
  std::size_t with_children = 0;
  std::string name;
  for (std::size_t bytes = 0; counters >> name >> bytes;) {
    if (name.ends_with("active_file")) (name.starts_with("total_") ? with_children : own) += bytes;
  }
  return std::max(own, with_children);
}

}  // namespace

Cgroups::Cgroups(const std::string& root) {
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // id:controllers:path
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers != "memory" && !controllers.starts_with("cpu"))
      continue;
    const std::string top = root + "/sys/fs/cgroup/" += controllers;
    for (std::string path = line.substr(second + 1) + "/"; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      if (!path.ends_with('/')) folders_.push_back(top + path);
    }
  }
}

long Cgroups::cores() const {
  long least = 0;
  for (const std::string& folder : folders_) {
    long quota = 0;
    long period = 0;
    if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
      std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const long cores = ceil_div(quota, period);
    least = least == 0 ? cores : std::min(least, cores);
  }
  return least;
}

std::size_t Cgroups::memory_limit() const {
  std::size_t least = SIZE_MAX;
  for (const std::string& folder : folders_) least = std::min(least, memory_limit_of(folder));
  return least;
}

std::size_t Cgroups::free_memory() const {
  std::size_t least = SIZE_MAX;
  for (const std::string& folder : folders_) {
    const std::size_t limit = memory_limit_of(folder);
    if (limit == SIZE_MAX) continue;
    std::size_t used = number_in(folder, "/memory.current", "/memory.usage_in_bytes").value_or(0);
    used -= std::min(used, cached_files_of(folder));
    least = std::min(least, limit - std::min(limit, used));
  }
  return least;
}

}  // namespace neurun::core
