#pragma once

#include "cli/arguments.h"

namespace neurun::cli {

ExitCode execute(const RunArguments& arguments);
ExitCode execute(const BenchArguments& arguments);
ExitCode execute(const InspectArguments& arguments);
ExitCode execute(const CheckArguments& arguments);
ExitCode execute(const DevicesArguments& arguments);

}  // namespace neurun::cli
