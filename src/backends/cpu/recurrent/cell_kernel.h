#pragma once

#include "backends/cpu/recurrent/gate_matrix.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::cpu {

/// What the kernels of all cells share. The input's products are taken for all steps at once, and
/// then the state's for all batches of a step.
class CellKernel : public Kernel {
 public:
  [[nodiscard]] std::size_t scratch_bytes() const final;
  void run(const RunContext& context) const final;

 protected:
  struct Cell {
    ops::TimeOrder order;
    Index gates;
    /// The inputs that hold the first state, and the lengths.
    std::size_t state;
    std::size_t lengths;
    bool outputs_every_step = true;
    /// Of each gate, where a projection makes the state narrower or wider.
    std::optional<Index> units{};
  };

  /// Rows for some batches, each with room for a vector more.
  struct Rows {
    std::byte* data;
    Index stride;

    template <class T = float>
    [[nodiscard]] T* at(Index batch) const {
      return reinterpret_cast<T*>(data + batch * stride);
    }
  };

  /// One step of all batches.
  struct Step {
    const RunContext& context;
    Rows state;
    /// As large as the state in floats, for the cell's own use.
    Rows memory;
    /// The sums of all gates, from the input and from the state.
    Rows fed;
    Rows recalled;
    std::byte* spare;
    bool is_odd = false;
  };

  CellKernel(const Lowering& lowering, Cell cell, const GateConstants& input);

  [[nodiscard]] Index batches() const { return sequence_.batches(); }
  [[nodiscard]] Index units() const { return units_; }
  /// The address of an input; null if it is omitted.
  [[nodiscard]] const std::byte* given(const RunContext& context, std::size_t input) const;
  /// Whether a batch has the length zero.
  [[nodiscard]] bool is_idle(const RunContext& context, Index batch) const;
  [[nodiscard]] std::byte* output(const RunContext& context, std::size_t index) const {
    return context.addresses[is_given_.size() + index];
  }

  /// Weights that multiply() will be given.
  Gates make_gates(const Lowering& lowering, Index variant, const GateConstants& constants);
  void multiply(const Gates& gates, const Step& step, Rows in, Rows sums, bool adds = false) const;

 private:
  /// Both are for the memory, which starts as zeros.
  virtual void begin(const Step& /*step*/) const {}
  virtual void end(const Step& /*step*/) const {}
  /// Takes the products with the state.
  virtual void recall(const Step& step) const = 0;
  /// Makes a batch's next state.
  virtual void advance(const Step& step, Index batch) const = 0;

  void run_steps(Step step) const;

  Cell cell_;
  ops::Sequence sequence_;
  std::vector<bool> is_given_;
  Index units_;
  Index input_size_;
  Index output_size_;
  Index sums_size_;
  Index state_stride_;
  /// Of all steps' sums from the input, and of one step's from the state.
  Index fed_bytes_;
  Index recalled_bytes_;
  Gates input_;
  Index spare_bytes_;
};

/// An activation function as an elementwise loop.
struct CellActivationLoop {
  /// Nothing if there is none.
  static std::optional<CellActivationLoop> of(ops::CellActivation activation);
  /// In place, for at least a vector of floats.
  void operator()(const simd::Kernels& kernels, float* values, Index count) const;

  simd::ElementwiseLoop simd::FloatUnaryLoops::* loop;
  Clamp clamp{};
};

/// Whether these inputs are float32, or omitted.
bool are_float32(const Graph& graph, const Node& node, std::initializer_list<std::size_t> inputs);

bool has_input(const Node& node, std::size_t input);

}  // namespace neurun::core::cpu
