#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace neurun::core::ops {

enum class Padding : std::uint8_t {
  kExplicit,   ///< `before` and `after` as given. VALID is this with zeros.
  kSame,       ///< Enough for ceil(input / stride) outputs, never below 0; the odd one goes after.
  kSameLower,  ///< The same, but the odd one goes before.
};
std::string_view to_string(Padding padding);

/// A window's positions along one axis, once the sizes are known. Output o reads the inputs
/// o * stride - before + tap * dilation, for each tap below `taps`.
struct Sweep {
  std::int64_t input;
  std::int64_t output;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;
  std::int64_t after;
};

/// How a window moves along one axis.
struct WindowAxis {
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  Padding padding = Padding::kExplicit;
  std::int32_t before = 0;
  std::int32_t after = 0;
  /// With explicit padding: a last window may run past it, unless it would start in it.
  bool rounds_up = false;

  /// Throws for a stride, dilation or tap count below 1, for negative padding, and if the window
  /// does not fit the padded input by more than a stride.
  [[nodiscard]] Sweep sweep(std::int64_t input, std::int64_t taps) const;

  /// The sweep that a transposed operation undoes, so its `output` is `positions`, that
  /// operation's input extent, and its `input` is `wanted`, that operation's output extent. If none
  /// is wanted, it is positions * stride for kSame, else all that the taps reach less the padding.
  [[nodiscard]] Sweep transposed_sweep(std::int64_t positions, std::int64_t taps,
                                       std::optional<std::int64_t> wanted) const;

  void fields(auto&& f) const {
    f("stride", stride);
    f("dilation", dilation);
    f("padding", padding);
    f("before", before);
    f("after", after);
    if (rounds_up) f("rounds_up", rounds_up);
  }
};

struct Window2D {
  WindowAxis y{};
  WindowAxis x{};

  void fields(auto&& f) const {
    f("y", y);
    f("x", x);
  }
};

struct Window3D {
  WindowAxis z{};
  WindowAxis y{};
  WindowAxis x{};

  void fields(auto&& f) const {
    f("z", z);
    f("y", y);
    f("x", x);
  }
};

}  // namespace neurun::core::ops
