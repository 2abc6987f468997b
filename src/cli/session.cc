#include "cli/session.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>

#include "cli/media/files.h"
#include "cli/media/npy.h"
#include "cli/media/picture.h"
#include "cli/media/wav.h"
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

[[noreturn]] void refuse_count(const Signature& signature, std::string_view flag,
                               std::size_t given) {
  refuse("the model needs {} {}, not {}{}", signature.inputs.size(), flag, given,
         joined(signature.inputs, "", [](const TensorInfo& input) {
           return fmt::format("\n  {}: {}", printable(input.alias),
                              format_type(input.dtype, input.shape_signature));
         }));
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
      metadata_(metadata_for(model(), execution_.signature())) {
  const Signature& signature = execution_.signature();
  const std::vector<Dims>& shapes = arguments.shapes;
  if (shapes.size() > signature.inputs.size()) refuse_count(signature, "--shape", shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    execution_.resize_input(i, shapes[i]);
    share_extents(i);
  }

  const std::vector<std::string>& files = arguments.inputs;
  if (files.empty() && purpose == Purpose::kExamine) {
    fill_with_noise(execution_);
    note_open_extents();
  } else if (files.size() != signature.inputs.size()) {
    refuse_count(signature, "--input", files.size());
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    naming_file(files[i], [&] { read_input(i, files[i], purpose); });
    share_extents(i);
  }
  if (!picture_ && arguments.normalization.is_given()) {
    refuse("--pixels, --mean and --std apply to pictures, and no input is one");
  }
  if (!has_sound_ && arguments.sample_rate) {
    refuse("--sample-rate applies to WAV files, and no input is one");
  }
}

void Session::prepare() {
  const Clock::time_point start = Clock::now();
  execution_.prepare();
  prepare_time_ = Clock::now() - start;
}

void Session::share_extents(std::size_t index) {
  const auto declared = [&](std::size_t input) {
    const auto& shape = metadata_.inputs[input].shape;
    const bool has_that_rank = shape && shape->size() == execution_.input_shape(input).size();
    return has_that_rank ? std::span(*shape) : std::span<const DeclaredExtent>();
  };
  std::map<std::string_view, std::int64_t> sizes;
  for (std::size_t axis = 0; axis < declared(index).size(); ++axis) {
    sizes.emplace(declared(index)[axis].name, execution_.input_shape(index)[axis]);
  }
  // Some exporters call every open extent "?".
  for (const std::string_view nameless : {"", "?"}) sizes.erase(nameless);

  const std::size_t first = std::max(index + 1, arguments_.shapes.size());
  for (std::size_t input = first; input < metadata_.inputs.size(); ++input) {
    Dims shape(execution_.input_shape(input).begin(), execution_.input_shape(input).end());
    for (std::size_t axis = 0; axis < declared(input).size(); ++axis) {
      const auto size = sizes.find(declared(input)[axis].name);
      if (size != sizes.end()) shape[axis] = size->second;
    }
    execution_.resize_input(input, shape);
  }
}

void Session::note_open_extents() const {
  if (!arguments_.shapes.empty()) return;
  for (const TensorInfo& input : execution_.signature().inputs) {
    // A batch of one is what anyone expects.
    for (std::size_t axis = 1; axis < input.shape.size(); ++axis) {
      if (input.shape_signature[axis] >= 0 || input.shape[axis] != 1) continue;
      note(fmt::format("the input {} is {}, and is taken as {}; --shape sets it",
                       printable(input.alias), format_type(input.dtype, input.shape_signature),
                       format_dims(input.shape)));
      return;
    }
  }
}

void Session::read_input(std::size_t index, const std::string& path, Purpose purpose) {
  const InputTarget target{execution_,     index,
                           arguments_,     metadata_.inputs[index],
                           memory_limit(), purpose == Purpose::kExamine};
  if (std::error_code unused; !std::filesystem::exists(path, unused) && set_number(target, path))
    return;
  std::string contents = read_file(path, INT_MAX, memory_limit());
  if (is_npy(contents)) {
    set_array(target, contents);
  } else if (is_picture(contents)) {
    const PictureLayout layout = set_picture(target, contents);
    if (!picture_) picture_ = {std::move(contents), layout};
  } else if (is_wav(contents)) {
    set_sound(target, contents);
    has_sound_ = true;
  } else {
    refuse("the file is not JPEG, PNG, BMP, WAV or .npy");
  }
}

}  // namespace neurun::cli
