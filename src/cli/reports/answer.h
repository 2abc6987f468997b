// An interpretation, as text and as JSON.
#pragma once

#include "cli/json.h"
#include "cli/reports/interpretation.h"

namespace neurun::cli {

void print_answer(const Interpretation& result);
/// Adds "outputs", and any "detections".
void add_answer(Json& json, const Interpretation& result);

}  // namespace neurun::cli
