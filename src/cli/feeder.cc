#include "cli/feeder.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>

#include "cli/media/files.h"
#include "cli/ports.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

Dims parse_extents(const std::string& text) {
  Dims shape;
  const std::string packed = replaced(text, " ", "");
  for (std::string_view rest = packed; !rest.empty();) {
    const auto [end, fault] = std::from_chars(rest.begin(), rest.end(), shape.emplace_back());
    if (fault != std::errc{} || shape.back() < 0 || (end != rest.end() && *end != ',')) {
      refuse("--shape: {} is not a shape such as 1,224,224,3", printable(text));
    }
    rest = {end == rest.end() ? end : end + 1, rest.end()};
  }
  return shape;
}

}  // namespace

Feeder::Feeder(const CompiledModel& model, Execution& execution, const ModelArguments& arguments,
               const Metadata& metadata, const std::optional<YoloDescription>& yolo,
               Purpose purpose)
    : execution_(&execution) {
  for (const TensorInfo& declared : execution.signature().inputs) {
    const TensorMetadata& about = metadata.inputs[inputs_.size()];
    inputs_.push_back({{.index = inputs_.size(),
                        .declared = declared,
                        .shape = declared.shape,
                        .given_normalization = arguments.normalization,
                        .own_normalization = {about.mean, about.deviation},
                        .takes_any_range = purpose == Purpose::kExamine,
                        .sample_rate = arguments.sample_rate.value_or(about.sample_rate),
                        .memory_limit = model.memory_limit()},
                       about.shape});
  }
  set_shapes(model.model(), arguments);
  if (yolo && !inputs_.empty()) expect_yolo(*yolo);
  set_sources(model.model(), arguments, purpose);
  if (batched_) return;
  write_all();
  if (arguments.shapes.empty()) note_open_extents();
  if (picture() == nullptr && arguments.normalization.is_given()) {
    refuse("--pixels, --mean and --std apply to pictures, and no input is one");
  }
}

void Feeder::set_shapes(const Model& model, const ModelArguments& arguments) {
  PortValues shapes(model, execution_->signature(), &Signature::inputs, "--shape",
                    arguments.shapes);
  shapes.place_rest(/*needs_all=*/false);
  for (Input& input : inputs_) {
    const std::optional<std::string>& text = shapes.by_port[input.target.index];
    if (!text) continue;
    input.target.shape = parse_extents(*text);
    input.target.is_shape_given = true;
    execution_->resize_input(input.target.index, input.target.shape);
    share_extents(input);
  }
  for (Input& input : inputs_) {
    const auto shape = execution_->input_shape(input.target.index);
    input.target.shape.assign(shape.begin(), shape.end());
  }
}

void Feeder::expect_yolo(const YoloDescription& yolo) {
  InputTarget& target = inputs_.front().target;
  target.own_normalization = pixel_ranges().front().normalization;
  if (yolo.has_boxes()) target.fitting = Fitting::kLetterbox;
  if (yolo.task == YoloDescription::Task::kClassify) target.fitting = Fitting::kCrop;
  if (target.shape.size() != 4 || target.is_shape_given) return;
  // It finds things at the size that it was trained for, not at a photograph's.
  const std::size_t rows = target.is_open(3) || !is_channel_count(target.shape[3]) ? 2 : 1;
  for (std::size_t side = 0; side < 2; ++side) {
    if (target.is_open(rows + side)) target.shape[rows + side] = yolo.size.at(side);
  }
  target.is_shape_given = true;
  execution_->resize_input(0, target.shape);
}

void Feeder::set_sources(const Model& model, const ModelArguments& arguments, Purpose purpose) {
  PortValues sources(model, execution_->signature(), &Signature::inputs, "--input",
                     arguments.inputs);
  batch_ = arguments.batch;
  constexpr auto kHasValue = &std::optional<std::string>::has_value;
  const auto free = std::ranges::find(sources.by_port, false, kHasValue);
  const bool is_one_free = std::ranges::count(sources.by_port, false, kHasValue) == 1;
  // A shell makes `-i a.jpg b.jpg` of `-i *.jpg`.
  if (purpose == Purpose::kAnswer && is_one_free) {
    batch_.insert(batch_.begin(), sources.unnamed.begin(), sources.unnamed.end());
    sources.unnamed.clear();
  }
  if (!batch_.empty()) {
    if (free == sources.by_port.end())
      refuse("no input is left for {}: --input names them all", printable(batch_.front()));
    *free = batch_.front();
    if (batch_.size() > 1 || !arguments.batch.empty())
      batched_ = static_cast<std::size_t>(free - sources.by_port.begin());
  }
  sources.place_rest(/*needs_all=*/purpose == Purpose::kAnswer);
  if (!batched_) batch_.clear();
  for (Input& input : inputs_) {
    const std::optional<std::string>& source = sources.by_port[input.target.index];
    if (!source || batched_ == input.target.index) continue;
    input.source = *source;
    if (std::error_code unused; !batched_ && purpose == Purpose::kAnswer &&
                                std::filesystem::is_directory(*source, unused)) {
      batch_ = {*source};
      batched_ = input.target.index;
    } else {
      input.media = naming_file(*source, [&] { return input.target.read(*source); });
    }
  }
}

void Feeder::feed(Media media) {
  inputs_[*batched_].media = std::move(media);
  write_all();
}

void Feeder::write_all() {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs should repeat.
  // Files come first, since they decide the others' extents.
  for (const bool files : {true, false}) {
    for (const Input& input : inputs_) {
      if (input.is_file() != files) continue;
      const auto write = [&] { input.target.write(*execution_, *input.media); };
      if (!input.media) {
        input.target.write_noise(*execution_, random);
      } else if (batched_ == input.target.index) {
        write();
      } else {
        naming_file(input.source, write);
      }
      if (files) share_extents(input);
    }
  }
  if (const Input* heard = first_with<FittedSound>();
      heard != nullptr && heard->target.sample_rate == 0) {
    note(fmt::format(
        "the model names no sample rate, so the sound stays at {} Hz; --sample-rate converts it",
        sound()->sound.rate));
  }
}

void Feeder::share_extents(const Input& from) {
  const auto declared = [&](const Input& input) {
    const auto& extents = input.named_extents;
    const bool has_that_rank =
        extents && extents->size() == execution_->input_shape(input.target.index).size();
    return has_that_rank ? std::span(*extents) : std::span<const DeclaredExtent>();
  };
  std::map<std::string_view, std::int64_t> sizes;
  for (std::size_t axis = 0; axis < declared(from).size(); ++axis) {
    sizes.emplace(declared(from)[axis].name, execution_->input_shape(from.target.index)[axis]);
  }
  // Some exporters call every open extent "?".
  for (const std::string_view nameless : {"", "?"}) sizes.erase(nameless);

  for (const Input& input : inputs_) {
    if (input.target.is_shape_given || input.is_file()) continue;
    const auto present = execution_->input_shape(input.target.index);
    Dims shape(present.begin(), present.end());
    for (std::size_t axis = 0; axis < declared(input).size(); ++axis) {
      const auto size = sizes.find(declared(input)[axis].name);
      if (size != sizes.end()) shape[axis] = size->second;
    }
    execution_->resize_input(input.target.index, shape);
  }
}

void Feeder::note_open_extents() const {
  for (const Input& input : inputs_) {
    const TensorInfo& declared = input.target.declared;
    const auto shape = execution_->input_shape(input.target.index);
    // A batch of one is what anyone expects.
    for (std::size_t axis = 1; axis < shape.size() && !input.is_file(); ++axis) {
      if (!input.target.is_open(axis) || shape[axis] != 1 ||
          (input.media && axis + 1 < shape.size()))
        continue;
      note(fmt::format("the input {} is {}, and is taken as {}; --shape sets it",
                       printable(declared.alias),
                       format_type(declared.dtype, declared.shape_signature), format_dims(shape)));
      return;
    }
  }
}

template <class Kind>
const Feeder::Input* Feeder::first_with() const {
  const auto found =
      std::ranges::find_if(inputs_, [](const Input& input) { return input.as<Kind>() != nullptr; });
  return found == inputs_.end() ? nullptr : &*found;
}

const FittedPicture* Feeder::picture() const {
  const Input* input = first_with<FittedPicture>();
  return input == nullptr ? nullptr : input->as<FittedPicture>();
}

const FittedSound* Feeder::sound() const {
  const auto windows_of = [](const FittedSound& heard) {
    return static_cast<double>(heard.sound.samples.size()) / static_cast<double>(heard.window);
  };
  const FittedSound* longest = nullptr;
  for (const Input& input : inputs_) {
    const auto* heard = input.as<FittedSound>();
    if (heard != nullptr && (longest == nullptr || windows_of(*heard) > windows_of(*longest)))
      longest = heard;
  }
  return longest;
}

Normalization Feeder::normalization() const {
  const Input* input = first_with<FittedPicture>();
  const Normalization chosen = input == nullptr ? Normalization{} : input->target.normalization();
  return chosen.is_given() ? chosen.for_channels(picture()->layout.channels) : chosen;
}

std::vector<std::pair<std::size_t, std::size_t>> Feeder::states() const {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  const std::size_t outputs = execution_->signature().outputs.size();
  // From the end, since an answer of the same shape would come before the state.
  for (std::size_t index = inputs_.size(); index-- > 0;) {
    const Input& input = inputs_[index];
    const auto shape = execution_->input_shape(index);
    if (input.as<FittedSound>() != nullptr ||
        std::ranges::all_of(shape, [](auto extent) { return extent == 1; }))
      continue;
    for (std::size_t output = outputs; output-- > 0;) {
      const TensorRef result = execution_->output(output);
      if (result.dtype != input.target.declared.dtype || !std::ranges::equal(result.shape, shape) ||
          std::ranges::count(pairs, output, &std::pair<std::size_t, std::size_t>::second) > 0) {
        continue;
      }
      pairs.emplace_back(index, output);
      break;
    }
  }
  return pairs;
}

void Feeder::move_to(std::size_t start) {
  for (const auto& [index, output] : states()) {
    note(fmt::format("the output {} is taken for state, and is the next window's {}",
                     printable(execution_->signature().outputs[output].alias),
                     printable(inputs_[index].target.declared.alias)));
    const TensorRef result = execution_->output(output);
    const MutableTensorRef state = execution_->input(index);
    if (result.scale == state.scale && result.zero_point == state.zero_point) {
      execution_->set_input(index, result);
    } else {
      from_reals(to_reals(result), state);
    }
  }
  for (const Input& input : inputs_) {
    const auto* heard = input.as<FittedSound>();
    if (heard == nullptr) continue;
    if (heard->window == sound()->window) {
      input.target.write(*execution_, *input.media, start);
    } else if (heard->sound.samples.size() > heard->window) {
      note(fmt::format("{} has windows of another length, so only its start is used",
                       printable(input.target.declared.alias)));
    }
  }
}

}  // namespace neurun::cli
