#pragma once

#include <optional>
#include <vector>

#include "cli/arguments.h"
#include "cli/media/inputs.h"
#include "cli/media/ultralytics.h"

namespace neurun::cli {

enum class Purpose : std::uint8_t {
  kAnswer,
  kExamine,  ///< The answer is not read, so noise can stand in for files.
};

/// Gives an execution the inputs that the user named.
class Feeder {
 public:
  /// `metadata` is in the order of the execution's inputs. Without a batch, this feeds them all.
  Feeder(const CompiledModel& model, Execution& execution, const ModelArguments& arguments,
         const Metadata& metadata, const std::optional<YoloDescription>& yolo, Purpose purpose);

  /// The files and folders that one input takes in turn. Empty for a single run.
  [[nodiscard]] const std::vector<std::string>& batch() const { return batch_; }
  [[nodiscard]] const InputTarget& batched_input() const { return inputs_[*batched_].target; }
  /// Gives that input what it has read, and the others their own again.
  void feed(Media media);

  /// The first input that is one, or null.
  [[nodiscard]] const FittedPicture* picture() const;
  /// That picture's, for each of its channels. Empty if it has none.
  [[nodiscard]] Normalization normalization() const;

  /// The one that fills the most windows, or null.
  [[nodiscard]] const FittedSound* sound() const;
  /// After a run, moves the sounds with such windows on to the sample `start`. An input that looks
  /// like an output is the model's state, and gets that.
  void move_to(std::size_t start);
  /// Pairs of an input and such an output, after a run.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> states() const;

 private:
  struct Input {
    InputTarget target;
    std::optional<std::vector<DeclaredExtent>> named_extents;
    std::string source{};
    /// Nothing stands for noise.
    std::optional<Media> media{};

    template <class Kind>
    [[nodiscard]] const Kind* as() const {
      return media ? std::get_if<Kind>(&*media) : nullptr;
    }
    [[nodiscard]] bool is_file() const { return media && as<double>() == nullptr; }
  };

  void set_shapes(const Model& model, const ModelArguments& arguments);
  void set_sources(const Model& model, const ModelArguments& arguments, Purpose purpose);
  void expect_yolo(const YoloDescription& yolo);
  void write_all();
  /// Gives an input's named extents to those with the same names that have no shape or file.
  void share_extents(const Input& from);
  void note_open_extents() const;
  template <class Kind>
  [[nodiscard]] const Input* first_with() const;

  Execution* execution_;
  std::vector<Input> inputs_;
  std::vector<std::string> batch_;
  std::optional<std::size_t> batched_;
};

}  // namespace neurun::cli
