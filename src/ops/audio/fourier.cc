#include "ops/audio/fourier.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/audio/fft.h"
#include "ops/support/checks.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

void expect_signal(const InferContext& context, bool must_be_real) {
  expect_float(context, 0);
  expect_output_like(context, 0);
  expect_rank_at_least(context, 0, 2);
  const std::int64_t parts = context.shape(0).last();
  require(parts == 1 || (parts == 2 && !must_be_real),
          "the last extent of the signal {} must be {}", context.shape(0),
          must_be_real ? "1" : "1 or 2");
}

std::int64_t checked_length(std::int64_t length) {
  constexpr std::int64_t kLongest = 1 << 24;
  require(length > 0 && length <= kLongest, "the length {} is not from 1 to {}", length, kLongest);
  return length;
}

std::vector<Complex> read_signal(TensorView signal) {
  const std::vector<double> parts = read_reals(signal);
  if (signal.shape().last() == 1) return {parts.begin(), parts.end()};
  std::vector<Complex> values(parts.size() / 2);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = {parts[2 * i], parts[2 * i + 1]};
  return values;
}

void write_signal(MutableView signal, const std::vector<Complex>& values) {
  std::vector<double> parts;
  parts.reserve(signal.size());
  for (const Complex value : values) {
    parts.push_back(value.real());
    if (signal.shape().last() == 2) parts.push_back(value.imag());
  }
  write_reals(signal, parts);
}

}  // namespace

void Dft::infer(InferContext& context) const {
  expect_arity(context, 2, 3);
  expect_signal(context, is_one_sided && !is_inverse);
  Shape shape = context.shape(0);
  const int axis = resolve_axis(single_integer(context, 1), shape.rank());
  require(axis + 1 < shape.rank(), "the last axis holds the parts of a number");
  const bool gives_reals = is_one_sided && is_inverse;
  const std::int64_t usual = gives_reals ? 2 * (shape[axis] - 1) : shape[axis];
  const std::int64_t length = checked_length(context.has(2) ? single_integer(context, 2) : usual);
  shape[axis] = is_one_sided && !is_inverse ? length / 2 + 1 : length;
  shape[shape.rank() - 1] = gives_reals ? 1 : 2;
  context.set_shape(0, shape);
}

void Dft::eval(const EvalContext& context) const {
  const Shape& in = context.input(0).shape();
  const Shape& out = context.output().shape();
  const int axis = resolve_axis(read_integers(context.input(1))[0], in.rank());
  const std::int64_t length =
      context.has(2) ? read_integers(context.input(2))[0] : std::max(in[axis], out[axis]);
  const bool mirrors = is_one_sided && is_inverse;
  const std::int64_t given = std::min(in[axis], mirrors ? length / 2 + 1 : length);
  const std::int64_t inner = in.product(axis + 1, in.rank() - 1);
  const std::vector<Complex> values = read_signal(context.input(0));
  std::vector<Complex> results(out.product(0, out.rank() - 1));
  std::vector<Complex> line(length);
  AnyFft fft(line.size());
  const double factor = is_inverse ? 1 / static_cast<double>(length) : 1;
  for (std::int64_t i = 0; given > 0 && i < in.product(0, axis) * inner; ++i) {
    const Complex* from = values.data() + i / inner * in[axis] * inner + i % inner;
    Complex* to = results.data() + i / inner * out[axis] * inner + i % inner;
    std::ranges::fill(line, Complex());
    for (std::int64_t k = 0; k < given; ++k) {
      if (mirrors && k > 0) line[length - k] = std::conj(from[k * inner]);
      line[k] = from[k * inner];
    }
    fft.transform(line);
    if (is_inverse) std::reverse(line.begin() + 1, line.end());
    for (std::int64_t k = 0; k < out[axis]; ++k) to[k * inner] = line[k] * factor;
  }
  write_signal(context.output(), results);
}

void Stft::infer(InferContext& context) const {
  expect_arity(context, 3, 4);
  expect_signal(context, is_one_sided);
  context.expect_rank(0, 3);
  const Shape& signal = context.shape(0);
  const std::int64_t step = single_integer(context, 1);
  const std::int64_t length = checked_length(single_integer(context, 2));
  require(step > 0 && length <= signal[1], "frames of {} samples cannot move by {} through {}",
          length, step, signal[1]);
  if (context.has(3)) {
    expect_like_first(context, 3);
    context.expect_shape(3, {length});
  }
  context.set_shape(
      0, {signal[0], (signal[1] - length) / step + 1, is_one_sided ? length / 2 + 1 : length, 2});
}

void Stft::eval(const EvalContext& context) const {
  const Shape& out = context.output().shape();
  const std::int64_t step = read_integers(context.input(1))[0];
  std::vector<Complex> frame(read_integers(context.input(2))[0]);
  const std::vector<double> window =
      context.has(3) ? read_reals(context.input(3)) : std::vector<double>(frame.size(), 1);
  const std::vector<Complex> values = read_signal(context.input(0));
  std::vector<Complex> results;
  AnyFft fft(frame.size());
  for (std::int64_t i = 0; i < out[0] * out[1]; ++i) {
    const Complex* first = &values[i / out[1] * context.input(0).shape()[1] + i % out[1] * step];
    for (std::size_t k = 0; k < frame.size(); ++k) frame[k] = first[k] * window[k];
    fft.transform(frame);
    results.insert(results.end(), frame.begin(), frame.begin() + out[2]);
  }
  write_signal(context.output(), results);
}

}  // namespace neurun::core::ops
