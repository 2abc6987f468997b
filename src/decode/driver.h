#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "decode/cache.h"
#include "decode/layout.h"
#include "exec/instance.h"

namespace neurun::core::decode {

/// One sequence of tokens going through a model that has been adapted. One caller at a time.
class Driver {
 public:
  Driver(std::shared_ptr<const CompiledModel> model, std::shared_ptr<const Layout> layout);
  /// Shares the model and copies the cache.
  Driver(const Driver& other);
  Driver& operator=(const Driver&) = delete;
  ~Driver() = default;

  /// False if the model was compiled with residents, and some of its plans cannot have them.
  [[nodiscard]] bool can_reach_cache();

  /// The last token's logits, until the next call. If it throws, no token has been added.
  std::span<const float> feed(std::span<const std::int32_t> tokens, const RunControl& control);
  void rewind(std::size_t length);

  [[nodiscard]] std::span<const std::int32_t> tokens() const { return tokens_; }
  [[nodiscard]] std::size_t max_tokens() const { return layout_->max_tokens; }
  [[nodiscard]] std::size_t vocabulary_size() const { return vocabulary_size_; }

 private:
  /// A run on the tokens that follow those in the cache.
  struct Chunk {
    const Stage* stage;
    /// Of the tokens that it takes, `count` are real and the rest are padding.
    std::int64_t length;
    std::int64_t count;
  };

  [[nodiscard]] Preparation prepare(const Stage& stage);
  [[nodiscard]] std::size_t find_vocabulary_size();
  [[nodiscard]] Chunk next_chunk() const;
  [[nodiscard]] Shape shape_of(const StageInput& input, std::int64_t length) const;
  void run(const Chunk& chunk, const RunControl& control);
  void fill(const StageInput& input, const Chunk& chunk, MutableView tensor,
            const RunControl& control);
  void embed(std::uint32_t graph, std::int32_t token, std::span<std::byte> row, DType dtype,
             const RunControl& control);

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const Layout> layout_;
  Instance instance_;
  Cache cache_;
  /// The cache holds the first of them, and catches up in feed().
  std::vector<std::int32_t> tokens_;
  std::size_t vocabulary_size_;
  /// For the inputs that are not cache, in their order.
  std::vector<Buffer> buffers_;
  std::vector<Argument> arguments_;
  std::vector<std::span<std::byte>> destinations_;
};

}  // namespace neurun::core::decode
