#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "import/nnapi/operation_names.h"
#include "import/nnapi/signature.h"

namespace neurun::nnapi {

class Translation;

/// One form of an operation.
struct Mapping {
  /// Adds the operation's nodes to a graph, when a model is compiled.
  using Translate = void (*)(Translation&);
  /// Throws for what a signature cannot say, when the operation is added and again when the model
  /// is finished. The operands fit the signature; their values may not be set yet.
  using Check = void (*)(const OperationView&);

  Signature signature;
  Translate translate;
  Check check;
};

class OperationTable {
 public:
  /// Holds every operation.
  OperationTable();

  /// An operation with several forms has several mappings. The first that fits is used.
  void add(std::int32_t code, Types main_types, std::initializer_list<Slot> inputs,
           std::initializer_list<Slot> outputs, Mapping::Translate translate,
           Mapping::Check check = nullptr);

  [[nodiscard]] const std::vector<Mapping>& mappings(std::int32_t code) const;
  /// The mapping that the operation fits, after its check. Throws if there is none.
  [[nodiscard]] const Mapping& match(const OperationView& operation) const;

 private:
  std::array<std::vector<Mapping>, kOperationCount> mappings_;
};

const OperationTable& operation_table();

}  // namespace neurun::nnapi
