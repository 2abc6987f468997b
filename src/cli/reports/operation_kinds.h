// What the reports need to know of an operation, by its name in a .tflite or an ONNX file.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace neurun::cli {

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

inline bool only_recodes(std::string_view name) {
  return is_one_of(name, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "CAST",
                          "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity",
                          "QuantizeLinear", "DequantizeLinear", "Cast"});
}

inline bool calls_a_graph(std::string_view name) {
  return is_one_of(name, {"WHILE", "IF", "CALL", "STABLEHLO_WHILE", "STABLEHLO_CASE",
                          "STABLEHLO_COMPOSITE", "If", "Loop", "Scan"});
}

/// Whether it rounds to steps even if none of its tensors has a scale.
inline bool always_quantizes(std::string_view name) {
  return is_one_of(name, {"FAKE_QUANT", "QuantizeLinear"}) || name.starts_with("DynamicQuantize");
}

inline bool adds_up(std::string_view name) {
  return is_one_of(
      name, {"ADD", "ADD_N", "SUB", "SUM", "MEAN", "CUMSUM", "AVERAGE_POOL_2D", "Add", "Sum", "Sub",
             "ReduceSum", "ReduceMean", "CumSum", "AveragePool", "GlobalAveragePool"});
}

inline bool is_softmax(std::string_view name) { return is_one_of(name, {"SOFTMAX", "Softmax"}); }

inline bool is_log_softmax(std::string_view name) {
  return is_one_of(name, {"LOG_SOFTMAX", "LogSoftmax"});
}

inline bool is_argmax(std::string_view name) { return is_one_of(name, {"ARG_MAX", "ArgMax"}); }

}  // namespace neurun::cli
