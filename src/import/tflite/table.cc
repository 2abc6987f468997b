#include "import/tflite/table.h"

#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "import/limits.h"

namespace neurun::core::tflite {
namespace {

constexpr std::size_t kOffsetSize = sizeof(flatbuffers::uoffset_t);

const std::uint8_t* as_flat(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}

flatbuffers::voffset_t vtable_entry(int slot) {
  return static_cast<flatbuffers::voffset_t>(4 + (2 * slot));
}

// In a file of more than 2 GB the FlatBuffer comes first, and the weights follow it.
flatbuffers::Verifier verifier_of(const FlatFile& file) {
  const std::size_t size = std::min<std::size_t>(file.bytes().size(), INT32_MAX - 1);
  return flatbuffers::Verifier(as_flat(file.start()), size, {.check_alignment = false});
}

void require_inside(bool verified, const FlatFile& file) {
  require(verified, "the file is truncated or damaged: it refers to data outside its {} bytes",
          file.bytes().size());
}

const std::byte* follow(const FlatFile& file, const std::byte* offset) {
  const auto position = static_cast<std::size_t>(offset - file.start());
  file.fetch(offset, kOffsetSize);
  const flatbuffers::uoffset_t distance = verifier_of(file).VerifyOffset(position);
  require_inside(distance != 0, file);
  return offset + distance;
}

/// A table starts with the distance back to its vtable, which starts with its own size.
void fetch_vtable(const FlatFile& file, const std::byte* table) {
  const auto number_at = [&](std::int64_t position, auto number) {
    file.fetch(position, sizeof number);
    const bool is_inside = position >= 0 && position + sizeof number <= file.bytes().size();
    if (is_inside) std::memcpy(&number, file.start() + position, sizeof number);
    return number;
  };
  const std::int64_t position = table - file.start();
  const std::int64_t vtable = position - number_at(position, flatbuffers::soffset_t{});
  file.fetch(vtable, number_at(vtable, flatbuffers::voffset_t{}));
}

}  // namespace

FlatFile::FlatFile(SharedBytes bytes)
    : bytes_(std::move(bytes)),
      start_(bytes_.data(0, 0)),
      allowance_(limits::copied_bytes(bytes_.size())) {}

Table FlatFile::root() const { return {*this, start_}; }

void FlatFile::fetch(std::int64_t position, std::size_t size) const {
  const auto offset = static_cast<std::size_t>(position);
  if (offset >= bytes_.size()) return;
  static_cast<void>(bytes_.data(offset, std::min(size, bytes_.size() - offset)));
}

void FlatFile::charge(std::size_t size) const {
  require(size <= allowance_, "the file repeats its own contents past the limit of {} bytes",
          limits::copied_bytes(bytes_.size()));
  allowance_ -= size;
}

Table::Table(const FlatFile& file, const std::byte* offset)
    : file_(&file), start_(follow(file, offset)) {
  fetch_vtable(file, start_);
  require_inside(verifier_of(file).VerifyTableStart(as_flat(start_)), file);
}

Table Table::noting_reads(Slots& read) const {
  Table noting = *this;
  noting.read_ = &read;
  return noting;
}

void Table::pass_over(std::initializer_list<int> slots) const {
  if (read_ == nullptr) return;
  for (const int slot : slots) read_->set(static_cast<std::size_t>(slot));
}

std::optional<int> Table::stored_from(int first) const {
  if (!is_present()) return std::nullopt;
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(start_);
  const int slots = (flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable()) - 4) / 2;
  for (int slot = first; slot < slots; ++slot) {
    if (table->CheckField(vtable_entry(slot))) return slot;
    file_->charge(1);
  }
  return std::nullopt;
}

void Table::refuse_later_fields(int known, std::string_view name) const {
  if (const std::optional<int> slot = stored_from(known)) {
    fail(ErrorCode::kUnsupported, "field {} of {} is set, which is newer than this neurun", *slot,
         name);
  }
}

const std::byte* Table::field(int slot, std::size_t size) const {
  if (!is_present()) return nullptr;
  pass_over({slot});
  const flatbuffers::voffset_t offset =
      reinterpret_cast<const flatbuffers::Table*>(start_)->GetOptionalFieldOffset(
          vtable_entry(slot));
  if (offset == 0) return nullptr;
  require_inside(verifier_of(*file_).VerifyFieldStruct(as_flat(start_), offset, size, 1), *file_);
  file_->fetch(start_ + offset, size);
  return start_ + offset;
}

std::span<const std::byte> Table::elements(int slot, std::size_t size) const {
  const std::byte* offset = field(slot, kOffsetSize);
  if (offset == nullptr) return {};
  const std::byte* vector = follow(*file_, offset);
  std::size_t end = 0;
  file_->fetch(vector, kOffsetSize);
  require_inside(verifier_of(*file_).VerifyVectorOrString(as_flat(vector), size, &end), *file_);
  return {vector + kOffsetSize, file_->start() + end};
}

std::span<const std::byte> Table::charged_elements(int slot, std::size_t size) const {
  const std::span<const std::byte> stored = elements(slot, size);
  if (stored.empty()) return stored;
  file_->charge(stored.size());
  file_->fetch(stored.data(), stored.size());
  return stored;
}

std::string_view Table::string(int slot) const {
  const std::span<const std::byte> stored = charged_elements(slot, 1);
  return {reinterpret_cast<const char*>(stored.data()), stored.size()};
}

SharedBytes Table::blob(int slot) const {
  const std::span<const std::byte> stored = elements(slot, 1);
  if (stored.empty()) return {};
  const SharedBytes& whole = file_->bytes();
  return whole.slice(static_cast<std::size_t>(stored.data() - file_->start()), stored.size());
}

Table Table::table(int slot) const {
  const std::byte* offset = field(slot, kOffsetSize);
  return offset == nullptr ? Table() : Table(*file_, offset);
}

std::vector<Table> Table::tables(int slot) const {
  const std::span<const std::byte> offsets = charged_elements(slot, kOffsetSize);
  std::vector<Table> found;
  found.reserve(offsets.size() / kOffsetSize);
  for (std::size_t at = 0; at < offsets.size(); at += kOffsetSize) {
    found.push_back({*file_, &offsets[at]});
  }
  return found;
}

}  // namespace neurun::core::tflite
