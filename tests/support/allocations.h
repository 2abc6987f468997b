#pragma once

#include <cstddef>

namespace neurun::test {

/// How many times this process has allocated, on any thread.
std::size_t allocations();

}  // namespace neurun::test
