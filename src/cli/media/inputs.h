// Turns files and noise into a model's inputs.
#pragma once

#include <optional>
#include <string_view>

#include "cli/arguments.h"
#include "cli/media/picture.h"
#include "neurun/execution.h"

namespace neurun::cli {

/// One input of an execution, with what the user and the model's author say of it.
struct InputTarget {
  Execution& execution;
  std::size_t index;
  const ModelArguments& arguments;
  const TensorMetadata& about;
  std::size_t memory_limit;
  /// Whether any range of pixels will do, because nobody reads the model's answer.
  bool takes_any_range;
};

void set_array(const InputTarget& target, std::string_view npy_file);
PictureLayout set_picture(const InputTarget& target, std::string_view picture_file);
void set_sound(const InputTarget& target, std::string_view wav_file);
/// Gives every element the number that `text` is. False if it is none.
bool set_number(const InputTarget& target, std::string_view text);

/// The same noise every time. Plain integers stay zero, since they are often indexes.
void fill_with_noise(Execution& execution);

}  // namespace neurun::cli
