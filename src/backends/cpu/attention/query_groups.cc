#include "backends/cpu/attention/query_groups.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

using ops::Attention;
using ops::HeadAxes;

Shape shape_of_sights(const Lowering& lowering, const Node& node, const Shape& result) {
  const Attention& op = *node.op.as<Attention>();
  Shape shape{op.before || op.after ? result[result.rank() - 2] : 1, 1};
  for (const std::size_t input : {Attention::kMask, Attention::kStarts, Attention::kLengths}) {
    if (input < node.inputs.size() && node.inputs[input] != kOmitted) {
      shape = broadcast(shape, lowering.type(node.inputs[input]).shape);
    }
  }
  while (shape.rank() < result.rank()) shape.insert(0, 1);
  shape[shape.rank() - 1] = 1;
  return shape;
}

/// One operand of a group's rows.
template <class T>
struct GroupOperand {
  GroupOperand() = default;
  GroupOperand(T* data, const ops::HeadStrides& strides, const Shape& result, Index head)
      : start(data + strides.start(result, head)),
        member_stride(result.rank() > 2 ? strides.strides[result.rank() - 3] : 0),
        token_stride(strides.row()) {}

  [[nodiscard]] T* at(Index token, Index member) const {
    return start + token * token_stride + member * member_stride;
  }

  T* start = nullptr;
  Index member_stride = 0;
  Index token_stride = 0;
};

}  // namespace

QueryGroups::QueryGroups(const Lowering& lowering, const Node& node)
    : op_(*node.op.as<Attention>()),
      shape_(ops::swap_head_axes(op_.output, lowering.type(node.outputs[0]).shape)),
      sights_shape_(shape_of_sights(lowering, node, shape_)),
      sights_(sights_shape_, HeadAxes::kHeadsFirst, shape_.rank()),
      out_(lowering.type(node.outputs[0]).shape, op_.output, shape_.rank()),
      keys_(ops::swap_head_axes(op_.key, lowering.type(node.inputs[1]).shape)[shape_.rank() - 2]),
      key_depth_(lowering.type(node.inputs[0]).shape.last()) {
  const std::array axes{op_.query, op_.key, op_.value};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kOmitted) continue;
    inputs_.at(i).emplace(lowering.type(node.inputs[i]).shape,
                          i < axes.size() ? axes.at(i) : HeadAxes::kHeadsFirst, shape_.rank());
  }
  members_ = std::gcd(out_.heads / inputs_[1]->heads, out_.heads / inputs_[2]->heads);
  count_ = shape_.product(0, shape_.rank() - 2) / members_;
}

Index QueryGroups::sights_size() const {
  return round_up(sights_shape_.elements() * Index{sizeof(simd::Sight)}, 64);
}

Range QueryGroups::look(const RunContext& context, const simd::AttentionLoops& loops) const {
  const Index rows = sights_shape_[sights_shape_.rank() - 2];
  auto* sight = reinterpret_cast<simd::Sight*>(context.scratch);
  Range seen{keys_, 0};
  for (Index head = 0, heads = sights_shape_.elements() / rows; head < heads; ++head) {
    const auto integer = [&](std::size_t port, Index fallback) -> Index {
      const std::optional<ops::HeadStrides>& input = inputs_.at(port);
      return input ? context.at<const std::int64_t>(port)[input->start(sights_shape_, head)]
                   : fallback;
    };
    const Index start = integer(Attention::kStarts, 0);
    const Index length = integer(Attention::kLengths, keys_);
    Attention::check_places(start, length, keys_);
    const auto place = [&](Index key) {
      return static_cast<std::int32_t>(std::clamp<Index>(key, 0, length));
    };
    const std::optional<ops::HeadStrides>& mask = inputs_[Attention::kMask];
    const float* biases =
        mask ? context.at<const float>(Attention::kMask) + mask->start(sights_shape_, head)
             : nullptr;
    for (Index row = 0; row < rows; ++row, ++sight) {
      // If the mask hides every key in the first sense, only minus infinity counts.
      for (const float hiding : {Attention::kHiding, -HUGE_VALF}) {
        *sight = {place(op_.before ? start + row - *op_.before : 0),
                  place(op_.after ? start + row + *op_.after + 1 : length), hiding, false};
        if (mask) loops.narrow(biases + row * mask->row(), mask->column(), *sight);
        if (sight->first >= sight->end) continue;
        seen = {std::min<Index>(seen.begin, sight->first), std::max<Index>(seen.end, sight->end)};
        break;
      }
    }
  }
  return seen.size() > 0 ? seen : Range();
}

simd::TokenMatrix QueryGroups::matrix(const RunContext& context, std::size_t port,
                                      Index group) const {
  const ops::HeadStrides& strides = *inputs_.at(port);
  return {context.at<const float>(port) + strides.start(shape_, group * members_), strides.row(),
          strides.column(), port == 1 ? key_depth_ : value_depth()};
}

simd::QueryBlock QueryGroups::block(const RunContext& context, Index group, Range rows,
                                    Queries& queries) const {
  const Index head = group * members_;
  const auto input = [&](std::size_t port) {
    const std::optional<ops::HeadStrides>& strides = inputs_.at(port);
    return strides ? GroupOperand(context.at<const float>(port), *strides, shape_, head)
                   : GroupOperand<const float>();
  };
  const GroupOperand in = input(0);
  const GroupOperand biases = input(Attention::kMask);
  const GroupOperand sinks = input(Attention::kSinks);
  const GroupOperand out(context.at<float>(context.addresses.size() - 1), out_, shape_, head);
  const GroupOperand sights(reinterpret_cast<const simd::Sight*>(context.scratch), sights_, shape_,
                            head);
  Index token = rows.begin / members_;
  Index member = rows.begin % members_;
  for (simd::Query& query : std::span(queries).first(static_cast<std::size_t>(rows.size()))) {
    query = {in.at(token, member), out.at(token, member), biases.at(token, member),
             *sights.at(token, member), sinks.start != nullptr ? *sinks.at(0, member) : -HUGE_VALF};
    if (++member == members_) {
      member = 0;
      ++token;
    }
  }
  const std::optional<ops::HeadStrides>& mask = inputs_[Attention::kMask];
  return {queries.data(),
          rows.size(),
          matrix(context, 1, group),
          matrix(context, 2, group),
          mask ? mask->column() : 0,
          op_.scale,
          op_.cap};
}

}  // namespace neurun::core::cpu
