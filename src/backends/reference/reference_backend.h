#pragma once

#include <memory>

#include "device/backend.h"

namespace neurun::core {

/// The plain interpreter and the oracle: it runs any node through its operation's eval().
std::shared_ptr<const Backend> make_reference_backend();

}  // namespace neurun::core
