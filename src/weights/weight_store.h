#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/buffer.h"
#include "base/function_ref.h"
#include "base/storage.h"

namespace neurun::core {

/// Constants in the layouts that kernels want, shared by all the plans of one model. An entry lives
/// as long as a kernel holds it.
class WeightStore {
 public:
  explicit WeightStore(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {}

  /// `size` bytes that `pack` makes of `source`, unless a kernel already holds them. `recipe` names
  /// everything else that they depend on. Afterwards the source's pages are given back.
  std::shared_ptr<const Buffer> get(const SharedBytes& source, std::string recipe, std::size_t size,
                                    FunctionRef<void(std::byte*)> pack);

  /// For a kernel's other tables, where a model decides how large they are.
  [[nodiscard]] Buffer allocate(std::size_t size) const { return {size, budget_}; }

  /// Of the entries that kernels hold now.
  [[nodiscard]] std::size_t bytes() const;
  /// How many times `pack` has been called.
  [[nodiscard]] std::size_t packings() const;

 private:
  std::shared_ptr<MemoryBudget> budget_;
  mutable std::mutex mutex_;
  std::map<std::pair<const std::byte*, std::string>, std::weak_ptr<const Buffer>> entries_;
  std::size_t packings_ = 0;
};

}  // namespace neurun::core
