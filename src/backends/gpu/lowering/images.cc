#include "backends/gpu/lowering/images.h"

#include <kernel_library.h>

#include <bit>
#include <limits>

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/indexing.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"

namespace neurun::core::gpu {
namespace {

Window window_of(const ops::Pool2D& pool, const Shape& image) {
  return {pool.window.y.sweep(image[1], pool.height), pool.window.x.sweep(image[2], pool.width)};
}

void add_pool(Source& source, const Lowering& lowering, const ops::Pool2D& pool,
              const TensorType& in, const TensorType& out) {
  const Node& node = lowering.head();
  Window window = window_of(pool, in.shape);
  window.open_like(lowering.shape(node.inputs[0]), lowering.shape(node.outputs[0]));
  const bool is_max = pool.kind == ops::PoolKind::kMax;
  std::string settled = is_max ? "(total)" : "(total) / (float)(count)";
  std::string lowest = literal(-std::numeric_limits<float>::infinity());
  if (pool.kind == ops::PoolKind::kL2) settled = fmt::format("sqrt({})", settled);
  if (in.is_quantized()) {
    std::vector<float> factors;
    for (Index count = 1; count <= (is_max ? 1 : window.taps()); ++count) {
      factors.push_back(
          rescale_factor(in.quant.scale, double{out.quant.scale} * static_cast<double>(count)));
    }
    const auto upload = [&] { return lowering.upload(factors); };
    const std::string factor =
        is_max ? passed(factors[0])
               : source.lookup(lowering.table(node, 0, kF32, upload), "(count) - 1");
    settled = requantized("(float)(total) * " + factor, out, pool.clamp);
    lowest = "-256";
  } else {
    settled = clamped(settled, pool.clamp);
  }
  constexpr std::array kFolds{"PLUS", "LARGER_OF", "PLUS_SQUARE"};
  window.define(source);
  source.define("FOLD", kFolds.at(static_cast<std::size_t>(pool.kind)));
  source.define("IDENTITY", is_max ? lowest : "0");
  source.define("SETTLE(total, count)", settled);
  source.include(library::window);
  source.include(library::pool);
}

void add_bilinear(Source& source, const Lowering& lowering, const ops::Resize& resize,
                  const TensorType& in, const TensorType& out) {
  std::vector<std::int32_t> samples;
  for (const auto& [axis, name] : {std::pair{1, 'Y'}, {2, 'X'}}) {
    source.define(fmt::format("INPUT_{}", name), lowering.shape(lowering.head().inputs[0])[axis]);
    source.define(fmt::format("OUTPUT_{}", name), lowering.shape(lowering.head().outputs[0])[axis]);
    for (const auto [low, high, weight] : resize.samples(axis, in.shape[axis], out.shape[axis])) {
      samples.insert(samples.end(),
                     {static_cast<std::int32_t>(low), static_cast<std::int32_t>(high),
                      std::bit_cast<std::int32_t>(weight), 0});
    }
  }
  source.define("SAMPLES", source.buffer(lowering.table(samples, kI32).argument));
  source.define("IS_QUANTIZED", in.is_quantized());
  source.define(
      "SETTLE(blended)",
      in.is_quantized()
          ? requantized("(blended) * " + passed(rescale_factor(in.quant.scale, out.quant.scale)),
                        out)
          : "(blended)");
  source.include(library::bilinear);
}

}  // namespace

bool is_image_operation(const Op& op) { return op.is<ops::Pool2D>() || op.is<ops::Resize>(); }

Refusal image_refusal(const Graph& graph, const Node& node) {
  const TensorType& in = graph.type(node.inputs[0]);
  const auto* pool = node.op.as<ops::Pool2D>();
  const bool has_rule = pool == nullptr || pool->kind != ops::PoolKind::kL2;
  if (!is_float(in.dtype) && !(is_quantized_8(in) && has_rule)) {
    return fmt::format("it has no kernel for {}", in);
  }
  return pool == nullptr || window_of(*pool, in.shape).is_moderate() ? Refusal()
                                                                     : "its window is too large";
}

Recipe lower_image_operation(const Lowering& lowering) {
  const Node& node = lowering.head();
  const TensorType& in = lowering.type(node.inputs[0]);
  const TensorType& out = lowering.type(node.outputs[0]);
  const Tensor input = lowering.tensor(node.inputs[0]);
  const Size channels = lowering.shape(node.inputs[0])[3];
  const Index width = widest_dividing(channels, input.element.size < 4 ? 8 : 4);
  const Epilogue epilogue = epilogue_of(lowering);

  Source source = lowering.source();
  source.define("CHANNELS", channels);
  source.add_reader("read_input", input, width, in.quant.zero_point);
  add_finish(source, lowering, epilogue, lowering.output(), width);
  std::string name = "bilinear";
  if (const auto* pool = node.op.as<ops::Pool2D>()) {
    name = fmt::format("{} pool {}x{}", pool->kind, pool->height, pool->width);
    add_pool(source, lowering, *pool, in, out);
  } else {
    add_bilinear(source, lowering, *node.op.as<ops::Resize>(), in, out);
  }
  return {name + epilogue.name(lowering.graph()),
          {std::move(source).map(lowering.shape(node.outputs[0]).elements(), width)}};
}

}  // namespace neurun::core::gpu
