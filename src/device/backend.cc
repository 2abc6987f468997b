#include "device/backend.h"

#include <algorithm>
#include <cassert>

namespace neurun::core {

std::size_t LowerRequest::port_of(ValueId value) const {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return port.value == value; });
  assert(found != ports.end());
  return static_cast<std::size_t>(found - ports.begin());
}

}  // namespace neurun::core
