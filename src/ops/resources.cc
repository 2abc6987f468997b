#include "ops/resources.h"

#include <algorithm>
#include <bit>
#include <string_view>

namespace neurun::core {
namespace {

/// The bytes by which a key is compared.
std::string_view key_bytes(TensorView keys, std::size_t index) {
  if (keys.dtype() == DType::kString)
    return reinterpret_cast<const std::string_view*>(keys.data())[index];
  const std::size_t size = size_of(keys.dtype());
  return {reinterpret_cast<const char*>(keys.data()) + (index * size), size};
}

}  // namespace

std::string_view TextPool::keep(std::string_view text) {
  constexpr std::size_t kNodeBytes = 96;
  const auto place = texts_.lower_bound(text);
  if (place != texts_.end() && *place == text) return *place;
  budget_->take(kNodeBytes + text.size());
  bytes_ += kNodeBytes + text.size();
  return *texts_.emplace_hint(place, text);
}

void OwnedTensor::make_room(const TensorType& type, std::size_t text_bytes,
                            const std::shared_ptr<MemoryBudget>& budget) {
  type_.shape = {0};  // In case there is no room.
  memory_.reserve(type.bytes() + text_bytes, budget);
  type_ = type;
}

void OwnedTensor::assign(TensorView tensor, const std::shared_ptr<MemoryBudget>& budget) {
  if (tensor.dtype() != DType::kString) {
    make_room(tensor.type(), 0, budget);
    std::copy_n(tensor.data(), type_.bytes(), memory_.data());
    return;
  }
  const auto texts = tensor.as<std::string_view>();
  std::size_t text_bytes = 0;
  for (const std::string_view text : texts) text_bytes += text.size();
  make_room(tensor.type(), text_bytes, budget);
  auto* element = memory_.as<std::string_view>();
  char* next = memory_.as<char>() + type_.bytes();
  for (const std::string_view text : texts) {
    *element++ = {next, text.size()};
    next = std::ranges::copy(text, next).out;
  }
}

void OwnedTensor::assign_zeros(const TensorType& type,
                               const std::shared_ptr<MemoryBudget>& budget) {
  make_room(type, 0, budget);
  fill_with_zeros(view());
}

void fill_with_zeros(MutableView tensor) {
  const std::int32_t zero = tensor.dtype() == DType::kInt8 ? tensor.quant().zero_point : 0;
  std::ranges::fill(tensor.bytes(), static_cast<std::byte>(zero));
}

HashTable::HashTable(TensorView keys, TensorView values,
                     const std::shared_ptr<MemoryBudget>& budget)
    : slot_count_(std::bit_ceil(2 * keys.size() + 1)), slots_(slot_count_ * sizeof(Slot), budget) {
  keys_.assign(keys, budget);
  values_.assign(values, budget);
  std::fill_n(slots_.as<Slot>(), slot_count_, Slot{});
  for (std::size_t position = 0; position < keys.size(); ++position) {
    const std::string_view key = key_bytes(keys_.view(), position);
    Slot& slot = slots_.as<Slot>()[slot_of(key)];
    if (slot.position != Slot::kFree) continue;
    slot = {key, position};
    ++size_;
  }
}

std::size_t HashTable::slot_of(std::string_view key) const {
  const Slot* slots = slots_.as<const Slot>();
  for (std::size_t index = std::hash<std::string_view>()(key);; ++index) {
    index &= slot_count_ - 1;
    if (slots[index].position == Slot::kFree || slots[index].key == key) return index;
  }
}

std::optional<std::size_t> HashTable::find(TensorView keys, std::size_t index) const {
  const std::size_t position = slots_.as<const Slot>()[slot_of(key_bytes(keys, index))].position;
  return position != Slot::kFree ? std::optional(position) : std::nullopt;
}

OwnedTensor& Resources::Variable::copy_to_write(std::uint64_t turn) {
  const std::size_t written = turns[latest()] == turn ? latest() : 1 - latest();
  turns[written] = turn;
  return copies[written];
}

void Resources::roll_back() {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, variable] : variables_) std::ranges::replace(variable.turns, turn_, 0U);
  std::erase_if(tables_, [&](const auto& entry) { return entry.second.turn == turn_; });
  std::erase_if(initialisers_, [&](const auto& entry) { return entry.second == turn_; });
}

void Resources::clear() {
  const std::scoped_lock lock(mutex_);
  variables_.clear();
  tables_.clear();
  initialisers_.clear();
  texts_.clear();
}

const OwnedTensor* Resources::variable(std::int32_t key) const {
  const auto found = variables_.find(key);
  if (found == variables_.end()) return nullptr;
  const Variable& variable = found->second;
  return variable.turns[variable.latest()] == 0 ? nullptr : &variable.copies[variable.latest()];
}

void Resources::assign(std::int32_t key, TensorView value) {
  auto found = variables_.find(key);
  if (found == variables_.end()) {
    const std::scoped_lock lock(mutex_);
    found = variables_.try_emplace(key).first;
  }
  OwnedTensor& copy = found->second.copy_to_write(turn_);
  if (value.dtype() != DType::kString && value.type() == copy.view().type()) {
    std::copy_n(value.data(), value.type().bytes(), copy.view().data());
    return;
  }
  const std::scoped_lock lock(mutex_);
  copy.assign(value, budget_);
}

void Resources::assign_zeros(std::int32_t key) {
  const OwnedTensor* present = variable(key);
  if (present == nullptr) return;
  const TensorType type = present->view().type();
  const std::scoped_lock lock(mutex_);
  variables_[key].copy_to_write(turn_).assign_zeros(type, budget_);
}

MutableView Resources::edit(std::int32_t key, const TensorType& type) {
  const std::scoped_lock lock(mutex_);
  Variable& variable = variables_[key];
  const std::size_t latest = variable.latest();
  OwnedTensor& copy = variable.copies[latest];
  if (variable.turns[latest] == 0) {
    copy.assign_zeros(type, budget_);
    variable.turns[latest] = turn_;
  }
  return copy.view();
}

void Resources::set_to_zeros(std::int32_t key) {
  const std::scoped_lock lock(mutex_);
  const auto found = variables_.find(key);
  if (found != variables_.end())
    fill_with_zeros(found->second.copies[found->second.latest()].view());
}

void Resources::forget(std::int32_t key) {
  const std::scoped_lock lock(mutex_);
  variables_.erase(key);
}

const HashTable* Resources::table(std::int32_t key) const {
  const auto found = tables_.find(key);
  return found == tables_.end() ? nullptr : &found->second.contents;
}

void Resources::fill_table(std::int32_t key, TensorView keys, TensorView values) {
  if (tables_.contains(key)) return;
  Table table{HashTable(keys, values, budget_), turn_};
  const std::scoped_lock lock(mutex_);
  tables_.emplace(key, std::move(table));
}

void Resources::note_initialiser(std::uint32_t graph) {
  const std::scoped_lock lock(mutex_);
  initialisers_.emplace(graph, turn_);
}

void Resources::start_texts(std::uint32_t graph) {
  entry_graph_ = graph;
  if (texts_.empty()) return;
  const std::scoped_lock lock(mutex_);
  texts_.erase(graph);
}

std::string_view Resources::keep(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  return texts_.try_emplace(entry_graph_, budget_).first->second.keep(text);
}

}  // namespace neurun::core
