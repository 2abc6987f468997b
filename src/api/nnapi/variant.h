#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "exec/instance.h"

namespace neurun::nnapi {

/// A model, compiled for certain omitted inputs and certain values of its parameters. It lends out
/// executions and takes them back, so their arenas are allocated once.
class Variant {
 public:
  /// An execution until the end of a scope.
  class Loan {
   public:
    explicit Loan(Variant& variant);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    core::Instance* operator->() const { return execution_.get(); }

   private:
    Variant& variant_;
    std::unique_ptr<core::Instance> execution_;
  };

  Variant(std::shared_ptr<const core::CompiledModel> model, std::vector<std::uint32_t> inputs);

  /// The caller's inputs that the main graph takes.
  [[nodiscard]] const std::vector<std::uint32_t>& inputs() const { return inputs_; }

 private:
  /// A burst of concurrent computations does not hold more arenas than this for ever.
  static constexpr std::size_t kMaxIdle = 16;

  std::shared_ptr<const core::CompiledModel> model_;
  std::vector<std::uint32_t> inputs_;
  core::Mutex mutex_;
  std::vector<std::unique_ptr<core::Instance>> idle_;
};

}  // namespace neurun::nnapi
