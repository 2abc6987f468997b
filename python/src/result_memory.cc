#include "result_memory.h"

#include <numpy/ndarrayobject.h>

#include <algorithm>
#include <utility>

namespace neurun::python {

/// NumPy's interface for the memory of arrays.
struct ResultMemory::Allocator {
  static constexpr const char* kCapsuleName = "mem_handler";

  static void* allocate(void* context, std::size_t size) {
    auto& self = *static_cast<Allocator*>(context);
    return self.next ? self.next.release() : self.pool.take(size);
  }
  static void* allocate_zeros(void* context, std::size_t count, std::size_t element_size) {
    std::size_t size = 0;
    if (__builtin_mul_overflow(count, element_size, &size)) return nullptr;
    std::byte* block = static_cast<Allocator*>(context)->pool.take(size);
    if (block != nullptr) std::fill_n(block, size, std::byte{0});
    return block;
  }
  static void* reallocate(void* context, void* memory, std::size_t size) {
    BlockPool& pool = static_cast<Allocator*>(context)->pool;
    auto* old = static_cast<std::byte*>(memory);
    std::byte* block = pool.take(size);
    if (block == nullptr || old == nullptr) return block;
    std::copy_n(old, std::min(size, BlockPool::capacity(old)), block);
    pool.give_back(old);
    return block;
  }
  static void release(void* context, void* memory, std::size_t /*size*/) {
    static_cast<Allocator*>(context)->pool.give_back(static_cast<std::byte*>(memory));
  }
  static void destroy(PyObject* capsule) {
    const auto* held = static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(capsule, kCapsuleName));
    delete static_cast<Allocator*>(held->allocator.ctx);
  }

  PyDataMem_Handler handler{"neurun", 1, {this, allocate, allocate_zeros, reallocate, release}};
  BlockPool pool;
  /// What the next array gets, contents and all.
  Room next{};
};

/// While it lives, this thread's new arrays get their memory from a handler.
class ResultMemory::InUse {
 public:
  explicit InUse(nb::handle capsule) : previous_(nb::steal(PyDataMem_SetHandler(capsule.ptr()))) {
    if (!previous_.is_valid()) throw nb::python_error();
  }
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse() {
    if (!nb::steal(PyDataMem_SetHandler(previous_.ptr())).is_valid()) PyErr_Clear();
  }

 private:
  nb::object previous_;
};

ResultMemory::ResultMemory() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();  // Each file has its own table.
  auto made = std::make_unique<Allocator>();
  capsule_ = nb::steal(PyCapsule_New(&made->handler, Allocator::kCapsuleName, Allocator::destroy));
  if (!capsule_.is_valid()) throw nb::python_error();
  allocator_ = made.release();
}

ResultMemory::~ResultMemory() { allocator_->pool.close(); }

void ResultMemory::start_call() { allocator_->pool.start_call(); }

nb::object ResultMemory::empty(const ArrayType& type, std::span<const std::int64_t> shape) {
  auto size = static_cast<double>(size_of(type.dtype()));
  for (const std::int64_t extent : shape) size *= static_cast<double>(extent);
  if (size < kLeastBytes) return type.empty(shape);
  const InUse in_use(capsule_);
  return type.empty(shape);
}

nb::object ResultMemory::copy(const ArrayType& type, const TensorRef& tensor) {
  if (tensor.bytes.size() < kLeastBytes || !type.is_numeric()) return type.to_array(tensor);
  const InUse in_use(capsule_);
  return type.to_array(tensor);
}

ResultMemory::Room ResultMemory::reserve(std::size_t size) {
  return {allocator_->pool.take(size), {&allocator_->pool}};
}

nb::object ResultMemory::keep(const ArrayType& type, const TensorRef& tensor, Room& room) {
  if (!room || tensor.bytes.data() != room.get() ||
      tensor.bytes.size() < BlockPool::capacity(room.get()) / 4) {
    return copy(type, tensor);
  }
  const InUse in_use(capsule_);
  allocator_->next = std::move(room);
  try {
    return type.empty(tensor.shape);
  } catch (...) {
    allocator_->next.reset();
    throw;
  }
}

}  // namespace neurun::python
