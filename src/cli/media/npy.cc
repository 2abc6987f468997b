#include "cli/media/npy.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/media/files.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kVersionEnd = kMagic.size() + 2;

struct TypeCode {
  DType dtype;
  std::string_view code;
};
constexpr std::array<TypeCode, 13> kTypeCodes{{{DType::kFloat16, "f2"},
                                               {DType::kFloat32, "f4"},
                                               {DType::kFloat64, "f8"},
                                               {DType::kInt8, "i1"},
                                               {DType::kInt16, "i2"},
                                               {DType::kInt32, "i4"},
                                               {DType::kInt64, "i8"},
                                               {DType::kUInt8, "u1"},
                                               {DType::kUInt16, "u2"},
                                               {DType::kUInt32, "u4"},
                                               {DType::kUInt64, "u8"},
                                               {DType::kBool, "b1"},
                                               {DType::kComplex64, "c8"}}};

/// Removes `size` bytes from the front of `rest`.
std::string_view take(std::string_view& rest, std::size_t size) {
  if (rest.size() < size) refuse("the .npy file is cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::string_view take_header(std::string_view& rest) {
  const int version = static_cast<unsigned char>(take(rest, kVersionEnd)[kMagic.size()]);
  if (version < 1 || version > 3) refuse("version {} of .npy is unknown", version);
  const std::string_view digits = take(rest, version == 1 ? 2 : 4);
  return take(rest, little_endian(digits));
}

/// A value of the header, which is a Python dictionary: from its first character up to any of
/// `ends`.
std::string_view header_field(std::string_view header, std::string_view key, const char* ends) {
  const std::size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  const std::size_t end =
      start == std::string_view::npos ? start : header.find_first_of(ends, start + 1);
  if (end == std::string_view::npos) refuse("the .npy header has no {}", key);
  return header.substr(start, end - start);
}

Dims parse_shape(std::string_view text) {
  Dims shape;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of("(, "), text.size()));
    if (text.empty()) return shape;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc{} || shape.back() < 0) refuse("the .npy header has a malformed shape");
    text = {end, text.end()};
  }
}

std::size_t byte_size(DType dtype, const Dims& shape) {
  std::size_t size = size_of(dtype);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size)) refuse("the .npy file's shape is too large");
  }
  return size;
}

void swap_byte_order(NpyArray& array) {
  const std::size_t word = array.dtype == DType::kComplex64 ? sizeof(float) : size_of(array.dtype);
  for (std::size_t i = 0; i < array.bytes.size(); i += word) {
    std::reverse(&array.bytes[i], &array.bytes[i + word]);
  }
}

void make_row_major(NpyArray& array) {
  const std::string columns = array.bytes;
  const std::size_t size = size_of(array.dtype);
  for (std::size_t from = 0; from * size < columns.size(); ++from) {
    std::size_t rest = from;
    std::size_t to = 0;
    for (const std::int64_t signed_extent : array.shape) {
      const auto extent = static_cast<std::size_t>(signed_extent);
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::copy_n(&columns[from * size], size, &array.bytes[to * size]);
  }
}

std::string header_of(const TensorRef& tensor) {
  check_npy_holds(tensor.dtype);
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype, &TypeCode::dtype);
  std::string extents;
  for (const std::int64_t extent : tensor.shape) extents += fmt::format("{},", extent);
  std::string text =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type->code, extents);
  constexpr std::size_t kAlignment = 64;
  text.append(kAlignment - 1 - (kVersionEnd + 2 + text.size()) % kAlignment, ' ') += '\n';
  const std::array<char, 4> version_and_size{1, 0, static_cast<char>(text.size()),
                                             static_cast<char>(text.size() >> 8U)};
  return std::string(kMagic).append(version_and_size.data(), version_and_size.size()) + text;
}

}  // namespace

bool is_npy(std::string_view contents) { return contents.starts_with(kMagic); }

NpyArray parse_npy(std::string_view contents) {
  const std::string_view header = take_header(contents);
  const std::string_view description = header_field(header, "descr", "'\"").substr(1);
  const auto* type = std::ranges::find_if(kTypeCodes, [&](const TypeCode& known) {
    return description.size() == 3 && description.ends_with(known.code);
  });
  if (type == kTypeCodes.end()) {
    refuse("the .npy file holds '{}', not plain numbers", printable(description));
  }

  NpyArray array{type->dtype, parse_shape(header_field(header, "shape", ")")), {}};
  array.bytes = take(contents, byte_size(array.dtype, array.shape));
  if (!contents.empty()) refuse("the .npy file has {} bytes after its array", contents.size());
  if (description[0] == '>') swap_byte_order(array);
  if (header_field(header, "fortran_order", ",}").starts_with("True")) make_row_major(array);
  return array;
}

void check_npy_holds(DType dtype) {
  if (std::ranges::count(kTypeCodes, dtype, &TypeCode::dtype) == 0) {
    refuse("{} cannot be written as .npy", to_string(dtype));
  }
}

std::string to_npy(const TensorRef& tensor) {
  return header_of(tensor).append(reinterpret_cast<const char*>(tensor.bytes.data()),
                                  tensor.bytes.size());
}

}  // namespace neurun::cli
