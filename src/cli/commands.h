#pragma once

#include "arguments.h"

namespace neurun::cli {

void execute(const RunArguments& arguments);
void execute(const BenchArguments& arguments);

}  // namespace neurun::cli
