#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "cli/media/files.h"

namespace neurun::cli {
namespace {

constexpr const char* kExitCodes =
    "Exit status: 0 success; 1 out of time or memory, or a file cannot be written;\n"
    "2 bad flags, options or input files; 3 the model cannot be loaded or run;\n"
    "4 check found that the outputs differ.";

/// CLI::Range would let NaN pass.
CLI::Validator between(double least, double most, const std::string& what) {
  return {[=](const std::string& text) -> std::string {
            const double number = std::strtod(text.c_str(), nullptr);
            return number >= least && number <= most ? "" : text + " is not " + what;
          },
          ""};
}

CLI::Option* add_seconds(CLI::App& command, const char* flag, auto& seconds, const char* help) {
  return command.add_option(flag, seconds, help)
      ->check(between(1e-9, 1e9, "a number of seconds"))
      ->option_text("SECONDS");
}

CLI::Option* add_count(CLI::App& command, const char* flag, std::optional<int>& count,
                       const char* help) {
  return command.add_option(flag, count, help)
      ->check(CLI::Range(1, 100'000'000))
      ->option_text("COUNT");
}

CLI::Option* add_file(CLI::App& command, const char* flag, auto& path, const char* help) {
  return command.add_option(flag, path, help)->allow_extra_args(false)->option_text("FILE");
}

/// A file to write. Its name is checked before any work is done.
CLI::Option* add_destination(CLI::App& command, const char* flag, auto& path,
                             const std::vector<std::string_view>& extensions, const char* help) {
  CLI::Option* option = add_file(command, flag, path, help);
  return option->each([name = option->get_name(), extensions](const std::string& given) {
    // Only --dot has a use for the standard output.
    if (given == "-" && name == "--dot") return;
    check_extension(name, given, extensions);
    // Only the model can tell an output's name from the start of a path.
    if (name != "--output" || given.find('=') == std::string::npos) check_writable(given);
  });
}

std::vector<std::string_view> graphviz_extensions() { return {".dot", ".gv"}; }

CLI::Option* add_pixel_range(CLI::App& command, const char* flag, Normalization& range,
                             const char* help) {
  const auto parse = [flag, &range](const std::string& text) {
    const auto named = std::ranges::find(pixel_ranges(), text, &PixelRange::name);
    if (named == pixel_ranges().end()) {
      throw CLI::ValidationError(flag, printable(text) + " is not 0..1, -1..1, 0..255 or imagenet");
    }
    range = named->normalization;
  };
  return command.add_option_function<std::string>(flag, parse, help)
      ->option_text("0..1|-1..1|0..255|imagenet");
}

CLI::Option* add_share(CLI::App& command, const char* flag, auto& share, const char* help) {
  return command.add_option(flag, share, help)
      ->check(between(0, 1, "between 0 and 1"))
      ->option_text("SHARE");
}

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
  command.get_option("--dot-file")->each([](const std::string& path) {
    check_extension("--dot-file", path, graphviz_extensions());
    check_writable(path);
  });
}

void add_input_flags(CLI::App& command, ModelArguments& model) {
  add_file(command, "-i,--input", model.inputs,
           "JPEG, PNG, BMP, WAV, .npy or a number; once for each input, in order or by name")
      ->option_text("[NAME=]FILE");
  add_file(command, "--shape", model.shapes, "Resize an input; in order or by name")
      ->option_text("[NAME=]N,N,...");
  CLI::Option* pixels = add_pixel_range(command, "--pixels", model.normalization,
                                        "The range in which the model takes a picture");
  const auto add_channels = [&](const char* flag, std::vector<double>& numbers, const char* text) {
    command.add_option(flag, numbers, text)
        ->delimiter(',')
        ->excludes(pixels)
        ->allow_extra_args(false)
        ->option_text("X[,X,X]");
  };
  add_channels("--mean", model.normalization.mean, "Or subtract this from pixels of 0 to 255");
  add_channels("--std", model.normalization.deviation, "Then divide them by this");
  command.add_flag("--yolo", model.is_yolo, "The model is a YOLO detector that does not say so");
  command.add_option("--sample-rate", model.sample_rate, "The rate of the model's sound")
      ->check(CLI::Range(1'000, 1'000'000))
      ->option_text("HERTZ");
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, const std::string& example,
                      bool& json) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.footer("Example: neurun " + example + "\n\n" + kExitCodes);
  command.add_flag("--json", json, "Print JSON instead of text");
  return command;
}

CLI::App& add_model_command(CLI::App& app, const char* name, const char* help,
                            const std::string& example, ModelArguments& model) {
  CLI::App& command = add_command(app, name, help, example, model.json);
  command
      .add_option("model", model.path,
                  "An .onnx, .tflite, .circle or .litertlm file, or an nnpackage")
      ->required();
  add_input_flags(command, model);
  command.add_option("--signature", model.signature, "Use this signature")->option_text("NAME");
  add_seconds(command, "--timeout", model.timeout_seconds, "Stop a run that takes longer");
  add_runtime_options(command, model.options);
  return command;
}

CLI::App& add(CLI::App& app, RunArguments& run) {
  CLI::App& command =
      add_model_command(app, "run", "Run a model on files",
                        "run detector.tflite -i dogs.jpg --draw boxes.png", run.model);
  command.add_option(
      "files", run.model.batch,
      "Files or folders to run in turn, for a line of JSON each. {} in the name of a file "
      "to write stands for the input's name");
  add_file(command, "-l,--labels", run.labels, "The classes' names, one a line (the model's own)");
  add_count(command, "--top", run.top, "How many classes to print (5)");
  add_share(command, "--threshold", run.threshold,
            "The lowest score of a box or a mask (0.5; YOLO 0.25)")
      ->option_text("SCORE");
  add_share(command, "--iou", run.overlap,
            "The most that YOLO's boxes of a class may overlap (0.7; v5 0.45)");
  add_count(command, "--hop", run.hop, "From one window of a long sound to the next (a window)")
      ->option_text("SAMPLES");
  add_destination(command, "-o,--output", run.outputs,
                  {".npy", ".png", ".jpg", ".jpeg", ".bmp", ".wav"},
                  "Write an output as .npy, a picture or .wav; in order or by name")
      ->option_text("[NAME=]FILE");
  add_pixel_range(command, "--output-pixels", run.output_range,
                  "The range in which the model gives a picture");
  add_destination(command, "--draw", run.drawing, {".png", ".jpg", ".jpeg", ".bmp"},
                  "Write the picture with its boxes or mask, as .png, .jpg or .bmp");
  return command;
}

CLI::App& add(CLI::App& app, BenchArguments& bench) {
  CLI::App& command = add_model_command(app, "bench", "Time a model, on files or on noise",
                                        "bench model.tflite --threads 2 --profile", bench.model);
  CLI::Option* seconds =
      add_seconds(command, "--seconds", bench.seconds, "How long to measure (2)");
  add_count(command, "--runs", bench.runs, "Measure this many runs instead")->excludes(seconds);
  command.add_flag("--profile", bench.profile,
                   "Also total the time by operation and backend, and rank the steps");
  add_count(command, "--top", bench.top, "How many steps to print (20)");
  add_destination(command, "--trace", bench.trace, {".json"},
                  "Write a timeline for Perfetto, as .json");
  add_destination(command, "--html", bench.page, {".html", ".htm"},
                  "Write a page with the graph, timeline and arena");
  return command;
}

CLI::App& add(CLI::App& app, InspectArguments& inspect) {
  CLI::App& command =
      add_model_command(app, "inspect", "Show what a model holds, and where each operation runs",
                        "inspect model.tflite --dot - | dot -Tsvg > model.svg", inspect.model);
  CLI::Option* dot = add_destination(command, "--dot", inspect.dot, graphviz_extensions(),
                                     "Draw the operations for Graphviz; - prints only the drawing");
  command.add_flag("--lowered", inspect.lowered, "Draw the plan's steps instead")->needs(dot);
  return command;
}

CLI::App& add(CLI::App& app, CheckArguments& check) {
  CLI::App& command = add_model_command(
      app, "check",
      "Tell whether the outputs agree with the reference backend's, and where they part",
      "check model.tflite --backends opencl,cpu", check.model);
  add_share(command, "--tolerance", check.tolerance,
            "For floats, as a share of a tensor's scale (0.0001)");
  return command;
}

CLI::App& add(CLI::App& app, DevicesArguments& devices) {
  return add_command(app, "devices", "List each backend's devices, or why it is unusable",
                     "devices --json", devices.json);
}

}  // namespace

Command parse_arguments(int count, const char* const* words) {
  CLI::App app("Runs neural networks, and shows what they do.", "neurun");
  app.set_version_flag("--version", "neurun " NEURUN_VERSION);
  app.footer("`neurun SUBCOMMAND --help` tells more.");
  app.require_subcommand(0, 1);
  std::optional<Command> chosen;
  const auto offer = [&](auto& arguments) {
    add(app, arguments).callback([&] { chosen = arguments; });
  };
  std::tuple<RunArguments, BenchArguments, InspectArguments, CheckArguments, DevicesArguments> all;
  std::apply([&](auto&... each) { (offer(each), ...); }, all);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kBadUsage;
  }
  if (!chosen) std::cerr << app.help();
  return chosen.value_or(ExitCode::kBadUsage);
}

}  // namespace neurun::cli
