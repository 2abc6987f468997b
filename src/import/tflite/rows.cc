#include "import/tflite/rows.h"

#include <array>

namespace neurun::core::tflite {

const Row* find_row(std::string_view name, bool custom) {
  const std::array families = {
      control_rows(), elementwise_rows(), layer_rows(),  recurrent_rows(),
      state_rows(),   task_rows(),        tensor_rows(),
  };
  for (const std::span<const Row> family : families) {
    for (const Row& row : family) {
      if (row.custom == custom && row.name == name) return &row;
    }
  }
  return nullptr;
}

}  // namespace neurun::core::tflite
