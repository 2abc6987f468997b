#include "api/tflite_c/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/checked.h"
#include "base/error.h"

namespace neurun::tflite_c {
namespace {

/// TensorFlow Lite's, which programs rely on for their own vector loads.
constexpr std::size_t kAlignment = 64;

constexpr std::array<std::pair<DType, TfLiteType>, 15> kTypes{
    {{DType::kFloat32, kTfLiteFloat32},
     {DType::kFloat16, kTfLiteFloat16},
     {DType::kBFloat16, kTfLiteBFloat16},
     {DType::kFloat64, kTfLiteFloat64},
     {DType::kInt8, kTfLiteInt8},
     {DType::kUInt8, kTfLiteUInt8},
     {DType::kInt16, kTfLiteInt16},
     {DType::kUInt16, kTfLiteUInt16},
     {DType::kInt32, kTfLiteInt32},
     {DType::kUInt32, kTfLiteUInt32},
     {DType::kInt64, kTfLiteInt64},
     {DType::kUInt64, kTfLiteUInt64},
     {DType::kBool, kTfLiteBool},
     {DType::kComplex64, kTfLiteComplex64},
     {DType::kString, kTfLiteString}}};

template <class CArray>
CArray* fill_c_array(std::vector<int>& storage, const auto& elements, auto&& to_word) {
  storage.assign(1, static_cast<int>(elements.size()));
  for (const auto element : elements) storage.push_back(to_word(element));
  return reinterpret_cast<CArray*>(storage.data());
}

TfLiteIntArray* fill_int_array(std::vector<int>& storage, const auto& elements) {
  return fill_c_array<TfLiteIntArray>(storage, elements,
                                      [](auto value) { return static_cast<int>(value); });
}

}  // namespace

TfLiteType c_type_of(DType dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &std::pair<DType, TfLiteType>::first);
  return found == kTypes.end() ? kTfLiteNoType : found->second;
}

std::size_t byte_size(TfLiteType type, std::span<const std::int64_t> shape) {
  const auto* found = std::ranges::find(kTypes, type, &std::pair<DType, TfLiteType>::second);
  core::require(found != kTypes.end(), "a tensor cannot have the type {}", TfLiteTypeGetName(type));
  std::size_t size = type == kTfLiteString ? 0 : size_of(found->first);
  for (const std::int64_t extent : shape) {
    core::require(
        extent >= 0 && std::in_range<int>(extent) && !__builtin_mul_overflow(size, extent, &size),
        "a tensor cannot have the shape {}", format_dims(shape));
  }
  return size;
}

TfLiteIntArray* new_int_array(std::span<const std::int64_t> elements) {
  TfLiteIntArray* array = TfLiteIntArrayCreate(static_cast<int>(elements.size()));
  if (array == nullptr) throw std::bad_alloc();
  std::ranges::transform(elements, &array->data[0],
                         [](auto each) { return static_cast<int>(each); });
  return array;
}

Tensor::Tensor(const TensorInfo& info) : TfLiteTensor{}, dtype_(info.dtype), name_(info.name) {
  type = c_type_of(dtype_);
  name = name_.c_str();
  allocation_type = holds_strings() ? kTfLiteDynamic : kTfLiteArenaRw;
  allocation = static_cast<TfLiteTensor*>(this);
  buffer_handle = -1;
  dims_signature = fill_int_array(dims_signature_, info.shape_signature);

  const auto& [scales, zero_points, axis] = info.quantization;
  if (scales.size() == 1) params = {scales[0], zero_points[0]};
  affine_ = {fill_c_array<TfLiteFloatArray>(scales_, scales,
                                            [](float scale) { return std::bit_cast<int>(scale); }),
             fill_int_array(zero_points_, zero_points), axis};
  if (!scales.empty()) quantization = {kTfLiteAffineQuantization, &affine_};
  reshape(info.shape);
}

Tensor::~Tensor() {
  forget_memory_if_replaced();
  TfLiteIntArrayFree(dims);
}

void Tensor::forget_memory_if_replaced() {
  if (!holds_strings() || allocation_type == kTfLiteDynamic) return;
  std::ignore = memory_.release();
  capacity_ = 0;
}

void Tensor::reshape(std::span<const std::int64_t> shape) {
  const std::size_t size = byte_size(type, shape);
  shape_.assign(shape.begin(), shape.end());
  TfLiteIntArrayFree(std::exchange(dims, new_int_array(shape_)));
  bytes = size;
  data.data = nullptr;
}

void Tensor::allocate() {
  if (data.data == nullptr) set_byte_size(bytes);
}

void Tensor::set_byte_size(std::size_t size) {
  forget_memory_if_replaced();
  if (size > capacity_ || !memory_) {
    const std::size_t padded = (size / kAlignment + 1) * kAlignment;
    decltype(memory_) larger(
        padded < size ? nullptr : static_cast<std::byte*>(std::aligned_alloc(kAlignment, padded)),
        std::free);
    if (!larger) throw std::bad_alloc();
    std::memset(larger.get(), 0, padded);
    if (data.data != nullptr) std::memcpy(larger.get(), data.data, std::min(bytes, size));
    memory_ = std::move(larger);
    capacity_ = size;
  }
  bytes = size;
  data.data = memory_.get();
  if (holds_strings()) allocation_type = kTfLiteDynamic;
}

void Tensor::point_at_constant(std::span<const std::byte> constant) {
  allocation_type = kTfLiteMmapRo;
  data.raw_const = reinterpret_cast<const char*>(constant.data());
}

TensorRef Tensor::numbers() const { return {dtype_, shape_, {memory_.get(), bytes}}; }

std::vector<std::string_view> Tensor::strings() const {
  const std::string_view packed(data.raw_const, bytes);
  const auto word = [&](std::size_t index) -> std::size_t {
    std::uint32_t value = 0;
    core::require((index + 1) * sizeof value <= packed.size(), "the strings of {} are cut short",
                  core::quote(name_));
    std::memcpy(&value, &packed[index * sizeof value], sizeof value);
    return value;
  };
  std::vector<std::string_view> strings;
  for (std::size_t i = 1, count = word(0); i <= count; ++i) {
    core::require(word(i) <= word(i + 1) && word(i + 1) <= packed.size(),
                  "string {} lies outside {}", i - 1, core::quote(name_));
    strings.push_back(packed.substr(word(i), word(i + 1) - word(i)));
  }
  return strings;
}

void Tensor::pack(std::span<const std::string_view> strings) {
  std::vector<std::int32_t> words{core::checked_cast<std::int32_t>(strings.size())};
  std::size_t end = (strings.size() + 2) * sizeof(std::int32_t);
  words.push_back(core::checked_cast<std::int32_t>(end));
  for (const std::string_view text : strings) {
    words.push_back(core::checked_cast<std::int32_t>(end += text.size()));
  }
  set_byte_size(end);
  std::memcpy(data.raw, words.data(), words.size() * sizeof(std::int32_t));
  for (std::size_t i = 0; i < strings.size(); ++i) {
    std::ranges::copy(strings[i], data.raw + words[i + 1]);
  }
}

void Tensor::take(const TensorRef& result) {
  if (!std::ranges::equal(result.shape, shape_)) reshape(result.shape);
  if (holds_strings()) {
    pack(result.as<std::string_view>());
    return;
  }
  allocate();
  if (result.bytes.data() != memory_.get())
    std::copy_n(result.bytes.data(), result.bytes.size(), memory_.get());
}

}  // namespace neurun::tflite_c
