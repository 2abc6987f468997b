#include "cli/reports/totals.h"

#include <algorithm>

#include "cli/text.h"

namespace neurun::cli {
namespace {

std::vector<Total> totals_by(const Profile& profile, auto&& name_of) {
  std::vector<Total> totals;
  for (const ProfiledStep& step : profile.steps) {
    const std::string name = name_of(step.report);
    const auto known = std::ranges::find(totals, name, &Total::name);
    (known != totals.end() ? *known : totals.emplace_back(Total{name})).add(step);
  }
  std::ranges::stable_sort(totals, std::greater(), &Total::ms);
  return totals;
}

std::string kinds_of(const StepReport& step) {
  std::vector<std::string> kinds;
  for (const std::string& kind : step.operations) {
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  return joined(kinds, "+", std::identity());
}

}  // namespace

void Total::add(const ProfiledStep& step) {
  ++steps;
  ms += step.ms;
  macs += step.macs();
}

std::vector<Total> totals_by_operation(const Profile& profile) {
  return totals_by(profile, kinds_of);
}

std::vector<Total> totals_by_backend(const Profile& profile) {
  return totals_by(profile, [](const StepReport& step) { return step.backend; });
}

void print_totals(const std::string& heading, const std::vector<Total>& totals, double all_ms) {
  std::vector<Row> rows{{"steps", "ms", "%", "GMAC/s", heading}};
  for (const auto& [name, steps, ms, macs] : totals) {
    rows.push_back({std::to_string(steps), fmt::format("{:.4f}", ms),
                    fmt::format("{:.1f}", all_ms > 0 ? 100 * ms / all_ms : 0),
                    macs > 0 && ms > 0 ? fmt::format("{:.1f}", macs / ms / 1e6) : "-",
                    printable(name)});
  }
  fmt::print("\n");
  print_table(">>>><", rows);
}

Json totals_json(const std::vector<Total>& totals) {
  return json_list(totals, [](const Total& total) -> Json {
    return {{"name", total.name}, {"steps", total.steps}, {"ms", total.ms}, {"macs", total.macs}};
  });
}

}  // namespace neurun::cli
