#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "neurun/options.h"
#include "neurun/tensor.h"

namespace neurun::cli {

enum class ExitCode : std::uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kBadUsage = 2,
  kBadModel = 3,
  kResultsDiffer = 4,
};

/// How pixels of 0 to 255 become a model's numbers: (pixel - mean) / deviation. Each list is empty,
/// or has one number, or one for each channel.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;

  [[nodiscard]] bool is_given() const { return !mean.empty() || !deviation.empty(); }
};

/// What every command that opens a model takes.
struct ModelArguments {
  std::string path;
  std::string signature;
  std::vector<std::string> inputs;
  std::vector<Dims> shapes;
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
  std::vector<std::string> outputs;
  std::string drawing;

  [[nodiscard]] double lowest_score() const { return threshold.value_or(0.5); }
};

struct BenchArguments {
  ModelArguments model;
  double seconds = 2;
  std::optional<int> runs;
  bool profile = false;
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
