#include <algorithm>
#include <cctype>
#include <string>

#include "backends/gpu/drivers/drivers.h"
#include "base/error.h"

namespace neurun::core::gpu {

std::size_t choose_device(std::span<const DeviceDescription> devices, std::string_view wanted) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  if (wanted.empty()) return 0;
  // One digit is an index, and more may be part of a name such as "4090".
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (wanted == std::to_string(i)) return i;
  }
  const bool is_index = wanted.size() == 1 && wanted[0] >= '0' && wanted[0] <= '9';
  std::string known;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (!is_index && !std::ranges::search(devices[i].name, wanted, same_letter).empty()) return i;
    known += fmt::format("{}{} ({})", i == 0 ? "" : ", ", i, devices[i].name);
  }
  fail(ErrorCode::kUnsupported, "there is no device {}, only {}", quote(wanted), known);
}

bool has_tensor_cores(std::string_view name, int capability) {
  if (capability != 75) return capability > 75;
  // The others, such as the GTX 1660, the MX450 and the T1000, have smaller chips.
  return name.find("RTX") != std::string_view::npos || name.ends_with("T4") ||
         name.ends_with("T4G");
}

}  // namespace neurun::core::gpu
