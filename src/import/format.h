// What a kind of model file implements. Each has a folder here, and a line in formats.cc.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/model.h"
#include "neurun/contents.h"

namespace neurun::core {

/// Makes a custom operator's operation from the option bytes that the file holds for it. The bytes
/// are valid only during the call.
using CustomOpFactory = std::function<Op(std::span<const std::byte> options)>;

/// By the operator's name in the file. These come before the custom operators that neurun has.
using CustomOps = std::map<std::string, CustomOpFactory, std::less<>>;

/// What is being loaded.
struct ModelSource {
  /// None for a folder.
  SharedBytes bytes{};
  /// Where files that the model names are looked for. Empty for a model given as bytes.
  std::string path{};
  bool is_folder = false;
};

class Format {
 public:
  Format() = default;
  Format(const Format&) = delete;
  Format& operator=(const Format&) = delete;
  virtual ~Format() = default;

  /// For messages, such as ".tflite, .circle".
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// By a glance at the contents, never by the extension.
  [[nodiscard]] virtual bool recognizes(const ModelSource& source) const = 0;
  /// The caller verifies the result. Constants are slices of the source, and are not read.
  [[nodiscard]] virtual Model import(const ModelSource& source,
                                     const CustomOps& custom_ops) const = 0;

  // The rest serve tools, which show one of Model::files as it is stored. `graph` counts from the
  // file's first. By default they show the imported graph.

  /// `tensors` describes the graph's values. This drops those that the importer added, and puts
  /// back what it left out.
  virtual void restore_tensors(const SharedBytes& /*file*/, std::size_t /*graph*/,
                               std::vector<TensorDetails>& /*tensors*/) const {}
  virtual void restore_tensor(const SharedBytes& /*file*/, std::size_t /*graph*/,
                              TensorDetails& /*tensor*/) const {}
  [[nodiscard]] virtual std::optional<std::vector<OperationInfo>> list_operations(
      const SharedBytes& /*file*/, std::size_t /*graph*/, const Graph& /*imported*/) const {
    return std::nullopt;
  }

  // These two are asked of the format of a model's first file.

  /// `about` comes with an entry for each input and output.
  virtual void read_metadata(const Model& /*model*/, Metadata& /*about*/) const {}
  [[nodiscard]] virtual std::optional<SharedBytes> read_attached_file(
      const Model& /*model*/, const std::string& /*name*/) const {
    return std::nullopt;
  }
};

/// Throws if no format recognizes the source, saying what it seems to be instead.
const Format& format_of(const ModelSource& source);

}  // namespace neurun::core
