#include <algorithm>

#include "backends/cpu/layers/integer_matrix.h"
#include "backends/cpu/layers/patches.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"

namespace neurun::core::cpu {
namespace {

/// A small input, which may be a constant or have a port, or be omitted.
class SideInput {
 public:
  SideInput(const Lowering& lowering, ValueId id) {
    if (id == kOmitted) return;
    elements_ = lowering.type(id).shape.elements();
    constant_ = lowering.graph().value(id).constant;
    if (!constant_) port_ = lowering.request.port_of(id);
  }

  explicit operator bool() const { return elements_ != 0; }
  [[nodiscard]] Index elements() const { return elements_; }
  template <class T>
  [[nodiscard]] const T* in(const StageWork& work) const {
    return reinterpret_cast<const T*>(constant_ ? constant_->data() : work.addresses[port_]);
  }

 private:
  Index elements_ = 0;
  std::optional<SharedBytes> constant_;
  std::size_t port_ = 0;
};

/// The loops multiply the elements as they are stored. The sum of (a - za) * (w - zw) is that of
/// a * w, less za times the sum of (w - zw), which is in the bias, less zw times the sum of a.
class IntegerConvolution final : public Stage {
 public:
  IntegerConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                     std::optional<Addend> addend)
      : Stage(layer),
        groups_(given.groups),
        columns_(given.channels / groups_),
        kernels_(lowering.kernels.for_products(columns_)),
        patches_(layer, groups_, given.in.dtype, kernels_),
        weights_(lowering.prepare(given.node, patches_.run(),
                                  [&] { return prepare_weights(lowering, given); })),
        matrix_(weights_->matrix),
        dtype_(given.in.dtype),
        zero_point_(given.in.quant.zero_point),
        given_bias_(lowering, given.bias == nullptr ? given.bias_id : kOmitted),
        given_zero_point_(lowering, given.zero_point_id),
        given_scales_(lowering, given.scales_id),
        addend_(addend),
        finish_(given.out.dtype == DType::kInt32
                    ? simd::Finish{}
                    : finish_for(given.out, addend ? addend->clamp : given.clamp)) {
    const Index products_per_cycle = kernels_.lanes * patches_.products().group * 3 / 2;
    edit_traits() = {
        .kind = given.keeps_sums() ? "int8 conv" : "conv",
        .has_window = true,
        .cycles_per_row =
            static_cast<double>(std::max<Index>(layer.out.width, layer.out.pixels() < 3 ? 3 : 1) *
                                (matrix_.bytes() + 8 * given.channels)) /
            static_cast<double>(products_per_cycle),
        .weight_bytes = matrix_.bytes(),
        .least_pixels = 48,
        .units = matrix_.units(),
        .takes_units = true};
  }

  [[nodiscard]] std::string name() const override {
    return Stage::name() + (addend_ ? "+add" : "");
  }
  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    const Index row_biases = sums_rows() ? rows * layer().out.width + 2 * kernels_.lanes : 0;
    return patches_.scratch_bytes(rows) + (2 * terms() + row_biases) * Index{sizeof(std::int32_t)};
  }
  void prepare(Index rows) override { patches_.prepare(rows); }

  void run(const StageWork& work) const override {
    auto* own =
        reinterpret_cast<std::int32_t*>(work.scratch + patches_.scratch_bytes(work.rows.size()));
    const std::int32_t zero_point = zero_point_for(work);
    const std::int32_t* biases = biases_for(work, zero_point, own);
    const float* scales = scales_for(work, reinterpret_cast<float*>(own + terms()));
    std::int32_t* row_biases = sums_rows() ? own + 2 * terms() : nullptr;
    simd::GemmRows rows = patches_.read(work, zero_point);
    const std::byte* input = rows.data;
    for (Index unit = work.units.begin; work.taken.take(unit); ++unit) {
      const Index first = matrix_.panels()[unit].first;
      if (unit == work.units.begin || (groups_ > 1 && first % columns_ == 0)) {
        rows.data = input + first / columns_ * patches_.group_stride();
        rows.run = patches_.run();
        const std::int32_t factor = weights_->row_factors.empty() ? -matrix_.zero_point() : 1;
        if (row_biases != nullptr) patches_.products().sum_rows(rows, factor, row_biases);
        rows.run = matrix_.groups_per_run();
      }
      const auto from_first = [&](const auto& all) { return all.empty() ? nullptr : &all[first]; };
      const Index offset = first * layer().out.element_size;
      patches_.products().multiply(
          {.rows = rows,
           .panel = matrix_.panel(unit, work.units, rows.count),
           .bias = biases + first,
           .row_bias = row_biases,
           .scales = scales != nullptr ? scales + first : nullptr,
           .out = work.out + offset,
           .out_stride = layer().out.pitch,
           .finish = finish_,
           .row_factors = from_first(weights_->row_factors),
           .float_bias = from_first(weights_->float_biases),
           .addend =
               addend_ ? work.addresses[addend_->port] + work.first_pixel * addend_->pitch + offset
                       : nullptr,
           .addend_stride = addend_ ? addend_->pitch : 0});
    }
  }

 private:
  /// Each list has a vector more than there are channels, or is empty if the layer has no use for
  /// it.
  struct Weights final : Prepared {
    explicit Weights(IntegerMatrix packed) : matrix(std::move(packed)) {}

    IntegerMatrix matrix;
    /// For the zero point of the input's type.
    std::vector<std::int32_t> biases;
    std::vector<std::int32_t> centred_sums;
    std::vector<std::int32_t> row_factors;
    std::vector<float> scales;
    std::vector<float> float_biases;
  };

  [[nodiscard]] std::shared_ptr<Weights> prepare_weights(const Lowering& lowering,
                                                         const WeightedLayer& given) const {
    auto weights = std::make_shared<Weights>(IntegerMatrix(lowering, kernels_, patches_.products(),
                                                           {&given.weights}, groups_,
                                                           patches_.segments(), patches_.run()));
    const Index size = given.channels + kernels_.lanes;
    const bool has_float_bias = given.bias != nullptr && given.bias->type.dtype == DType::kFloat32;
    weights->biases = has_float_bias ? std::vector<std::int32_t>(size) : given.integer_biases(size);
    if (given.out.dtype == DType::kFloat32) {
      weights->float_biases = has_float_bias ? given.float_biases(size) : std::vector<float>(size);
    }
    if (given.out.dtype != DType::kInt32) weights->scales.resize(size);
    if (given.zero_point_id != kOmitted) weights->centred_sums.resize(size);
    if (!given.has_one_zero_point()) weights->row_factors.resize(size);

    const IntegerMatrix& matrix = weights->matrix;
    const Quantization& quant = given.weights.type.quant;
    const Index input_zero = patches_.seen_zero_point(given.in.quant.zero_point);
    for (Index channel = 0; channel < given.channels; ++channel) {
      const auto set = [&]<class T>(std::vector<T>& all, auto value) {
        if (!all.empty()) all[channel] = static_cast<T>(value);
      };
      const Index zero =
          matrix.zero_point() + quant.zero_point_at(channel) - quant.zero_point_at(0);
      const Index centred_sum = matrix.column_sums()[channel] - given.depth * zero;
      set(weights->biases, weights->biases[channel] - input_zero * centred_sum);
      set(weights->centred_sums, centred_sum);
      set(weights->row_factors, -zero);
      set(weights->scales, given.keeps_sums() ? given.in.quant.scale * quant.scale_at(channel)
                                              : given.rescale(channel));
    }
    return weights;
  }

  [[nodiscard]] bool sums_rows() const {
    return matrix_.zero_point() != 0 || !weights_->row_factors.empty();
  }
  /// The length of a list that a run makes.
  [[nodiscard]] Index terms() const {
    return given_bias_ || given_zero_point_ || given_scales_ ? std::ssize(weights_->biases) : 0;
  }
  /// Those that the loops read.
  [[nodiscard]] Range terms_of(const StageWork& work) const {
    const Range channels = channels_of(work.units);
    return {channels.begin, channels.end + kernels_.lanes};
  }

  [[nodiscard]] std::int32_t zero_point_for(const StageWork& work) const {
    if (!given_zero_point_) return zero_point_;
    const std::uint8_t flip = flip_to_unsigned(dtype_);
    return (*given_zero_point_.in<std::uint8_t>(work) ^ flip) - flip;
  }

  const std::int32_t* biases_for(const StageWork& work, std::int32_t zero_point,
                                 std::int32_t* room) const {
    const std::int32_t* fixed = weights_->biases.data();
    if (!given_bias_ && !given_zero_point_) return fixed;
    const auto [begin, end] = terms_of(work);
    auto* wrapping = reinterpret_cast<std::uint32_t*>(room);
    std::copy(fixed + begin, fixed + end, room + begin);
    if (given_zero_point_) {
      const auto shift = static_cast<std::uint32_t>(patches_.seen_zero_point(zero_point) -
                                                    patches_.seen_zero_point(zero_point_));
      const std::int32_t* sums = weights_->centred_sums.data();
      for (Index i = begin; i < end; ++i)
        wrapping[i] -= shift * static_cast<std::uint32_t>(sums[i]);
    }
    if (given_bias_) {
      const auto* added = given_bias_.in<std::uint32_t>(work);
      for (Index i = begin; i < end - kernels_.lanes; ++i) wrapping[i] += added[i];
    }
    return room;
  }

  const float* scales_for(const StageWork& work, float* room) const {
    if (!given_scales_) return weights_->scales.empty() ? nullptr : weights_->scales.data();
    const auto* given = given_scales_.in<float>(work);
    if (given_scales_.elements() > 1 && columns_ >= kernels_.lanes) return given;
    const auto [begin, end] = terms_of(work);
    std::fill(room + begin, room + end, given[0]);
    if (given_scales_.elements() > 1)
      std::copy(given + begin, given + end - kernels_.lanes, room + begin);
    return room;
  }

  Index groups_;
  Index columns_;  ///< Of one group.
  const simd::Kernels& kernels_;
  Patches patches_;
  std::shared_ptr<const Weights> weights_;
  const IntegerMatrix& matrix_;
  DType dtype_;
  std::int32_t zero_point_;
  SideInput given_bias_;
  SideInput given_zero_point_;
  SideInput given_scales_;
  std::optional<Addend> addend_;
  simd::Finish finish_;
};

}  // namespace

std::unique_ptr<Stage> make_integer_convolution(const Lowering& lowering, const Layer& layer,
                                                std::optional<Addend> addend) {
  return std::make_unique<IntegerConvolution>(lowering, layer,
                                              WeightedLayer(lowering.graph(), *layer.node), addend);
}

}  // namespace neurun::core::cpu
