#include "import/tflite/mappings/mappings.h"

#include <array>

namespace neurun::core::tflite {

const Mapping* find_mapping(std::string_view name, bool custom) {
  const std::array families = {
      control_mappings(),   elementwise_mappings(), layer_mappings(),
      quantizer_mappings(), recurrent_mappings(),   stablehlo_mappings(),
      state_mappings(),     task_mappings(),        tensor_mappings(),
  };
  for (const std::span<const Mapping> family : families) {
    for (const Mapping& mapping : family) {
      if (mapping.custom == custom && mapping.name == name) return &mapping;
    }
  }
  return nullptr;
}

}  // namespace neurun::core::tflite
