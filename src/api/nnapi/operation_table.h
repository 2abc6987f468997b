#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "api/nnapi/operation_names.h"
#include "api/nnapi/signature.h"

namespace neurun::nnapi {

class Translation;

/// One form of an operation.
struct Row {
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

  /// An operation with several forms has several rows. The first that fits is used.
  void add(std::int32_t code, Types main_types, std::initializer_list<Slot> inputs,
           std::initializer_list<Slot> outputs, Row::Translate translate,
           Row::Check check = nullptr);

  [[nodiscard]] const std::vector<Row>& rows(std::int32_t code) const;
  /// The row that the operation fits, after its check. Throws if there is none.
  [[nodiscard]] const Row& match(const OperationView& operation) const;

 private:
  std::array<std::vector<Row>, kOperationCount> rows_;
};

const OperationTable& operation_table();

}  // namespace neurun::nnapi
