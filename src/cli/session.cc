#include "session.h"

#include <climits>

#include "npy.h"
#include "picture.h"
#include "text.h"

namespace neurun::cli {
namespace {

Model open_model(const std::string& path) {
  try {
    return Model::load(path);
  } catch (const Error& error) {
    // To the user, a model that cannot be read is as bad as one that is malformed.
    if (error.code() != ErrorCode::kIo) throw;
    throw Error(ErrorCode::kInvalidModel, error.what());
  }
}

void check_input_count(const Signature& signature, std::size_t given) {
  if (given == signature.inputs.size()) return;
  std::string list;
  for (const TensorInfo& input : signature.inputs) {
    list += fmt::format("\n  {}: {}", printable(input.alias),
                        format_type(input.dtype, input.shape_signature));
  }
  refuse("the model needs {} --input, not {}{}", signature.inputs.size(), given, list);
}

}  // namespace

Session::Session(const ModelArguments& arguments, bool files_are_optional)
    : model_(open_model(arguments.path), arguments.options),
      execution_(model_, arguments.signature),
      setup_time_(Clock::now() - opened_),
      timeout_seconds_(arguments.timeout_seconds) {
  const std::vector<std::string>& files = arguments.inputs;
  if (!files.empty() || !files_are_optional)
    check_input_count(execution_.signature(), files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    naming_file(files[i], [&] { read_input(i, files[i], arguments.normalization); });
  }
  const auto& [mean, deviation] = arguments.normalization;
  if (!has_picture_ && !(mean.empty() && deviation.empty())) {
    refuse("--mean and --std apply to pictures, and no input is one");
  }

  const Clock::time_point start = Clock::now();
  execution_.prepare();
  setup_time_ += Clock::now() - start;
}

void Session::read_input(std::size_t index, const std::string& path,
                         const Normalization& normalization) {
  const std::string contents = read_file(path, INT_MAX);
  if (is_npy(contents)) {
    execution_.set_input(index, parse_npy(contents).ref());
  } else if (is_picture(contents)) {
    set_picture(execution_, index, contents, normalization);
    has_picture_ = true;
  } else {
    refuse("the file is not JPEG, PNG, BMP or .npy");
  }
}

Milliseconds Session::run(StepObserver* observer) {
  const Clock::time_point start = Clock::now();
  RunOptions options{.observer = observer};
  if (timeout_seconds_) {
    const std::chrono::duration<double> timeout(*timeout_seconds_);
    options.deadline = start + std::chrono::duration_cast<Clock::duration>(timeout);
  }
  execution_.run(options);
  return Clock::now() - start;
}

std::string Session::threads() const {
  return fmt::format("{} thread{}", model_.threads(), model_.threads() == 1 ? "" : "s");
}

}  // namespace neurun::cli
