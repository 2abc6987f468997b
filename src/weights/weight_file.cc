#include "weights/weight_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/rounding.h"
#include "weights/disk_cache.h"

namespace neurun::core {
namespace {

using Record = WeightFile::Record;

struct Header {
  Digest model;
  std::uint64_t count;
  /// Of the rest of the header, and of the table.
  Digest checksum;
};

Digest checksum_of(Digest model, std::span<const Record> records) {
  return combine(model, records.size(), digest_of(std::as_bytes(records)));
}

/// Writes ascending ranges a whole huge page at a time. A file system that can then keeps each in
/// one piece, and weights that are mapped from those are read faster.
class HugePageWriter {
 public:
  explicit HugePageWriter(int descriptor) : descriptor_(descriptor) { page_.reserve(kHugePage); }

  bool write(std::size_t offset, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      if (offset >= start_ + kHugePage) {
        page_.resize(kHugePage);
        if (!flush()) return false;
        continue;
      }
      const std::size_t size = std::min(bytes.size(), start_ + kHugePage - offset);
      page_.resize(offset - start_);
      page_.insert(page_.end(), bytes.data(), bytes.data() + size);
      offset += size;
      bytes = bytes.subspan(size);
    }
    return true;
  }

  bool flush() {
    const bool is_written = write_at(descriptor_, start_, page_);
    start_ += page_.size();
    page_.clear();
    return is_written;
  }

 private:
  int descriptor_;
  std::size_t start_ = 0;
  std::vector<std::byte> page_;
};

}  // namespace

std::shared_ptr<const WeightFile> WeightFile::map(const Descriptor& file) {
  const off_t end = file.is_open() ? lseek(file.get(), 0, SEEK_END) : 0;
  Header header{};
  if (std::cmp_less(end, sizeof header)) return nullptr;
  Pages pages = Pages::of_file(file.get(), static_cast<std::size_t>(end));
  if (pages.size() == 0) return nullptr;
  std::memcpy(&header, pages.data(), sizeof header);
  if (header.count == 0 || header.count > (pages.size() - sizeof header) / sizeof(Record)) {
    return nullptr;
  }
  std::vector<Record> records(header.count);
  std::memcpy(records.data(), pages.data() + sizeof header, records.size() * sizeof(Record));
  const auto lies_inside = [&](const Record& record) {
    return record.offset <= pages.size() && record.size <= pages.size() - record.offset &&
           record.offset % Buffer::kAlignment == 0;
  };
  if (header.checksum != checksum_of(header.model, records) ||
      !std::ranges::all_of(records, lies_inside)) {
    return nullptr;
  }
  return std::make_shared<const WeightFile>(std::move(pages), header.model, std::move(records));
}

const Record* WeightFile::find(Digest key) const {
  const auto found = std::ranges::lower_bound(records_, key, {}, &Record::key);
  return found != records_.end() && found->key == key ? &*found : nullptr;
}

std::optional<SharedBytes> WeightFile::checked(const std::shared_ptr<const WeightFile>& file,
                                               const Record& record) {
  const std::span<const std::byte> bytes(file->pages_.data() + record.offset, record.size);
  if (bytes.size() >= 2 * kLeastPagedWeights) touch_pages(bytes);
  if (digest_of(bytes) != record.checksum) return std::nullopt;
  return SharedBytes(bytes, file);
}

void WeightFile::release(std::span<const std::byte> checked) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(checked.data()) % page_size();
  madvise(const_cast<std::byte*>(checked.data()) - before, before + checked.size(), MADV_DONTNEED);
}

WeightFileDraft::WeightFileDraft(Digest model, std::vector<Part> parts)
    : model_(model),
      parts_(std::move(parts)),
      size_(sizeof(Header) + parts_.size() * sizeof(Record)) {
  offsets_.reserve(parts_.size());
  for (const Part& part : parts_) {
    const bool is_paged = part.bytes.size() >= kLeastPagedWeights;
    offsets_.push_back(round_up(size_, is_paged ? page_size() : Buffer::kAlignment));
    size_ = offsets_.back() + part.bytes.size();
  }
}

bool WeightFileDraft::write(int descriptor) const {
  std::vector<Record> records;
  records.reserve(parts_.size());
  HugePageWriter writer(descriptor);
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const auto& [key, bytes, is_mapped] = parts_[i];
    records.push_back({key, offsets_[i], bytes.size(), digest_of(bytes)});
    if (!writer.write(offsets_[i], bytes)) return false;
    if (is_mapped) WeightFile::release(bytes);
  }
  std::ranges::sort(records, {}, &Record::key);
  const Header header{model_, records.size(), checksum_of(model_, records)};
  return writer.flush() && write_at(descriptor, sizeof header, std::as_bytes(std::span(records))) &&
         write_at(descriptor, 0, std::as_bytes(std::span(&header, 1)));
}

}  // namespace neurun::core
