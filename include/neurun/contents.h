// What a model's file holds, as the file has it, for tools that look inside.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "neurun/tensor.h"

namespace neurun {

/// A tensor, as the model declares it.
struct TensorInfo {
  std::string name;
  /// What its signature calls it. Outside the named signatures, the same as `name`.
  std::string alias;
  /// In its graph's list of tensors.
  std::uint32_t index = 0;
  DType dtype = DType::kFloat32;
  /// An input's shape until it is resized. For an output's, ask an Execution.
  Dims shape;
  /// `shape`, with -1 for the extents that are meant to vary.
  Dims shape_signature;
  Quantization quantization;
};

/// How a sparse constant is stored, in TensorFlow Lite's terms. No levels stand for a dense one.
struct Sparsity {
  struct Level {
    bool is_sparse = false;
    std::int32_t dense_size = 0;
    std::vector<std::int32_t> segments{};
    std::vector<std::int32_t> indexes{};
  };
  std::vector<std::int32_t> traversal_order{};
  std::vector<std::int32_t> block_map{};
  std::vector<Level> levels{};
};

enum class TensorRole : std::uint8_t {
  kInput,
  kConstant,
  kComputed,  ///< An operation's result, or a constant that is stored packed or sparse.
  kVariable,  ///< The state of a recurrent operation.
  kResource,  ///< The handle of a variable or a table.
  kUnused,
};

/// An entry in a graph's list of tensors.
struct TensorDetails {
  TensorInfo info;
  TensorRole role = TensorRole::kUnused;
  Sparsity sparsity{};
  /// Of a constant that is quantized in blocks; otherwise zero.
  std::int32_t block_size = 0;
};

struct OperationInfo {
  /// As the file's format calls it, such as "CONV_2D".
  std::string name;
  /// Indexes of tensors. An omitted input is -1.
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
};

struct DeclaredExtent {
  /// -1 if it is open.
  std::int64_t size = -1;
  /// Of an open one, such as "batch".
  std::string name{};
};

/// What a model's author says of an input or an output. Whatever is not said is empty or zero.
struct TensorMetadata {
  std::string name;
  std::string description;
  /// The tensor holds (x - mean) / deviation. One number, or one for each channel.
  std::vector<double> mean;
  std::vector<double> deviation;
  /// Of a waveform.
  std::uint32_t sample_rate = 0;
  /// The attached file that names its classes.
  std::string labels_file;
  /// As an ONNX file states it. An output's real shape may be another.
  std::optional<std::vector<DeclaredExtent>> shape;
};

/// TensorFlow Lite's model metadata, or what an ONNX file says of itself.
struct Metadata {
  std::string name;
  std::string description;
  std::string version;
  std::string author;
  std::string license;
  /// These five are ONNX's. `name` is that of its main graph.
  std::string producer;
  std::string domain;
  std::string graph_description;
  std::vector<std::pair<std::string, std::string>> properties;
  /// The constants that the file lists as inputs too. neurun takes no other values for them.
  std::vector<TensorInfo> defaults;
  /// As many as the main signature has, in its order.
  std::vector<TensorMetadata> inputs;
  std::vector<TensorMetadata> outputs;
  /// The names of the file's blobs of metadata, such as "min_runtime_version".
  std::vector<std::string> entries;
  /// The names of the files that are attached to it.
  std::vector<std::string> files;
};

}  // namespace neurun
