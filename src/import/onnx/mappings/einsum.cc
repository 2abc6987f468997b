// Einsum, as transposes, sums and matrix products, from left to right.
#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <string>

#include "import/onnx/mappings/mappings.h"

namespace neurun::core::onnx {
namespace {

/// A character for each axis. Those of an ellipsis count down to 1, so that they align at the end.
using Labels = std::string;

bool has_label(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

bool is_letter(char label) {
  return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

Labels filtered(const Labels& labels, const auto& keeps) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), keeps);
  return kept;
}

Labels read_labels(std::string_view term, std::int64_t unnamed_axes) {
  constexpr std::string_view kEllipsis = "...";
  Labels labels(term);
  const std::size_t dots = labels.find(kEllipsis);
  if (dots != Labels::npos) labels.erase(dots, kEllipsis.size());
  require(std::ranges::all_of(labels, is_letter), "{} is no list of axes", quote(term));
  for (char axis = 1; dots != Labels::npos && axis <= unnamed_axes; ++axis) {
    labels.insert(dots, 1, axis);
  }
  return labels;
}

struct Labelled {
  [[nodiscard]] std::int64_t axis(char label) const {
    return static_cast<std::int64_t>(labels.find(label));
  }
  [[nodiscard]] Extents extents_of(const Labels& some) const {
    Extents extents;
    for (const char label : some) extents.push_back(tensor.extent(axis(label)));
    return extents;
  }

  /// With one element along the axes that it lacks.
  [[nodiscard]] Tensor arranged(const Labels& wanted) const {
    Integers order;
    Integers added;
    for (std::int64_t place = 0; const char label : wanted) {
      has_label(labels, label) ? order.push_back(axis(label)) : added.push_back(place);
      ++place;
    }
    return unsqueeze(transpose(tensor, order), added);
  }

  void sum_all_but(std::string_view kept) {
    const auto stays = [&](char label) { return has_label(kept, label); };
    Integers axes;
    for (const char label : filtered(labels, std::not_fn(stays))) axes.push_back(axis(label));
    tensor = reduce(ReduceKind::kSum, tensor, axes, false);
    labels = filtered(labels, stays);
  }

  void take_diagonals() {
    for (std::int64_t second = std::ssize(labels); second-- > 0;) {
      const std::int64_t first = axis(labels[second]);
      if (first == second) continue;
      const auto places = [&](std::int64_t along) {
        Extents shape(labels.size(), 1);
        shape[along] = tensor.extent(along);
        // The reshape checks that both extents are the same.
        return reshape(range(extent_of(tensor, first)), shape);
      };
      const Tensor diagonal = select(compare(CompareKind::kEqual, places(first), places(second)),
                                     tensor, number_like(0, tensor));
      tensor = reduce(ReduceKind::kSum, diagonal, {second}, false);
      labels.erase(second, 1);
    }
  }

  Tensor tensor;
  Labels labels;
};

/// The product, summed along the axes that are not `needed` later.
Labelled contract(Labelled a, Labelled b, const Labels& needed) {
  const auto is_single = [](const Labelled& x, char label) {
    return x.tensor.extent(x.axis(label)).is(1);
  };
  // Where one side has a single element, each is summed on its own.
  const Labels inner = filtered(a.labels, [&](char label) {
    return has_label(b.labels, label) && !has_label(needed, label) && !is_single(a, label) &&
           !is_single(b, label);
  });
  a.sum_all_but(needed + inner);
  b.sum_all_but(needed + inner);
  const Labels batch = filtered(
      a.labels, [&](char label) { return has_label(b.labels, label) && !has_label(inner, label); });
  const Labels rows = filtered(a.labels, [&](char label) { return !has_label(b.labels, label); });
  const Labels columns =
      filtered(b.labels, [&](char label) { return !has_label(a.labels, label); });
  const Labels all = batch + rows + columns;
  if (inner.empty()) return {a.arranged(all) * b.arranged(all), all};

  const auto matrices = [&](const Labelled& x, const Labels& first, const Labels& second) {
    Integers counts(batch.size(), 1);
    counts.insert(counts.end(), {std::ssize(first), std::ssize(second)});
    return merge_axes(x.arranged(batch + first + second), counts);
  };
  const Tensor product = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
  return {split_axis(split_axis(product, -1, b.extents_of(columns)), std::ssize(batch),
                     a.extents_of(rows)),
          all};
}

/// Without an arrow, the result has the ellipsis, and then the letters that occur once, in order.
Labels result_labels(std::string_view equation, Labels given) {
  std::ranges::sort(given);
  const Labels unnamed = filtered(given, std::not_fn(is_letter));
  const std::int64_t unnamed_axes = unnamed.empty() ? 0 : unnamed.back();
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) {
    return read_labels("...", unnamed_axes) + filtered(given, [&](char label) {
             return is_letter(label) && std::ranges::count(given, label) == 1;
           });
  }
  const Labels wanted = read_labels(equation.substr(arrow + 2), unnamed_axes);
  for (const char label : wanted) {
    require(has_label(given, label) && std::ranges::count(wanted, label) == 1,
            "the result of {} has an axis twice, or one that no operand has", quote(equation));
  }
  return wanted;
}

void map_einsum(Operator& op) {
  constexpr std::size_t kMostOperands = 64;
  const Labels equation = filtered(Labels(op.text("equation")), [](char c) { return c != ' '; });
  std::string_view terms = std::string_view(equation).substr(0, equation.find("->"));
  require(static_cast<std::size_t>(std::ranges::count(terms, ',')) + 1 == op.input_count(),
          "the equation {} is not for {} operands", quote(equation), op.input_count());
  if (op.input_count() > kMostOperands) {
    fail(ErrorCode::kUnsupported, "it has over {} operands", kMostOperands);
  }
  std::vector<Labelled> operands;
  Labels given;
  for (const Tensor& x : op.inputs()) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const bool has_ellipsis = has_label(term, '.');
    const Labels labels =
        read_labels(term, has_ellipsis ? x.rank() - std::ranges::count_if(term, is_letter) : 0);
    require(std::ssize(labels) <= Shape::kMaxRank, "{} has too many axes", quote(term));
    given += labels;
    operands.push_back({x.with_rank(static_cast<int>(labels.size())), labels});
    operands.back().take_diagonals();
  }
  const Labels wanted = result_labels(equation, given);
  Labelled result = operands[0];
  for (std::size_t i = 1; i < operands.size(); ++i) {
    Labels needed = wanted;
    for (const Labelled& later : std::span(operands).subspan(i + 1)) needed += later.labels;
    result = contract(result, operands[i], needed);
  }
  result.sum_all_but(wanted);
  op.give(result.arranged(wanted));
}

constexpr std::array kEinsumMappings{Mapping{"Einsum", map_einsum}};

}  // namespace

std::span<const Mapping> einsum_mappings() { return kEinsumMappings; }

}  // namespace neurun::core::onnx
