#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "neurun/options.h"

namespace neurun::cli {

enum class ExitCode : std::uint8_t { kSuccess = 0, kFailure = 1, kBadUsage = 2, kBadModel = 3 };

/// How pixels of 0 to 255 become a model's numbers: (pixel - mean) / deviation. Each list is empty,
/// or has one number, or one for each channel.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// What every command that runs a model takes.
struct ModelArguments {
  std::string path;
  std::string signature;
  std::vector<std::string> inputs;
  Normalization normalization;
  std::optional<double> timeout_seconds;
  Options options;
};

struct RunArguments {
  ModelArguments model;
  std::string labels;
  std::optional<int> top;
  std::vector<std::string> outputs;
};

struct BenchArguments {
  ModelArguments model;
  double seconds = 2;
  std::optional<int> runs;
  bool profile = false;
};

/// An exit code stands for help or a complaint that has been printed.
using Command = std::variant<ExitCode, RunArguments, BenchArguments>;

Command parse_arguments(int count, const char* const* words);

}  // namespace neurun::cli
