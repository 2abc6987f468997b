// Drawings for Graphviz, coloured by backend.
#pragma once

#include <string>

#include "cli/reports/listing.h"

namespace neurun::cli {

/// The operations of the file. Those without a step stay white.
std::string operations_dot(const Listing& listing, const Signature& signature);
/// The kernels and transfers, and what each waits for.
std::string steps_dot(const Profile& profile);

}  // namespace neurun::cli
