#include "base/lazy_storage.h"

#include <algorithm>
#include <numeric>

#include "base/float_mode.h"
#include "base/rounding.h"

namespace neurun::core {
namespace {

class DerivedStorage final : public LazyStorage {
 public:
  DerivedStorage(Derivation derivation, MakeBytes maker)
      : LazyStorage(derivation.size, derivation.granule != 0 ? derivation.granule : derivation.size,
                    derived_identity(derivation.name, derivation.sources),
                    std::move(derivation.budget)),
        sources_(std::move(derivation.sources)),
        make_(std::move(maker)) {
    for (const SharedBytes& source : sources_) steps_ += source.steps();
  }

  [[nodiscard]] std::size_t steps() const override { return steps_; }

 protected:
  void make(std::size_t offset, std::span<std::byte> into) const override {
    const CallersFloatMode as_outside_runs;  // A kernel may be the first to read them.
    make_(offset, into);
  }

 private:
  /// Held so that no address in their identities is used again.
  std::vector<SharedBytes> sources_;
  MakeBytes make_;
  std::size_t steps_ = 1;
};

}  // namespace

LazyStorage::LazyStorage(std::size_t size, std::size_t granule, Identity identity,
                         std::shared_ptr<MemoryBudget> budget)
    : size_(size),
      granule_(std::max<std::size_t>(granule, 1)),
      chunk_size_(round_up<std::size_t>(4096, granule_)),
      identity_(identity),
      budget_(std::move(budget)) {}

LazyStorage::~LazyStorage() {
  if (budget_) budget_->give_back(charged_);
}

std::atomic_ref<bool> LazyStorage::is_made(std::size_t chunk) const {
  return std::atomic_ref(reinterpret_cast<bool*>(image_.load() + size_)[chunk]);
}

const std::byte* LazyStorage::kept(std::size_t offset, std::size_t size) const {
  const std::byte* image = image_;
  if (image == nullptr) return nullptr;
  for (std::size_t chunk = offset / chunk_size_; chunk * chunk_size_ < offset + size; ++chunk) {
    if (!is_made(chunk).load(std::memory_order_acquire)) return nullptr;
  }
  return image + offset;
}

const std::byte* LazyStorage::keep(std::size_t offset, std::size_t size) const {
  if (const std::byte* known = kept(offset, size)) return known;
  const std::scoped_lock lock(making_);
  if (image_ == nullptr) {
    const std::size_t room = size_ + size_ / chunk_size_ + 1;
    if (size_ <= chunk_size_ && size_ < kHugePage) {
      small_.resize(room);
    } else {
      pages_ = Pages::sparse(room);
    }
    image_ = small_.empty() ? pages_.data() : small_.data();
  }
  // A derivation needs memory of its own in proportion to what it makes at once.
  const std::size_t most = ceil_div(kHugePage / 2, chunk_size_);
  const std::size_t end = size == 0 ? 0 : ceil_div(offset + size, chunk_size_);
  for (std::size_t chunk = offset / chunk_size_; chunk < end;) {
    const std::size_t first = chunk;
    while (chunk < end && chunk - first < most && !is_made(chunk)) ++chunk;
    if (chunk == first) {
      ++chunk;
    } else {
      make_chunks(first, chunk);
    }
  }
  return image_ + offset;
}

void LazyStorage::make_chunks(std::size_t first, std::size_t end) const {
  const std::size_t offset = first * chunk_size_;
  const std::size_t size = std::min(end * chunk_size_, size_) - offset;
  if (budget_) budget_->take(size);
  try {
    make(offset, {image_ + offset, size});
  } catch (...) {
    if (budget_) budget_->give_back(size);
    throw;
  }
  charged_ += size;
  for (std::size_t chunk = first; chunk < end; ++chunk) is_made(chunk) = true;
}

void LazyStorage::for_each_kept(
    const std::function<void(std::size_t, std::span<const std::byte>)>& visit) const {
  const std::size_t chunks = image_ != nullptr ? ceil_div(size_, chunk_size_) : 0;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    const std::size_t begin = chunk * chunk_size_;
    while (chunk < chunks && is_made(chunk)) ++chunk;
    const std::size_t end = std::min(chunk * chunk_size_, size_);
    if (end > begin) visit(begin, {image_ + begin, end - begin});
  }
}

SharedBytes derive_bytes(Derivation derivation, MakeBytes make) {
  return SharedBytes(
      std::make_shared<const DerivedStorage>(std::move(derivation), std::move(make)));
}

const std::byte* ByteReader::at(std::size_t offset, std::size_t size) {
  const LazyStorage* lazy = bytes_.lazy_;
  if (lazy == nullptr || size == 0) return bytes_.data(offset, size);
  const std::size_t first = bytes_.offset_ + offset;
  if (first >= begin_ && first + size <= end_) return window_.data() + (first - begin_);
  if (const std::byte* known = lazy->kept(first, size)) return known;

  // Enough to make up for the call, and little enough to stay in the cache.
  constexpr std::size_t kLeastWindow = std::size_t{64} << 10U;
  const std::size_t step = std::lcm(lazy->granule_, alignof(std::max_align_t));
  const std::size_t begin = first / step * step;
  const std::size_t wanted =
      std::min(first + std::max(size, kLeastWindow), bytes_.offset_ + bytes_.size());
  const std::size_t end = std::min(round_up(wanted, lazy->granule_), lazy->size());
  end_ = 0;
  window_.reserve(end - begin, lazy->budget_);
  lazy->make(begin, {window_.data(), end - begin});
  begin_ = begin;
  end_ = end;
  return window_.data() + (first - begin_);
}

const std::byte* ByteReader::look_up(const SharedBytes& table, std::size_t offset,
                                     std::span<std::byte> spare) {
  // A call to the system costs too much for a short row, of which a model reads many.
  constexpr std::size_t kShortestRow = 256;
  constexpr std::size_t kLeastKept = std::size_t{8} << 20U;
  const LazyStorage* lazy = table.lazy_;
  if (lazy == nullptr || lazy->file() == nullptr || spare.size() < kShortestRow ||
      lazy->charged_ < std::max(kLeastKept, lazy->size() / 64)) {
    return table.data(offset, spare.size());
  }
  if (const std::byte* known = lazy->kept(table.offset_ + offset, spare.size())) return known;
  lazy->make(table.offset_ + offset, spare);
  return spare.data();
}

void ByteReader::copy(std::size_t offset, std::span<std::byte> into) {
  const LazyStorage* lazy = bytes_.lazy_;
  if (lazy != nullptr && lazy->granule_ == 1 &&
      lazy->kept(bytes_.offset_ + offset, into.size()) == nullptr) {
    lazy->make(bytes_.offset_ + offset, into);
  } else {
    std::copy_n(at(offset, into.size()), into.size(), into.data());
  }
}

}  // namespace neurun::core
