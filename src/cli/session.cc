#include "cli/session.h"

#include <algorithm>

#include "cli/text.h"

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

/// The metadata of `tensors`, given that of the main signature's.
std::vector<TensorMetadata> reordered(const std::vector<TensorMetadata>& about_main,
                                      const std::vector<TensorInfo>& main,
                                      const std::vector<TensorInfo>& tensors) {
  std::vector<TensorMetadata> about(tensors.size());
  for (std::size_t i = 0; i < about_main.size(); ++i) {
    const auto found = std::ranges::find(tensors, main[i].index, &TensorInfo::index);
    if (found != tensors.end())
      about[static_cast<std::size_t>(found - tensors.begin())] = about_main[i];
  }
  return about;
}

Metadata metadata_for(const Model& model, const Signature& signature) {
  Metadata about;
  try {
    about = model.metadata();
  } catch (const Error& error) {
    note(fmt::format("{}; going on without it", error.what()));
  }
  if (signature.graph != 0) about.inputs = about.outputs = {};
  about.inputs = reordered(about.inputs, model.signature().inputs, signature.inputs);
  about.outputs = reordered(about.outputs, model.signature().outputs, signature.outputs);
  return about;
}

std::optional<YoloDescription> yolo_for(const Model& model, const Metadata& metadata,
                                        bool is_said_to_be) {
  std::optional<YoloDescription> described = find_yolo_description(model, metadata);
  if (!described && is_said_to_be) described.emplace();
  return described;
}

}  // namespace

Milliseconds timed_run(Execution& execution, const ModelArguments& arguments,
                       StepObserver* observer) {
  const Clock::time_point start = Clock::now();
  RunOptions options{.observer = observer};
  if (arguments.timeout_seconds) {
    const std::chrono::duration<double> timeout(*arguments.timeout_seconds);
    options.deadline = start + std::chrono::duration_cast<Clock::duration>(timeout);
  }
  execution.run(options);
  return Clock::now() - start;
}

Session::Session(const ModelArguments& arguments, Purpose purpose)
    : arguments_(arguments),
      compiled_(open_model(arguments.path), arguments.options),
      execution_(compiled_, arguments.signature),
      load_time_(Clock::now() - opened_),
      metadata_(metadata_for(model(), execution_.signature())),
      yolo_(yolo_for(model(), metadata_, arguments.is_yolo)),
      feeder_(compiled_, execution_, arguments, metadata_, yolo_, purpose) {
  if (purpose == Purpose::kExamine && arguments.sample_rate && feeder_.sound() == nullptr) {
    refuse("--sample-rate applies to WAV files, and no input is one");
  }
}

void Session::prepare() {
  const Clock::time_point start = Clock::now();
  execution_.prepare();
  prepare_time_ = Clock::now() - start;
}

}  // namespace neurun::cli
