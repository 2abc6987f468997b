#pragma once

#include <memory>
#include <span>

#include "arrays.h"
#include "block_pool.h"

namespace neurun::python {

/// Makes the arrays that a model returns. Each owns its memory, as any NumPy array does, but a
/// large one gives that back here when Python frees it. All of it needs the GIL.
class ResultMemory {
 public:
  /// Less is left to NumPy, whose allocator does not go to the system for it.
  static constexpr std::size_t kLeastBytes = std::size_t{16} << 10U;

  struct GiveBack {
    void operator()(std::byte* block) const { pool->give_back(block); }
    BlockPool* pool;
  };
  /// For a result whose shape is not known yet.
  using Room = std::unique_ptr<std::byte, GiveBack>;

  ResultMemory();
  ResultMemory(const ResultMemory&) = delete;
  ResultMemory& operator=(const ResultMemory&) = delete;
  ~ResultMemory();

  void start_call();
  [[nodiscard]] nb::object empty(const ArrayType& type, std::span<const std::int64_t> shape);
  [[nodiscard]] nb::object copy(const ArrayType& type, const TensorRef& tensor);
  [[nodiscard]] Room reserve(std::size_t size);
  /// As copy(), but if `tensor` lies in `room` and uses much of it, the array takes that over.
  [[nodiscard]] nb::object keep(const ArrayType& type, const TensorRef& tensor, Room& room);

 private:
  struct Allocator;
  class InUse;

  /// The capsule owns the allocator, and each large array refers to the capsule.
  Allocator* allocator_ = nullptr;
  nb::object capsule_;
};

}  // namespace neurun::python
