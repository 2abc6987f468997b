#include <algorithm>
#include <array>

#include "import/onnx/mappings/mappings.h"
#include "ops/math/accumulate.h"
#include "ops/math/order.h"

namespace neurun::core::onnx {
namespace {

Tensor accumulate(const ops::Cumulative& totals, Tensor x, Tensor axis) {
  if (const std::optional<Integers> known = axis.integers(); known && known->size() == 1) {
    axis = x.builder().integer(x.place_of(known->front()));
  } else {
    x = x.plain();
  }
  return x.builder()
      .emit(totals, {x.stored(), axis}, {x.stored().shape(), x.encoding()})
      .seen_like(x);
}

template <ops::CumulativeKind kKind>
void map_cumulative(Operator& op) {
  op.give(accumulate({kKind, op.flag("exclusive"), op.flag("reverse")}, op.input(0), op.input(1)));
}

void map_log_cum_sum_exp(Operator& op) {
  op.give(accumulate({ops::CumulativeKind::kLogSumExp}, op.input(),
                     op.builder().integer(op.integer("axis", 0))));
}

void map_top_k(Operator& op) {
  op.pass_over("sorted");  // Unsorted results may come in any order.
  const std::int64_t axis = op.integer("axis", -1);
  const Tensor x = op.input().has_rank() || axis != -1 ? op.input().with_last(axis) : op.input();
  const Tensor k = op.input_or_attribute(1, "k");
  require(static_cast<bool>(k), "k is missing");
  KnownShape shape = x.stored().shape();
  const std::optional<Extents> known = k.elements();
  if (shape) shape->back() = known && known->size() == 1 ? known->front() : Extent::open();
  const Tensors results =
      op.builder().emit_all(ops::TopK{.smallest = !op.flag("largest", true)}, {x.stored(), k},
                            {{shape, x.encoding()}, {shape, TensorType{DType::kInt64}}});
  for (std::size_t i = 0; i < results.size(); ++i) op.give(i, results[i].seen_like(x));
}

void map_unique(Operator& op) {
  const std::optional<std::int64_t> axis = op.optional_integer("axis");
  const Tensor x = axis ? op.input() : reshape(op.input(), op.builder().integers({-1}));
  AxisOrder order = plain_order(x.rank());
  const auto first = order.begin() + x.axis(axis.value_or(0));
  std::rotate(order.begin(), first, first + 1);
  const Tensor rows = x.stored_in(order);
  Extents shape = rows.extents();
  shape[0] = Extent::open();
  const Result list{open_extents(1), TensorType{DType::kInt64}};
  const Tensors results = op.builder().emit_all(ops::Unique{op.flag("sorted", true)}, {rows},
                                                {{shape, x.encoding()}, list, list, list});
  op.give(0, results[0].seen_in(order));
  op.give(1, results[2]);
  op.give(2, results[1]);
  op.give(3, results[3]);
}

constexpr std::array kOrderingMappings{
    Mapping{"CumProd", map_cumulative<ops::CumulativeKind::kProduct>},
    Mapping{"CumSum", map_cumulative<ops::CumulativeKind::kSum>},
    Mapping{"LogCumSumExp", map_log_cum_sum_exp},
    Mapping{"TopK", map_top_k},
    Mapping{"Unique", map_unique},
};

}  // namespace

std::span<const Mapping> ordering_mappings() { return kOrderingMappings; }

}  // namespace neurun::core::onnx
