#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/exit_code.h"
#include "cli/media/pixel_range.h"
#include "neurun/options.h"
#include "neurun/tensor.h"

namespace neurun::cli {

/// What every command that opens a model takes.
struct ModelArguments {
  std::string path;
  std::string signature;
  /// These two are in the inputs' order, or start with `NAME=`.
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  /// Files and folders that one input takes in turn.
  std::vector<std::string> batch;
  bool is_yolo = false;
  Normalization normalization;
  std::optional<std::uint32_t> sample_rate;
  std::optional<double> timeout_seconds;
  Options options;
  bool json = false;
};

struct RunArguments {
  ModelArguments model;
  std::string labels;
  std::optional<int> top;
  std::optional<double> threshold;
  std::optional<double> overlap;
  std::optional<int> hop;
  /// As ModelArguments::inputs.
  std::vector<std::string> outputs;
  Normalization output_range;
  std::string drawing;
};

struct BenchArguments {
  ModelArguments model;
  double seconds = 2;
  std::optional<int> runs;
  bool profile = false;
  std::optional<int> top;
  std::string trace;
  std::string page;
};

struct InspectArguments {
  ModelArguments model;
  std::string dot;
  bool lowered = false;
};

struct CheckArguments {
  ModelArguments model;
  double tolerance = 1e-4;
};

struct DevicesArguments {
  bool json = false;
};

/// An exit code stands for help or a complaint that has been printed.
using Command = std::variant<ExitCode, RunArguments, BenchArguments, InspectArguments,
                             CheckArguments, DevicesArguments>;

Command parse_arguments(int count, const char* const* words);

}  // namespace neurun::cli
