#include "exec/profile.h"

#include <algorithm>
#include <cstring>

namespace neurun::core {
namespace {

void for_each_time(auto& profile, const auto& visit) {
  for (auto& costs : profile.costs) {
    std::ranges::for_each(costs.nodes, visit);
    visit(costs.each_transfer);
    visit(costs.each_byte);
  }
  std::ranges::for_each(profile.runs, visit);
}

}  // namespace

std::size_t Profile::best_run() const {
  constexpr double kWorthwhile = 0.97;
  const auto alone = std::min_element(runs.begin(), runs.end() - 1);
  if (runs.back() < kWorthwhile * *alone) return shared_run();
  return *alone < kWorthwhile * runs.front() ? static_cast<std::size_t>(alone - runs.begin()) : 0;
}

std::string Profile::to_bytes() const {
  std::string bytes;
  for_each_time(*this, [&](const double& time) {
    bytes.append(reinterpret_cast<const char*>(&time), sizeof time);
  });
  return bytes;
}

bool Profile::read(std::string_view bytes) {
  if (bytes.size() != to_bytes().size()) return false;
  for_each_time(*this, [&](double& time) {
    std::memcpy(&time, bytes.data(), sizeof time);
    bytes.remove_prefix(sizeof time);
  });
  return true;
}

}  // namespace neurun::core
