#include "ops/resources.h"

#include <algorithm>
#include <numeric>
#include <string_view>

namespace neurun::core {
namespace {

/// The bytes by which a key is compared.
std::string_view key_bytes(TensorView keys, std::size_t index) {
  if (keys.dtype() == DType::kString) return keys.as<std::string_view>()[index];
  const std::size_t size = size_of(keys.dtype());
  return {reinterpret_cast<const char*>(keys.data()) + (index * size), size};
}

}  // namespace

void OwnedTensor::assign(TensorView tensor) {
  bytes_.assign(tensor.bytes().begin(), tensor.bytes().end());
  type_ = tensor.type();
  if (type_.dtype != DType::kString) return;
  for (std::string_view& text : MutableView(type_, bytes_.data()).as<std::string_view>()) {
    text = texts_.keep(text);
  }
}

HashTable::HashTable(TensorView keys, TensorView values) : order_(keys.size()) {
  keys_.assign(keys);
  values_.assign(values);
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_sort(order_.begin(), order_.end(), [&](std::size_t a, std::size_t b) {
    return key_bytes(keys, a) < key_bytes(keys, b);
  });
  const auto repeats = std::unique(order_.begin(), order_.end(), [&](std::size_t a, std::size_t b) {
    return key_bytes(keys, a) == key_bytes(keys, b);
  });
  order_.erase(repeats, order_.end());
}

std::optional<std::size_t> HashTable::find(TensorView keys, std::size_t index) const {
  const std::string_view wanted = key_bytes(keys, index);
  const auto found = std::partition_point(order_.begin(), order_.end(), [&](std::size_t position) {
    return key_bytes(keys_.view(), position) < wanted;
  });
  if (found == order_.end() || key_bytes(keys_.view(), *found) != wanted) return std::nullopt;
  return *found;
}

}  // namespace neurun::core
