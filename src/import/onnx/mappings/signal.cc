#include <array>
#include <numbers>

#include "import/onnx/mappings/mappings.h"
#include "ops/audio/fourier.h"

namespace neurun::core::onnx {
namespace {

/// What is known of an input that holds one integer.
Extent extent_given_by(const Tensor& number) {
  const std::optional<Extents> elements = number.elements();
  return elements && elements->size() == 1 ? elements->front() : Extent::open();
}

Extent count_bins(Extent length, bool is_one_sided) {
  if (!is_one_sided) return length;
  return length.is_known() ? length.number / 2 + 1 : Extent::open();
}

void map_dft(Operator& op) {
  const ops::Dft dft{op.flag("inverse"), op.flag("onesided")};
  const Tensor x = op.input();
  const Tensor length = op.optional(1);
  const Tensor axis =
      op.has(2) ? op.input(2) : op.builder().integer(op.integer("axis", op.opset() >= 20 ? -2 : 1));
  KnownShape shape;
  if (x.has_rank() && x.rank() > 1) {
    shape = open_extents(x.rank());
    if (const Extent along = extent_given_by(axis); along.is_known()) {
      shape = x.extents();
      Extent& extent = (*shape)[x.axis(along.number)];
      if (dft.is_inverse && dft.is_one_sided) extent = Extent::open();
      extent = count_bins(length ? extent_given_by(length) : extent,
                          dft.is_one_sided && !dft.is_inverse);
    }
    shape->back() = dft.is_inverse && dft.is_one_sided ? 1 : 2;
  }
  op.give(op.builder().emit(dft, {x, axis, length}, {shape, x.encoding()}));
}

void map_stft(Operator& op) {
  const ops::Stft stft{op.flag("onesided", true)};
  // PyTorch leaves out the last axis of a real signal.
  const Tensor given = op.input();
  const Tensor x =
      given.has_rank() && given.rank() == 2 ? unsqueeze(given, {2}) : given.with_rank(3);
  const Tensor window = op.optional(2);
  const Tensor length = op.has(3) ? op.input(3) : extent_of(window ? window : x, window ? 0 : 1);
  const Extents shape{x.extent(0), Extent::open(),
                      count_bins(extent_given_by(length), stft.is_one_sided), 2};
  op.give(op.builder().emit(stft, {x, op.input(1), length, window}, {shape, x.encoding()}));
}

Tensor real_number(Operator& op, std::size_t index) {
  return cast(reshape(op.input(index), Extents{}), DType::kFloat64);
}

void give_as_asked(Operator& op, const Tensor& x) {
  op.give(cast(x, op.element_type("output_datatype").value_or(ElementType::kFloat)));
}

/// constant - first * cos(angle) + second * cos(2 * angle).
void give_cosine_window(Operator& op, double constant, double first, double second = 0) {
  const Tensor size = real_number(op, 0);
  const Tensor angles =
      range(size) * (2 * std::numbers::pi) / (op.flag("periodic", true) ? size : size - 1);
  give_as_asked(op, unary(UnaryKind::kCos, angles * 2) * second -
                        unary(UnaryKind::kCos, angles) * first + constant);
}

void map_hamming_window(Operator& op) {
  constexpr double kExact = 25.0 / 46;
  const bool is_exact = op.opset() < 29;
  give_cosine_window(op, is_exact ? kExact : op.number("alpha", 0.54F),
                     is_exact ? 1 - kExact : op.number("beta", 0.46F));
}

/// Triangles whose corners are evenly spaced on the mel scale, and then rounded down to bins.
void map_mel_weights(Operator& op) {
  const Tensor corners = real_number(op, 0) + 2;
  const Tensor length = real_number(op, 1);
  const Tensor lowest = unary(UnaryKind::kLog1p, real_number(op, 3) / 700);
  const Tensor highest = unary(UnaryKind::kLog1p, real_number(op, 4) / 700);
  const Tensor hertz =
      unary(UnaryKind::kExpm1, range(corners) * ((highest - lowest) / corners) + lowest) * 700;
  const Tensor places = unary(UnaryKind::kFloor, hertz * (length + 1) / real_number(op, 2));
  const Tensor peaks = slice(places, 0, 1, -1);
  const Tensor bins = unsqueeze(range(unary(UnaryKind::kFloor, length / 2) + 1), {1});
  const Tensor feet = select(compare(CompareKind::kLess, bins, peaks), slice(places, 0, 0, -2),
                             slice(places, 0, 2, INT64_MAX));
  const Tensor slopes =
      clamp(1 - unary(UnaryKind::kAbs, (bins - peaks) / (feet - peaks)), Clamp::relu());
  give_as_asked(op,
                select(compare(CompareKind::kEqual, bins, peaks), number_like(1, bins), slopes));
}

constexpr std::array kSignalMappings{
    Mapping{"BlackmanWindow", [](Operator& op) { give_cosine_window(op, 0.42, 0.5, 0.08); }},
    Mapping{"DFT", map_dft},
    Mapping{"HammingWindow", map_hamming_window},
    Mapping{"HannWindow", [](Operator& op) { give_cosine_window(op, 0.5, 0.5); }},
    Mapping{"MelWeightMatrix", map_mel_weights},
    Mapping{"STFT", map_stft},
};

}  // namespace

std::span<const Mapping> signal_mappings() { return kSignalMappings; }

}  // namespace neurun::core::onnx
