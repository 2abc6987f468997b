#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "arrays.h"
#include "neurun/execution.h"

namespace neurun::python {

/// One signature of a model, with LiteRT's rules: tensors go by their indexes in the file, and
/// nothing runs before allocate_tensors(). Bad arguments raise ValueError, and a model that fails
/// RuntimeError.
class Runner {
 public:
  explicit Runner(const CompiledModel& model);
  /// Shares the variables and tensors of `other`.
  Runner(Runner& other, std::size_t signature);

  void allocate_tensors();
  void resize(std::int64_t index, const Dims& shape);
  void set_tensor(std::int64_t index, nb::handle value);
  void invoke(std::optional<double> timeout);
  nb::object get_tensor(std::int64_t index);
  void reset_all_variables();
  void cancel() { shared_->cancelled = true; }

  [[nodiscard]] const Signature& signature() const { return execution_.signature(); }
  /// As it is now, after any resizing and running.
  Dims shape(std::int64_t index);

 private:
  struct Shared {
    explicit Shared(CompiledModel of_model) : model(std::move(of_model)) {}

    CompiledModel model;
    /// Guarded by the GIL, which is released while this is set.
    bool busy = false;
    std::atomic<bool> cancelled = false;
  };

  /// A tensor that is both an input and an output counts as an input.
  struct Port {
    bool is_input;
    std::size_t position;
    ArrayType type;
  };

  void index_ports();
  [[nodiscard]] const Port& port(std::int64_t index) const;
  void require_idle() const;
  void require_allocated() const;
  /// Runs `work` while other Python threads run, and raises what it throws.
  void without_gil(auto&& work);

  std::shared_ptr<Shared> shared_;
  Execution execution_;
  std::unordered_map<std::int64_t, Port> ports_;
  bool allocated_ = false;
};

}  // namespace neurun::python
