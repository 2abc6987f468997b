// The file in which the disk cache keeps one model's packed weights: a header, a table, and the
// weights, each on a cache line, and the large ones on pages of their own.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/descriptor.h"
#include "base/pages.h"
#include "base/storage.h"

namespace neurun::core {

/// Weights of at least this size have their own pages, in memory and in the file.
inline constexpr std::size_t kLeastPagedWeights = std::size_t{32} << 10U;

class WeightFile final : public Storage {
 public:
  struct Record {
    Digest key;
    std::uint64_t offset;
    std::uint64_t size;
    Digest checksum;
  };

  /// Null unless its header and its table are sound.
  static std::shared_ptr<const WeightFile> map(const Descriptor& file);

  WeightFile(Pages pages, Digest model, std::vector<Record> records)
      : pages_(std::move(pages)), model_(model), records_(std::move(records)) {}

  /// Of the contents of the model's files.
  [[nodiscard]] Digest model() const { return model_; }
  /// By key.
  [[nodiscard]] std::span<const Record> records() const { return records_; }
  [[nodiscard]] const Record* find(Digest key) const;
  /// Nothing if the bytes are damaged.
  static std::optional<SharedBytes> checked(const std::shared_ptr<const WeightFile>& file,
                                            const Record& record);
  /// Lets go of the pages of checked bytes, which come back if they are read. A process would count
  /// them a second time, beside those that its kernels read.
  static void release(std::span<const std::byte> checked);

 private:
  Pages pages_;
  Digest model_;
  std::vector<Record> records_;
};

/// A weight file before it is written.
class WeightFileDraft {
 public:
  struct Part {
    Digest key;
    std::span<const std::byte> bytes;
    /// Whether they lie in a WeightFile that only the writer reads.
    bool is_mapped = false;
  };

  /// The parts have different keys, and outlive it. They are written in their order.
  WeightFileDraft(Digest model, std::vector<Part> parts);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool write(int descriptor) const;

 private:
  Digest model_;
  std::vector<Part> parts_;
  std::vector<std::size_t> offsets_;
  std::size_t size_;
};

}  // namespace neurun::core
