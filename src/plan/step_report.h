#pragma once

#include "neurun/report.h"
#include "plan/draft.h"

namespace neurun::core {

/// The multiply-adds of a convolution or a matrix product, by its definition. Zero for the rest.
std::uint64_t macs_of(const Graph& graph, const Node& node);
std::uint64_t macs_of(const Draft& draft, const DraftStep& step);
/// Of a step's inputs, weights and outputs.
std::uint64_t bytes_of(const Draft& draft, const DraftStep& step);

/// Adds the next step of the draft to the report.
void report_step(const Draft& draft, const Lowered& kernel, PlanReport& report);

}  // namespace neurun::core
