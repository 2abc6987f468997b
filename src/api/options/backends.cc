#include "api/options/backends.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"

namespace neurun::core {
namespace {

struct BackendRow {
  std::string_view name;
  std::shared_ptr<const Backend> (*make)(Isa isa);
};

constexpr std::array kBackends{
    BackendRow{.name = "cpu", .make = [](Isa isa) { return make_cpu_backend(isa); }},
    BackendRow{.name = "reference", .make = [](Isa /*isa*/) { return make_reference_backend(); }},
};

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names(kBackends.size());
  std::ranges::transform(kBackends, names.begin(), &BackendRow::name);
  return names;
}

std::shared_ptr<const Backend> make_backend(std::string_view name, Isa isa) {
  return std::ranges::find(kBackends, name, &BackendRow::name)->make(isa);
}

}  // namespace neurun::core
