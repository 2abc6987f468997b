// Formulas to look for in a graph, written as they read:
//
//   const Pattern x = any(), epsilon = number();
//   const Pattern rms_norm = x * rsqrt(row_mean(square(x)) + epsilon);
//
// A pattern that stands in several places matches the same value in each. Sums and products match
// in either order. Every operation must give float32 and have no clamp.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "passes/rewriter.h"

namespace neurun::core::patterns {

class Pattern {
 public:
  using Test = std::function<bool(Rewriter& rewriter, ValueId value)>;

  /// A constant of one element that is this number, to the digits that people write.
  Pattern(double number);  // NOLINT(google-explicit-constructor)
  /// A value that passes the test. With `inputs`, it comes from a node whose first inputs match.
  explicit Pattern(Test test, std::vector<Pattern> inputs = {});

  /// The first that leads to a match, for a value that passes the test if there is one.
  static Pattern one_of(std::vector<Pattern> choices, Test test = nullptr);

 private:
  friend class Match;
  struct Term {
    Test test;
    std::vector<Pattern> parts;
    bool is_choice = false;
  };

  std::shared_ptr<const Term> term_;
};

/// The values that a pattern's parts have matched.
class Match {
 public:
  /// Nothing unless the value is the pattern's result. Nodes that the user has placed never match.
  static std::optional<Match> of(Rewriter& rewriter, const Pattern& pattern, ValueId value);

  /// kOmitted for a part of a choice that was not taken.
  [[nodiscard]] ValueId operator[](const Pattern& part) const;
  [[nodiscard]] const Node& node(const Pattern& part) const;
  /// Of a part made by number().
  [[nodiscard]] float number(const Pattern& part) const;

 private:
  using Rest = FunctionRef<bool()>;

  explicit Match(Rewriter& rewriter) : rewriter_(&rewriter) {}
  /// Both go back on their choices until `rest` succeeds too.
  bool bind(const Pattern& pattern, ValueId value, Rest rest);
  bool bind_each(std::span<const Pattern> patterns, std::span<const ValueId> values, Rest rest);

  Rewriter* rewriter_;
  std::vector<std::pair<const Pattern::Term*, ValueId>> bound_;
};

/// Any float32 value.
Pattern any();
/// A constant of one element.
Pattern number();
/// A result that nothing else reads.
Pattern only_here(const Pattern& pattern);

/// The result of a T that `accepts`.
template <class T>
Pattern operation(std::vector<Pattern> inputs, std::function<bool(const T&)> accepts = nullptr) {
  const auto test = [accepts = std::move(accepts)](Rewriter& rewriter, ValueId value) {
    const Graph& graph = rewriter.graph();
    const T* op = graph.node(graph.producer(value)).op.as<T>();
    return op != nullptr && (!accepts || accepts(*op));
  };
  return Pattern(test, std::move(inputs));
}

Pattern unary(ops::UnaryKind kind, const Pattern& x);
Pattern binary(ops::BinaryKind kind, const Pattern& a, const Pattern& b);

inline Pattern operator|(const Pattern& a, const Pattern& b) { return Pattern::one_of({a, b}); }
Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
/// With the brackets anywhere.
Pattern product(const Pattern& a, const Pattern& b, const Pattern& c);

/// Each in the several ways that converters write it.
Pattern square(const Pattern& x);
Pattern cube(const Pattern& x);
Pattern rsqrt(const Pattern& x);
/// Along the last axis, which it keeps.
Pattern row_mean(const Pattern& x);

}  // namespace neurun::core::patterns
