#include "import/onnx/mappings/mappings.h"

#include <array>
#include <map>

namespace neurun::core::onnx {

const Mapping* find_mapping(std::string_view domain, std::string_view name) {
  static const auto kByName = [] {
    // clang-format off
    const std::array families = {
        attention_mappings(),
        bit_mappings(),
        block_product_mappings(),
        control_mappings(),
        convolution_mappings(),
        detection_mappings(),
        einsum_mappings(),
        elementwise_mappings(),
        group_query_mappings(), indexing_mappings(),
        microsoft_mappings(),
        integer_product_mappings(),
        movement_mappings(),
        normalization_mappings(),
        ordering_mappings(),
        pooling_mappings(),
        random_mappings(),
        quantization_mappings(),
        recurrent_mappings(),
        reduction_mappings(),
        resizing_mappings(),
        sampling_mappings(),
        sequence_mappings(),
        signal_mappings(),
    };
    // clang-format on
    std::map<std::pair<std::string_view, std::string_view>, const Mapping*> all;
    for (const std::span<const Mapping> family : families) {
      for (const Mapping& mapping : family) all[{mapping.name, mapping.domain}] = &mapping;
    }
    return all;
  }();
  const auto found = kByName.find({name, domain});
  return found != kByName.end() ? found->second : nullptr;
}

}  // namespace neurun::core::onnx
