// ggml's formats of blocks. Their numbers are little-endian, and their scales mostly float16.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ops/convert/stored_weights.h"
#include "ops/support/checks.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

using GgmlBlock = const std::uint8_t*;

float half_at(GgmlBlock bytes) {
  return half_to_float(static_cast<std::uint16_t>(bytes[0] + 256 * bytes[1]));
}

/// Element `i` of so many bits, where the lowest bits of each `run` bytes come first.
int bits_at(GgmlBlock bytes, int bits, int run, int i) {
  const int per_byte = 8 / bits;
  return bytes[i / (run * per_byte) * run + i % run] >> (i / run % per_byte * bits) &
         ((1 << bits) - 1);
}

float scaled_step(float scale, int steps) { return scale * static_cast<float>(steps); }

/// A scale, perhaps an offset, perhaps the fifth bits, and the low four.
template <int kBits, bool kHasOffset>
void decode_nibbles(GgmlBlock block, float* out) {
  const float scale = half_at(block);
  const float offset = kHasOffset ? half_at(block + 2) : 0;
  const GgmlBlock fifths = block + (kHasOffset ? 4 : 2);
  for (int i = 0; i < 32; ++i) {
    const int steps = kBits == 4 ? bits_at(fifths, 4, 16, i)
                                 : bits_at(fifths + 4, 4, 16, i) + 16 * bits_at(fifths, 1, 1, i);
    out[i] = kHasOffset ? scaled_step(scale, steps) + offset
                        : scaled_step(scale, steps - (1 << (kBits - 1)));
  }
}

template <int kHeader>
void decode_bytes(GgmlBlock block, float* out) {
  const float scale = half_at(block);
  for (int i = 0; i < 32; ++i) {
    out[i] = scaled_step(scale, static_cast<std::int8_t>(block[kHeader + i]));
  }
}

void decode_levels(float scale, const std::array<int, 16>& levels, GgmlBlock codes, float* out) {
  for (int i = 0; i < 32; ++i) out[i] = scaled_step(scale, levels.at(bits_at(codes, 4, 16, i)));
}

void decode_iq4_nl(GgmlBlock block, float* out) {
  decode_levels(half_at(block),
                {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                block + 2, out);
}

void decode_mxfp4(GgmlBlock block, float* out) {
  decode_levels(std::ldexp(1.0F, block[0] - 128),
                {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, block + 1, out);
}

void decode_q2_k(GgmlBlock block, float* out) {
  const float scale = half_at(block + 80);
  const float offset = half_at(block + 82);
  for (int i = 0; i < 256; ++i) {
    const int both = block[i / 16];
    out[i] = scaled_step(scaled_step(scale, both % 16), bits_at(block + 16, 2, 32, i)) -
             scaled_step(offset, both / 16);
  }
}

/// Each 32 elements have a scale and an offset of 6 bits.
template <int kBits>
void decode_q4_or_q5_k(GgmlBlock block, float* out) {
  for (int part = 0; part < 8; ++part) {
    const auto six_bits = [&](int which) {
      const int first = block[4 + 4 * which + part % 4];
      return part < 4 ? first % 64 : bits_at(block + 8 + part, 4, 1, which) + first / 64 * 16;
    };
    const float scale = scaled_step(half_at(block), six_bits(0));
    const float offset = scaled_step(half_at(block + 2), six_bits(1));
    for (int i = 32 * part; i < 32 * (part + 1); ++i) {
      const int steps = kBits == 4
                            ? bits_at(block + 16, 4, 32, i)
                            : bits_at(block + 48, 4, 32, i) + 16 * bits_at(block + 16, 1, 32, i);
      out[i] = scaled_step(scale, steps) - offset;
    }
  }
}

void decode_q6_k(GgmlBlock block, float* out) {
  const float scale = half_at(block + 208);
  for (int i = 0; i < 256; ++i) {
    out[i] = scaled_step(scaled_step(scale, static_cast<std::int8_t>(block[192 + i / 16])),
                         bits_at(block, 4, 64, i) + 16 * bits_at(block + 128, 2, 32, i) - 32);
  }
}

struct GgmlFormat {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  void (*decode)(GgmlBlock block, float* out);
};

constexpr std::array kGgmlFormats{GgmlFormat{"q4_0", 32, 18, decode_nibbles<4, false>},
                                  GgmlFormat{"q4_1", 32, 20, decode_nibbles<4, true>},
                                  GgmlFormat{"q5_0", 32, 22, decode_nibbles<5, false>},
                                  GgmlFormat{"q5_1", 32, 24, decode_nibbles<5, true>},
                                  GgmlFormat{"q8_0", 32, 34, decode_bytes<2>},
                                  GgmlFormat{"q8_1", 32, 36, decode_bytes<4>},
                                  GgmlFormat{"iq4_nl", 32, 18, decode_iq4_nl},
                                  GgmlFormat{"mxfp4", 32, 17, decode_mxfp4},
                                  GgmlFormat{"q2_k", 256, 84, decode_q2_k},
                                  GgmlFormat{"q4_k", 256, 144, decode_q4_or_q5_k<4>},
                                  GgmlFormat{"q5_k", 256, 176, decode_q4_or_q5_k<5>},
                                  GgmlFormat{"q6_k", 256, 210, decode_q6_k}};

const GgmlFormat& ggml_format(std::string_view name) {
  const auto* found = std::ranges::find(kGgmlFormats, name, &GgmlFormat::name);
  if (found == kGgmlFormats.end()) {
    fail(ErrorCode::kUnsupported, "ggml's format {} is not supported", quote(name));
  }
  return *found;
}

}  // namespace

std::int64_t DequantizeGgml::stored_bytes() const {
  const GgmlFormat& blocks = ggml_format(format);
  return shape.elements() / blocks.elements * blocks.bytes;
}

void DequantizeGgml::infer(InferContext& context) const {
  expect_arity(context, 1);
  context.expect_output_dtype(0, {DType::kFloat32});
  context.expect_dtype(0, {DType::kUInt8});
  context.set_shape(0, shape);
  const std::int64_t block = ggml_format(format).elements;
  require(shape.last() % block == 0, "blocks of {} do not fit {}", block, shape);
  const std::int64_t stored = context.shape(0).elements();
  require(stored >= stored_bytes(), "the weights need {} bytes, but {} are stored", stored_bytes(),
          stored);
}

void DequantizeGgml::eval(const EvalContext& context) const {
  const GgmlFormat& blocks = ggml_format(format);
  GgmlBlock block = context.input(0).as<std::uint8_t>().data();
  const auto reals = context.output().as<float>();
  for (std::int64_t start = 0; start < std::ssize(reals); start += blocks.elements) {
    blocks.decode(block, reals.data() + start);
    block += blocks.bytes;
  }
}

}  // namespace neurun::core::ops
