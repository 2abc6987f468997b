// Fourier transforms of any length. The last axis of a signal holds a real number, or the real and
// the imaginary part of a complex one.
#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (signal, axis, length): the signal is cut, or padded with zeros, to the length, if that is
/// given. One-sided, a real signal gives only its first length / 2 + 1 bins; the inverse takes
/// those, and gives a real signal whose length is even by default.
struct Dft {
  static constexpr std::string_view kName = "Dft";
  bool is_inverse = false;
  bool is_one_sided = false;

  void fields(auto&& f) const {
    f("is_inverse", is_inverse);
    f("is_one_sided", is_one_sided);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (signal [N,samples,1 or 2], step, length, window [length]) -> [N,frames,bins,2]: the Dft of each
/// whole frame, times the window if there is one.
struct Stft {
  static constexpr std::string_view kName = "Stft";
  bool is_one_sided = true;

  void fields(auto&& f) const { f("is_one_sided", is_one_sided); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
