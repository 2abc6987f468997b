#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "NeuralNetworks.h"
#include "import/nnapi/signature.h"

namespace neurun::fuzz {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// The fuzzer's bytes as choices. Zeros, which is what remains when they run out, are the tamest.
class Choices : public FuzzedDataProvider {
 public:
  using FuzzedDataProvider::FuzzedDataProvider;

  std::uint32_t below(std::size_t limit) {
    return ConsumeIntegralInRange<std::uint32_t>(0, static_cast<std::uint32_t>(limit) - 1);
  }
  bool rarely() { return below(16) == 15; }
  /// Mostly a small number, starting with 1; sometimes an extreme.
  std::int32_t integer();
};

struct Operand {
  std::int32_t code = 0;
  std::vector<std::uint32_t> dimensions{};
  float scale = 0;
  std::int32_t zero_point = 0;

  [[nodiscard]] ANeuralNetworksOperandType type() const {
    return {code, static_cast<std::uint32_t>(dimensions.size()),
            dimensions.empty() ? nullptr : dimensions.data(), scale, zero_point};
  }
};

/// Elements for an operand whose dimensions are known.
std::vector<std::byte> make_elements(Choices& choices, const Operand& operand);

/// Builds a model whose operations fit their signatures, so that most models get compiled.
class ModelMaker {
 public:
  explicit ModelMaker(Choices& choices, int depth = 0);

  /// Adds a few operations and identifies the inputs and outputs. The model is left unfinished.
  void describe();

  [[nodiscard]] ANeuralNetworksModel* model() const { return model_.get(); }
  /// With all their dimensions, whatever the model declares.
  [[nodiscard]] std::vector<Operand> inputs() const { return operands_of(inputs_); }
  [[nodiscard]] std::size_t output_count() const { return outputs_.size(); }

 private:
  using Indexes = std::vector<std::uint32_t>;

  [[nodiscard]] std::vector<Operand> operands_of(const Indexes& indexes) const;
  Operand make_operand(const nnapi::Slot& slot, nnapi::Types& main);
  std::uint32_t add(const Operand& operand, bool hide_dimensions);
  std::uint32_t source(const Operand& operand);
  std::uint32_t result(const Operand& operand);
  std::vector<nnapi::Slot> slots_of(const std::vector<nnapi::Slot>& slots);
  void add_operation(std::int32_t code, const Indexes& inputs, const Indexes& outputs);
  void add_any_operation();
  void add_control_flow(std::int32_t code);
  ModelMaker& child();
  std::uint32_t refer_to(ModelMaker& callee);
  void identify();

  Choices& choices_;
  int depth_;
  /// Most extents are this one, so that shapes tend to agree.
  std::uint32_t usual_extent_;
  std::vector<std::unique_ptr<ModelMaker>> children_;
  std::deque<std::vector<std::byte>> constants_;
  Owned<ANeuralNetworksModel> model_;
  std::vector<Operand> operands_;
  Indexes inputs_;
  Indexes results_;
  Indexes outputs_;
};

}  // namespace neurun::fuzz
