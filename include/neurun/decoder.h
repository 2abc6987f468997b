#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "neurun/execution.h"
#include "neurun/options.h"

namespace neurun {

/// A language model, and the sequence of tokens that it has read. One caller at a time. A call that
/// throws leaves the sequence as it was.
class NEURUN_API Decoder {
 public:
  /// Opens an ONNX Runtime GenAI folder, an optimum export with past, a .tflite file with prefill
  /// and decode signatures, or a .litertlm bundle. By default `max_tokens` is what the file's cache
  /// holds, or for a cache of any length the model's context up to 4,096.
  explicit Decoder(const std::string& path, std::optional<std::int64_t> max_tokens = {},
                   const Options& options = {});
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder&& other) noexcept;
  ~Decoder();

  /// Another with the same tokens. The two share weights and threads, and can run at once.
  [[nodiscard]] Decoder clone() const;

  /// Appends tokens and returns the last one's logits, which are valid until the next call. Throws
  /// kInvalidArgument for none, past max_tokens(), and for an id outside the vocabulary.
  std::span<const float> feed(std::span<const std::int32_t> tokens, const RunOptions& options = {});
  /// Keeps only the first `length` tokens.
  void rewind(std::size_t length);
  void reset() { rewind(0); }

  [[nodiscard]] std::span<const std::int32_t> tokens() const;
  [[nodiscard]] std::size_t max_tokens() const;
  [[nodiscard]] std::size_t vocabulary_size() const;

 private:
  struct Impl;
  explicit Decoder(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace neurun
