#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input [...,H,W], lengths (h, w)) -> complex64 [...,h,w/2+1]. The input is cut, or padded with
/// zeros, to the lengths, which are powers of two.
struct Rfft2D {
  static constexpr std::string_view kName = "Rfft2D";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (input [samples,channels]) -> [channels,frames,bins]: magnitudes under a periodic Hann window,
/// which is padded with zeros to a power of two.
struct Spectrogram {
  static constexpr std::string_view kName = "Spectrogram";
  std::int32_t window = 2;
  std::int32_t stride = 1;
  bool squared = false;

  void fields(auto&& f) const {
    f("window", window);
    f("stride", stride);
    f("squared", squared);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (squared magnitudes [channels,frames,bins], sample rate) -> [channels,frames,coefficients]: the
/// cosine transform of the logarithms of triangular bands, evenly spaced on the mel scale.
struct Mfcc {
  static constexpr std::string_view kName = "Mfcc";
  static constexpr std::int32_t kMaxBands = 2048;
  float lowest_frequency = 20;
  float highest_frequency = 4000;
  std::int32_t bands = 40;
  std::int32_t coefficients = 13;

  void fields(auto&& f) const {
    f("lowest_frequency", lowest_frequency);
    f("highest_frequency", highest_frequency);
    f("bands", bands);
    f("coefficients", coefficients);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
