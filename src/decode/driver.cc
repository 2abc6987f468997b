#include "decode/driver.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/rounding.h"
#include "plan/plan.h"

namespace neurun::core::decode {
namespace {

/// A longer chunk reads the weights less often, but its tensors outgrow the processor's caches.
constexpr std::int64_t kLongestChunk = 128;
/// Reading the weights takes about as long as computing so many tokens.
constexpr std::int64_t kCostOfRun = 6;

void write_numbers(MutableView tensor, const auto& number_at) {
  const auto write = [&]<class T>(std::span<T> numbers) {
    for (std::int64_t i = 0; T& number : numbers) number = static_cast<T>(number_at(i++));
  };
  tensor.dtype() == DType::kInt64 ? write(tensor.as<std::int64_t>())
                                  : write(tensor.as<std::int32_t>());
}

template <class T>
void write_causal_mask(MutableView mask, std::int64_t start, T seen, T hidden) {
  const std::int64_t places = mask.shape().last();
  const std::int64_t rows = mask.shape()[mask.shape().rank() - 2];
  const std::span<T> all = mask.as<T>();
  for (std::int64_t row = 0; row * places < std::ssize(all); ++row) {
    const std::int64_t visible = std::min(start + row % rows + 1, places);
    std::fill_n(std::fill_n(all.begin() + row * places, visible, seen), places - visible, hidden);
  }
}

/// The device on which the cache stays. Null for the host.
const DeviceBackend* home_of(const CompiledModel& model, const Layout& layout) {
  const std::vector<Residence>& residences = model.planning().settings.residences;
  return residences.empty() ? nullptr : residences[layout.stages.front().graph].device;
}

}  // namespace

Driver::Driver(std::shared_ptr<const CompiledModel> model, std::shared_ptr<const Layout> layout)
    : model_(std::move(model)),
      layout_(std::move(layout)),
      instance_(model_),
      cache_(*layout_, model_->budget(), home_of(*model_, *layout_)),
      vocabulary_size_(find_vocabulary_size()) {
  tokens_.reserve(max_tokens());
}

Driver::Driver(const Driver& other)
    : model_(other.model_),
      layout_(other.layout_),
      instance_(model_),
      cache_(*layout_, model_->budget(), home_of(*model_, *layout_), &other.cache_),
      tokens_(other.tokens_),
      vocabulary_size_(other.vocabulary_size_) {
  tokens_.reserve(max_tokens());
}

Preparation Driver::prepare(const Stage& stage) {
  std::vector<Shape> shapes;
  shapes.reserve(stage.inputs.size());
  for (const StageInput& input : stage.inputs)
    shapes.push_back(shape_of(input, stage.length.value_or(1)));
  return instance_.prepare(stage.graph, shapes);
}

bool Driver::can_reach_cache() {
  return home_of(*model_, *layout_) == nullptr ||
         std::ranges::all_of(layout_->stages, [&](const Stage& stage) {
           const std::shared_ptr<const Plan> plan = prepare(stage).plan;
           return plan && plan->outline().residence().device != nullptr;
         });
}

std::size_t Driver::find_vocabulary_size() {
  const Shape logits = prepare(layout_->stages.front()).output_shapes.back();
  if (logits.rank() == 0 || logits.last() <= 0)
    fail(ErrorCode::kUnsupported, "the size of its vocabulary is unknown");
  return logits.last();
}

std::span<const float> Driver::feed(std::span<const std::int32_t> tokens,
                                    const RunControl& control) {
  const std::size_t before = tokens_.size();
  if (tokens.empty()) fail(ErrorCode::kInvalidArgument, "there is no token to feed");
  if (tokens.size() > max_tokens() - before) {
    fail(ErrorCode::kInvalidArgument, "{} tokens do not fit after {}: max_tokens is {}",
         tokens.size(), before, max_tokens());
  }
  for (const std::int32_t token : tokens) {
    if (token < 0 || std::cmp_greater_equal(token, vocabulary_size_)) {
      fail(ErrorCode::kInvalidArgument, "the token {} is outside the vocabulary of {}", token,
           vocabulary_size_);
    }
  }
  // The caller may be feeding a part of tokens(). That never moves, and has room for all.
  for (const std::int32_t token : tokens) tokens_.push_back(token);
  try {
    while (cache_.length() < std::ssize(tokens_)) run(next_chunk(), control);
    const TensorView logits =
        instance_.output(layout_->stages.front().graph, layout_->slots.size());
    require(logits.size() > 0 && std::cmp_equal(logits.shape().last(), vocabulary_size_),
            "the logits have the shape {}", logits.shape());
    return logits.as<float>().last(vocabulary_size_);
  } catch (...) {
    rewind(before);
    throw;
  }
}

void Driver::rewind(std::size_t length) {
  if (length > tokens_.size()) {
    fail(ErrorCode::kInvalidArgument, "cannot rewind to {} tokens: there are only {}", length,
         tokens_.size());
  }
  tokens_.resize(length);
  cache_.truncate(std::ssize(tokens_));
}

Driver::Chunk Driver::next_chunk() const {
  const Stage& step = layout_->stages.front();
  const std::int64_t left = std::ssize(tokens_) - cache_.length();
  if (!step.length) {
    // Such a graph has a branch for a whole prompt, and one for a single token.
    const bool has_branches =
        std::ranges::count(step.inputs, Role::kHasPast, &StageInput::role) > 0;
    const std::int64_t branch = cache_.length() == 0 ? left : 1;
    const std::int64_t count =
        has_branches ? branch : ceil_div(left, ceil_div(left, kLongestChunk));
    return {&step, count, count};
  }
  const std::int64_t prompt = left - 1;  // The last token goes through the stage that has logits.
  Chunk best{&step, 1, 1};
  std::int64_t least = prompt * (1 + kCostOfRun);
  for (const Stage& stage :
       std::span(layout_->stages).subspan(prompt > 0 ? 1 : layout_->stages.size())) {
    const std::int64_t length = stage.length.value_or(std::min(prompt, kLongestChunk));
    const bool fits = length <= layout_->capacity - cache_.length();
    const std::int64_t cost = ceil_div(prompt, length) * (length + kCostOfRun);
    if (fits && (length <= prompt || cache_.can_truncate()) && cost < least) {
      best = {&stage, length, std::min(length, prompt)};
      least = cost;
    }
  }
  return best;
}

Shape Driver::shape_of(const StageInput& input, std::int64_t length) const {
  if (input.role == Role::kCache) return cache_.past(input.index, length).shape;
  if (input.role == Role::kPastShape) {
    const CacheSlot& slot = layout_->slots[input.index];
    Shape shape = slot.type.shape;
    shape[slot.token_axis.value_or(0)] -= length;
    return shape;
  }
  Shape shape = input.type.shape;
  const auto set = [&](int axis, std::int64_t extent) {
    require(shape[axis] == Shape::kUnknown || shape[axis] == extent,
            "an input of the shape {} cannot take {} along axis {}", input.type.shape, extent,
            axis);
    shape[axis] = extent;
  };
  const int last = shape.rank() - 1;
  const bool grows = layout_->addressing == Addressing::kGrowing;
  const std::int64_t places = grows ? cache_.length() + length : layout_->capacity;
  switch (input.role) {
    case Role::kTokens:
    case Role::kPositions:
    case Role::kZeros:
      if (last > 0) set(0, 1);
      set(last, length);
      break;
    case Role::kCausalMask:
      set(last - 1, length);
      set(last, places);
      break;
    case Role::kTokenMask:
      set(0, 1);
      set(last, places);
      break;
    case Role::kEmbedded:
      set(0, 1);
      set(1, length);
      break;
    default:
      break;
  }
  for (int axis = 0; axis <= last; ++axis) {
    if (shape[axis] == Shape::kUnknown) shape[axis] = 1;
  }
  shape.check_limits();
  return shape;
}

void Driver::run(const Chunk& chunk, const RunControl& control) {
  const Stage& stage = *chunk.stage;
  arguments_.clear();
  for (std::size_t given = 0; const StageInput& input : stage.inputs) {
    if (input.role == Role::kCache) {
      arguments_.push_back(cache_.past(input.index, chunk.length));
    } else if (input.role == Role::kPastShape) {
      arguments_.push_back(
          {shape_of(input, chunk.length), cache_.past(input.index, chunk.length).data});
    } else {
      const TensorType type = input.type.with_shape(shape_of(input, chunk.length));
      if (given == buffers_.size()) buffers_.emplace_back();
      Buffer& buffer = buffers_[given++];
      buffer.reserve(type.bytes(), model_->budget());
      fill(input, chunk, {type, buffer.data()}, control);
      arguments_.push_back({type.shape, buffer.data()});
    }
  }
  const std::size_t slots = layout_->slots.size();
  destinations_.assign(slots + (stage.gives_logits ? 1 : 0), {});
  for (std::size_t i = 0; i < slots; ++i) destinations_[i] = cache_.present(i, chunk.length);
  RunControl with_cache = control;
  cache_.bind(with_cache);
  instance_.run(stage.graph, arguments_, destinations_, with_cache);
  for (std::size_t i = 0; i < slots; ++i) {
    const Shape& made = instance_.output(stage.graph, i).shape();
    const Shape wanted = cache_.shape_at(i, cache_.length() + chunk.length);
    if (made == wanted) continue;
    fail(ErrorCode::kInvalidModel, "the cache {} comes back as {}, not {}",
         quote(layout_->slots[i].name), made, wanted);
  }
  cache_.advance(chunk.count);
}

void Driver::fill(const StageInput& input, const Chunk& chunk, MutableView tensor,
                  const RunControl& control) {
  const std::int64_t start = cache_.length();
  const std::int64_t end = start + chunk.length;
  const auto token_at = [&](std::int64_t i) { return i < chunk.count ? tokens_[start + i] : 0; };
  switch (input.role) {
    case Role::kTokens:
      return write_numbers(tensor, token_at);
    case Role::kPositions:
      return write_numbers(tensor, [&](std::int64_t i) { return start + i; });
    case Role::kTokenMask: {
      const bool is_padded = layout_->addressing == Addressing::kPadded;
      const std::int64_t first = is_padded ? layout_->capacity - end : 0;
      return write_numbers(tensor, [=](std::int64_t i) { return i >= first && i < first + end; });
    }
    case Role::kCausalMask:
      if (tensor.dtype() == DType::kBool)
        return write_causal_mask<std::uint8_t>(tensor, start, 1, 0);
      return write_causal_mask(tensor, start, 0.0F, -HUGE_VALF);
    case Role::kEmbedded:
      for (std::int64_t i = 0; i < chunk.length; ++i) {
        const std::size_t size = tensor.bytes().size() / chunk.length;
        embed(static_cast<std::uint32_t>(input.index), token_at(i),
              tensor.bytes().subspan(i * size, size), tensor.dtype(), control);
      }
      return;
    case Role::kHasPast:
      std::ranges::fill(tensor.bytes(), std::byte{start > 0});
      return;
    default:
      return write_numbers(tensor, [&](std::int64_t /*i*/) { return input.role == Role::kOne; });
  }
}

void Driver::embed(std::uint32_t graph, std::int32_t token, std::span<std::byte> row, DType dtype,
                   const RunControl& control) {
  const Graph& embedder = model_->model().graphs[graph];
  const TensorType& type = embedder.type(embedder.inputs()[0]);
  const std::int64_t wide = token;
  const auto* data = type.dtype == DType::kInt64 ? reinterpret_cast<const std::byte*>(&wide)
                                                 : reinterpret_cast<const std::byte*>(&token);
  instance_.run(graph, std::array{Argument{type.shape, data}}, std::array{row}, control);
  const TensorType& made = instance_.output(graph, 0).type();
  require(made.dtype == dtype && made.bytes() == row.size(),
          "its embedder gives {}, but a token takes {} bytes of {}", made, row.size(), dtype);
}

}  // namespace neurun::core::decode
