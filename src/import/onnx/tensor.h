// A value of an ONNX graph, as the importer holds it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "import/onnx/proto.h"

namespace neurun::core::onnx {

class Builder;
class Tensor;

/// What is known of an extent, or of an integer, before any run: its number, or that it is the same
/// as some tensor's extent, or nothing.
struct Extent {
  static constexpr std::uint32_t kOpen = UINT32_MAX;

  Extent(std::int64_t known) : number(known) {}  // NOLINT(google-explicit-constructor)
  static Extent named(std::uint32_t name) {
    Extent extent(0);
    extent.symbol = name;
    return extent;
  }
  static Extent open() { return named(kOpen); }

  [[nodiscard]] bool is_known() const { return symbol == 0; }
  [[nodiscard]] bool is_open() const { return symbol == kOpen; }
  /// Whether they are sure to be equal.
  [[nodiscard]] bool is(Extent other) const {
    return !is_open() && symbol == other.symbol && number == other.number;
  }

  std::int64_t number;
  std::uint32_t symbol = 0;
};
using Extents = std::vector<Extent>;
/// Nothing if not even the rank is known. A tensor's own extents are never open.
using KnownShape = std::optional<Extents>;

inline Extents open_extents(int rank) {
  Extents extents(rank, Extent::open());
  return extents;
}
/// Nothing unless all are known.
std::optional<Integers> numbers_of(const Extents& extents);
/// Whether they are sure to be equal.
bool are_same(const KnownShape& a, const Extents& b);
/// What another graph knows of a shape, to which its symbols mean nothing.
KnownShape seen_from_outside(KnownShape shape);
/// What holds for both, in any graph.
KnownShape either_shape(const KnownShape& a, const KnownShape& b);

/// What is known of a sequence of tensors before any run.
struct Sequence {
  ElementType element;
  /// What all the items share. Nothing if there are none.
  std::optional<KnownShape> item_shape{};
  /// Null unless each is known. They are tensors of the graph that made the sequence.
  std::shared_ptr<const std::vector<Tensor>> items{};
  /// Set if it is no sequence at all, but an optional without a value.
  bool is_absent = false;
};
/// What holds for both, in any graph. Throws unless both are sequences of one type, or neither is.
std::optional<Sequence> either_sequence(const std::optional<Sequence>& a,
                                        const std::optional<Sequence>& b);

/// For each axis of a stored value, the ONNX axis that it holds, or kExtra.
using AxisOrder = std::vector<int>;
/// An axis of one element that ONNX does not see, such as the height of a 1-D convolution's image.
inline constexpr int kExtra = -1;
AxisOrder plain_order(int rank);

/// A tensor as ONNX sees it, over a value that may be stored with its axes in another order. So a
/// Transpose costs nothing until an operation needs an order that the value does not have.
class Tensor {
 public:
  /// An omitted input.
  Tensor() = default;
  Tensor(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}
  explicit operator bool() const { return builder_ != nullptr; }

  [[nodiscard]] Builder& builder() const { return *builder_; }
  /// Of the stored value.
  [[nodiscard]] ValueId id() const { return id_; }
  [[nodiscard]] DType dtype() const;
  /// The stored value's element type and quantization, for a result that has the same.
  [[nodiscard]] TensorType encoding() const;

  [[nodiscard]] KnownShape shape() const;
  [[nodiscard]] bool has_rank() const;
  /// These throw kUnsupported without a rank. Axes may be negative.
  [[nodiscard]] int rank() const;
  [[nodiscard]] Extents extents() const;
  [[nodiscard]] int axis(std::int64_t given) const { return resolve_axis(given, rank()); }
  [[nodiscard]] Extent extent(std::int64_t given) const { return extents()[axis(given)]; }
  /// Throws if it has another rank, now or in a run.
  [[nodiscard]] Tensor with_rank(int wanted) const;

  /// Whether it follows from the file's constants alone.
  [[nodiscard]] bool is_constant() const;
  /// A constant's elements. Nothing unless the file stores it, or it is small.
  [[nodiscard]] std::optional<Integers> integers() const;
  [[nodiscard]] std::optional<std::vector<double>> reals() const;
  /// Nothing unless it is such a constant, of one element.
  [[nodiscard]] std::optional<double> number() const;
  /// What is known of the elements of a few integers, such as a shape.
  [[nodiscard]] std::optional<Extents> elements() const;

  [[nodiscard]] bool is_plain() const { return order_.empty(); }
  [[nodiscard]] AxisOrder order() const { return is_plain() ? plain_order(rank()) : order_; }
  /// Which stored axis holds an ONNX axis. Without a rank, that is the one given.
  [[nodiscard]] std::int64_t place_of(std::int64_t given) const;
  /// The stored value, as a plain tensor.
  [[nodiscard]] Tensor stored() const { return {*builder_, id_}; }
  /// The value that stores it in `wanted` order, as a plain tensor. It is made once.
  [[nodiscard]] Tensor stored_in(const AxisOrder& wanted) const;
  /// The same tensor, stored as ONNX sees it.
  [[nodiscard]] Tensor plain() const;
  /// The inverse of stored_in(), for a plain tensor.
  [[nodiscard]] Tensor seen_in(AxisOrder order) const;
  /// For a plain result that has the axes of other.stored().
  [[nodiscard]] Tensor seen_like(const Tensor& other) const { return seen_in(other.order_); }
  /// The same tensor, stored with this axis last.
  [[nodiscard]] Tensor with_last(std::int64_t given) const;

  /// The type in the file, which may be narrower than dtype(). A mapping sets it only if it is not
  /// that of the first input with the same dtype().
  std::optional<ElementType> nominal{};
  /// Set if the value encodes a sequence of tensors.
  std::optional<Sequence> sequence_of{};

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kOmitted;
  /// Empty if it is plain.
  AxisOrder order_;
};

using Tensors = std::vector<Tensor>;

}  // namespace neurun::core::onnx
