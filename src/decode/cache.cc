#include "decode/cache.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/memory_budget.h"
#include "base/rounding.h"

namespace neurun::core::decode {

Cache::Cache(const Layout& layout, std::shared_ptr<MemoryBudget> budget,
             const DeviceBackend* device, const Cache* original)
    : layout_(layout),
      budget_(std::move(budget)),
      device_(device),
      can_truncate_(std::ranges::all_of(layout.slots, &CacheSlot::is_in_place)) {
  std::size_t size = 0;
  const auto place = [&](std::size_t bytes) {
    return std::exchange(size, checked_add(size, round_up(bytes + 1, page_size())));
  };
  for (const CacheSlot& slot : layout.slots) {
    const Shape& shape = slot.type.shape;
    const std::size_t element_size =
        device != nullptr ? device->element_size(slot.type.dtype) : size_of(slot.type.dtype);
    const std::size_t token_bytes =
        slot.token_axis ? element_size * shape.product(*slot.token_axis + 1, shape.rank()) : 0;
    const bool slides = layout.addressing == Addressing::kPadded;
    const std::size_t past =
        place(slot.type.bytes() + (slides ? layout.capacity * token_bytes : 0));
    places_.push_back({past, slot.is_in_place ? past : place(slot.type.bytes()), token_bytes});
  }
  pages_ = Pages::sparse(size);
  if (original != nullptr) {
    places_ = original->places_;
    length_ = original->length_;
  }
  if (device != nullptr) {
    on_device_ =
        device->make_resident(size, original != nullptr ? original->on_device_.get() : nullptr);
    return;
  }
  budget_->take(size);
  if (original != nullptr) copy_on_host(*original);
}

Cache::~Cache() {
  if (device_ == nullptr) budget_->give_back(pages_.size());
}

void Cache::bind(RunControl& control) const {
  control.resident_memory = on_device_.get();
  control.resident_origin = pages_.data();
}

Shape Cache::shape_at(std::size_t slot, std::int64_t length) const {
  const CacheSlot& described = layout_.slots[slot];
  Shape shape = described.type.shape;
  if (layout_.addressing == Addressing::kGrowing && described.token_axis)
    shape[*described.token_axis] = length;
  return shape;
}

// A padded slot starts one token later for each that it holds. So in every head the last places
// show the same memory, where its tokens stay, and the padding shows the head before.
std::size_t Cache::shift(std::size_t slot, std::int64_t length) const {
  return layout_.addressing == Addressing::kPadded ? length * places_[slot].token_bytes : 0;
}

Argument Cache::past(std::size_t slot, std::int64_t count) const {
  return {shape_at(slot, length_),
          pages_.data() + places_[slot].past + shift(slot, length_ + count)};
}

std::span<std::byte> Cache::present(std::size_t slot, std::int64_t count) const {
  return {pages_.data() + places_[slot].present + shift(slot, length_ + count),
          layout_.slots[slot].type.bytes()};
}

void Cache::advance(std::int64_t count) {
  length_ += count;
  for (Place& place : places_) std::swap(place.past, place.present);
}

void Cache::truncate(std::int64_t length) {
  if (length >= length_) return;
  length_ = can_truncate_ ? length : 0;
  if (device_ != nullptr) {
    if (!can_truncate_) on_device_ = device_->make_resident(pages_.size(), nullptr);
    return;
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const CacheSlot& slot = layout_.slots[i];
    if (slot.is_in_place) continue;
    std::memset(pages_.data() + places_[i].past, 0, slot.type.with_shape(shape_at(i, 0)).bytes());
  }
}

void Cache::copy_on_host(const Cache& other) {
  const auto copy = [&](std::size_t offset, std::size_t bytes) {
    std::memcpy(pages_.data() + offset, other.pages_.data() + offset, bytes);
  };
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const CacheSlot& slot = layout_.slots[i];
    const Place& place = places_[i];
    if (!slot.is_in_place || !slot.token_axis) {
      copy(place.past, slot.type.with_shape(shape_at(i, length_)).bytes());
      continue;
    }
    const std::size_t first = place.past + shift(i, layout_.capacity);
    const std::size_t head_bytes = slot.type.shape[*slot.token_axis] * place.token_bytes;
    for (std::int64_t head = 0; head < slot.type.shape.product(0, *slot.token_axis); ++head)
      copy(first + head * head_bytes, length_ * place.token_bytes);
  }
}

}  // namespace neurun::core::decode
