#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

namespace neurun::cli {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 success; 1 out of time or memory, or a file cannot be written;\n"
    "2 bad flags, options or input files; 3 the model cannot be loaded or run.";

/// CLI::Range would let NaN pass.
CLI::Validator seconds_range() {
  return {[](const std::string& text) -> std::string {
            const double seconds = std::strtod(text.c_str(), nullptr);
            return seconds > 0 && seconds <= 1e9 ? "" : text + " is not a number of seconds";
          },
          ""};
}

CLI::Range count_range() { return {1, 100'000'000}; }

void add_runtime_options(CLI::App& command, Options& options) {
  for (const OptionInfo& info : list_options()) {
    std::string flag = "--" + std::string(info.name);
    std::ranges::replace(flag, '_', '-');
    command
        .add_option_function<std::string>(
            flag, [&options, info](const std::string& value) { options.set(info.name, value); },
            std::string(info.help))
        ->option_text(std::string(info.syntax))
        ->group("Runtime options (also as variables: NEURUN_THREADS and so on)");
  }
}

CLI::App& add_model_command(CLI::App& app, const std::string& name, const std::string& help,
                            ModelArguments& model) {
  CLI::App& command = *app.add_subcommand(name, help)->footer(kFooter);
  command.add_option("model", model.path, "A .tflite or .circle file, or an nnpackage")->required();
  command.add_option("-i,--input", model.inputs, "JPEG, PNG, BMP or .npy; once for each input")
      ->allow_extra_args(false)
      ->option_text("FILE");
  const auto add_channels = [&](const char* flag, std::vector<double>& numbers, const char* text) {
    command.add_option(flag, numbers, text)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("X[,X,X]");
  };
  add_channels("--mean", model.normalization.mean, "Subtract this from pixels of 0 to 255");
  add_channels("--std", model.normalization.deviation, "Then divide them by this");
  command.add_option("--signature", model.signature, "Run this signature")->option_text("NAME");
  command.add_option("--timeout", model.timeout_seconds, "Stop a run that takes longer")
      ->check(seconds_range())
      ->option_text("SECONDS");
  add_runtime_options(command, model.options);
  return command;
}

CLI::App& add_run(CLI::App& app, RunArguments& run) {
  CLI::App& command = add_model_command(app, "run", "Run a model once, on files", run.model);
  command.add_option("-l,--labels", run.labels, "The classes' names, one a line")
      ->option_text("FILE");
  command.add_option("--top", run.top, "How many classes to print (5)")
      ->check(count_range())
      ->option_text("COUNT");
  command
      .add_option("-o,--output", run.outputs, "Write an output as .npy; once for each, in order")
      ->allow_extra_args(false)
      ->option_text("FILE");
  return command;
}

void add_bench(CLI::App& app, BenchArguments& bench) {
  CLI::App& command =
      add_model_command(app, "bench", "Time a model, on files or on noise", bench.model);
  CLI::Option* seconds = command.add_option("--seconds", bench.seconds, "How long to measure (2)")
                             ->check(seconds_range())
                             ->option_text("SECONDS");
  command.add_option("--runs", bench.runs, "Measure this many runs instead")
      ->check(count_range())
      ->excludes(seconds)
      ->option_text("COUNT");
  command.add_flag("--profile", bench.profile, "Also time each step of the plan");
}

}  // namespace

Command parse_arguments(int count, const char* const* words) {
  CLI::App app("Runs neural networks.", "neurun");
  app.set_version_flag("--version", "neurun " NEURUN_VERSION);
  app.require_subcommand(0, 1);
  RunArguments run;
  BenchArguments bench;
  const CLI::App& run_command = add_run(app, run);
  add_bench(app, bench);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return ExitCode::kBadUsage;
  }
  return run_command.parsed() ? Command(run) : Command(bench);
}

}  // namespace neurun::cli
