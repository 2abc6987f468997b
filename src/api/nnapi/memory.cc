#include "api/nnapi/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "api/nnapi/compilation.h"
#include "api/nnapi/result.h"
#include "base/checked.h"

namespace neurun::nnapi {

bool Role::operator==(const Role& other) const {
  return direction == other.direction && index == other.index &&
         !compilation.owner_before(other.compilation) &&
         !other.compilation.owner_before(compilation);
}

OperandType MemoryDescriptor::narrowed(OperandType type, const Dimensions& more) const {
  const auto merged = merge(type_.dimensions, more);
  if (!merged) core::fail(ErrorCode::kInvalidArgument, "the dimensions contradict earlier ones");
  type.dimensions = *merged;
  return type;
}

void MemoryDescriptor::add_role(const std::shared_ptr<const Compilation>& compilation,
                                Direction direction, std::uint32_t index, float frequency) {
  require_state(!finished_, "the descriptor has been finished");
  require(compilation->is_ready(), "the compilation has not been finished successfully");
  require(frequency > 0 && frequency <= 1, "the frequency {} is not in (0, 1]", frequency);
  const OperandType& operand = compilation->type_of(direction, index);
  const Role role{compilation, direction, index};
  require(std::ranges::count(roles_, role) == 0, "the descriptor has this role already");
  require(roles_.empty() || operand.same_encoding(type_), "{} differs from an earlier role's {}",
          operand, type_);
  require(operand.is_tensor() || type_.rank() == 0, "a scalar has no dimensions");
  type_ = narrowed(operand, operand.dimensions);
  roles_.push_back(role);
}

void MemoryDescriptor::set_dimensions(std::span<const std::uint32_t> dimensions) {
  require_state(!finished_, "the descriptor has been finished");
  require(roles_.empty() || type_.is_tensor() || dimensions.empty(), "a scalar has no dimensions");
  require(dimensions.size() <= core::Shape::kMaxRank, "the rank is above the limit of {}",
          core::Shape::kMaxRank);
  type_ = narrowed(type_, {dimensions.begin(), dimensions.end()});
}

void MemoryDescriptor::finish() {
  require_state(!finished_, "the descriptor has been finished");
  require(!roles_.empty(), "the descriptor has no role");
  finished_ = true;
}

class Memory::Mapping final : public core::Storage {
 public:
  Mapping(std::size_t size, int protection, int descriptor, std::size_t offset)
      : protection_(protection), lead_(offset % static_cast<std::size_t>(getpagesize())) {
    require(size > 0, "the size is zero");
    require((protection & ~(PROT_READ | PROT_WRITE)) == 0, "{} is not a protection", protection);
    struct stat file{};
    require(fstat(descriptor, &file) == 0, "{} is not an open file descriptor", descriptor);
    // Touching a page past the end of a file would kill the process.
    const auto end = core::checked_cast<off_t>(core::checked_add(offset, size));
    require(!S_ISREG(file.st_mode) || end <= file.st_size, "the file has only {} of {} bytes",
            file.st_size, end);
    auto* start = mmap(nullptr, lead_ + size, protection, MAP_SHARED, descriptor,
                       static_cast<off_t>(offset - lead_));
    if (start == MAP_FAILED) {
      throw Refusal(ANEURALNETWORKS_UNMAPPABLE, std::generic_category().message(errno));
    }
    pages_ = {static_cast<std::byte*>(start), lead_ + size};
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() override { munmap(pages_.data(), pages_.size()); }

  [[nodiscard]] std::span<std::byte> bytes(Direction direction) const {
    const bool is_read = direction == Direction::kInput;
    require((protection_ & (is_read ? PROT_READ : PROT_WRITE)) != 0, "the memory cannot be {}",
            is_read ? "read" : "written");
    return pages_.subspan(lead_);
  }

 private:
  int protection_;
  /// From the page boundary to the caller's offset.
  std::size_t lead_;
  std::span<std::byte> pages_;
};

Memory::Memory(std::size_t size, int protection, int descriptor, std::size_t offset)
    : mapping_(std::make_shared<const Mapping>(size, protection, descriptor, offset)) {}

Memory::Memory(const MemoryDescriptor& descriptor)
    : roles_(descriptor.roles_), type_(descriptor.type_) {
  require_state(descriptor.finished_, "the descriptor has not been finished");
  bytes_.resize(type_.bytes());
}

std::span<std::byte> Memory::region(std::size_t offset, std::size_t length,
                                    Direction direction) const {
  require(!holds_operand(), "a memory from a descriptor can only be bound whole, in its roles");
  const std::span<std::byte> all = mapping_->bytes(direction);
  require(length > 0 && offset <= all.size() && length <= all.size() - offset,
          "{} bytes at offset {} are no part of a memory of {}", length, offset, all.size());
  return all.subspan(offset, length);
}

core::SharedBytes Memory::constant(std::size_t offset, std::size_t length) const {
  return {region(offset, length, Direction::kInput), mapping_};
}

void Memory::check_use(const Role& role, const Dimensions& dimensions) const {
  require(std::ranges::count(roles_, role) != 0, "the memory was not made for this role");
  require(merge(type_.dimensions, dimensions).has_value(), "the memory holds {}", type_);
}

std::span<std::byte> Memory::read(const Dimensions& dimensions) {
  const std::scoped_lock lock(mutex_);
  require(written_.has_value(), "the memory has not been written");
  require(written_ == dimensions, "the memory was written with other dimensions");
  return bytes_;
}

std::span<std::byte> Memory::destination() {
  return type_.is_fully_specified() ? bytes_ : std::span<std::byte>();
}

void Memory::write(const Dimensions& dimensions, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  require(merge(type_.dimensions, dimensions) == dimensions, "the memory holds {}", type_);
  if (bytes.data() != bytes_.data() || bytes.size() != bytes_.size()) {
    bytes_.assign(bytes.begin(), bytes.end());
  }
  written_ = dimensions;
}

void Memory::invalidate() {
  const std::scoped_lock lock(mutex_);
  written_.reset();
}

void Memory::copy_from(Memory& source) {
  if (&source == this) return;
  invalidate();
  Dimensions dimensions = type_.dimensions;
  std::span<const std::byte> from;
  if (source.holds_operand()) {
    require(!holds_operand() || type_.same_encoding(source.type_), "{} cannot be copied to {}",
            source.type_, type_);
    const std::scoped_lock lock(source.mutex_);
    if (!source.written_)
      core::fail(ErrorCode::kInvalidArgument, "the source has not been written");
    dimensions = *source.written_;
    from = source.bytes_;
  } else {
    from = source.mapping_->bytes(Direction::kInput);
  }
  if (!holds_operand() || !source.holds_operand()) {
    const auto to = holds_operand() ? destination() : mapping_->bytes(Direction::kOutput);
    require(to.size() == from.size(), "{} bytes cannot be copied to {}", from.size(), to.size());
    std::memmove(to.data(), from.data(), to.size());
    from = to;
  }
  if (holds_operand()) write(dimensions, from);
}

}  // namespace neurun::nnapi
