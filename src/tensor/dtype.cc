#include "tensor/dtype.h"

#include <array>
#include <limits>

namespace neurun {
namespace {

enum class Family : std::uint8_t { kFloat, kInteger, kOther };

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
  Family family;
  core::IntegerRange range{0, 0};
};

template <class T>
constexpr DTypeFacts integer(std::string_view name) {
  using Limits = std::numeric_limits<T>;
  return {name, sizeof(T), Family::kInteger, {Limits::min(), Limits::max()}};
}

// In the order of DType.
constexpr std::array kFacts{
    DTypeFacts{"float32", 4, Family::kFloat},
    DTypeFacts{"float16", 2, Family::kFloat},
    DTypeFacts{"bfloat16", 2, Family::kFloat},
    DTypeFacts{"float64", 8, Family::kFloat},
    integer<std::int8_t>("int8"),
    integer<std::uint8_t>("uint8"),
    integer<std::int16_t>("int16"),
    integer<std::uint16_t>("uint16"),
    integer<std::int32_t>("int32"),
    integer<std::uint32_t>("uint32"),
    integer<std::int64_t>("int64"),
    DTypeFacts{"uint64", 8, Family::kInteger, {0, std::numeric_limits<std::int64_t>::max()}},
    DTypeFacts{"bool", 1, Family::kOther, {0, 1}},
    DTypeFacts{"complex64", 8, Family::kOther},
    DTypeFacts{"string", sizeof(std::string_view), Family::kOther},
};

const DTypeFacts& facts(DType dtype) { return kFacts.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::string_view to_string(DType dtype) { return facts(dtype).name; }
std::size_t size_of(DType dtype) { return facts(dtype).size; }

namespace core {

bool is_float(DType dtype) { return facts(dtype).family == Family::kFloat; }
bool is_integer(DType dtype) { return facts(dtype).family == Family::kInteger; }
IntegerRange range_of(DType dtype) { return facts(dtype).range; }

}  // namespace core
}  // namespace neurun
