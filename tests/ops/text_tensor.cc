#include "ops/text_tensor.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

std::vector<std::string_view> words_of(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

std::vector<std::string_view> words_between(std::string_view text, char open, char close) {
  const std::size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  return words_of(text.substr(start + 1, text.find(close) - start - 1), ',');
}

double real_in(std::string_view word) { return std::stod(std::string(word)); }
std::int64_t integer_in(std::string_view word) { return std::stoll(std::string(word)); }

Quantization parse_quantization(const std::vector<std::string_view>& words) {
  if (words.empty()) return {};
  if (!words[0].starts_with('@')) {
    return {static_cast<float>(real_in(words[0])),
            static_cast<std::int32_t>(integer_in(words.at(1)))};
  }
  Quantization::PerAxis per_axis{
      .axis = static_cast<int>(integer_in(words[0].substr(1))), .scales = {}, .zero_points = {}};
  for (std::size_t i = 1; i < words.size(); ++i)
    per_axis.scales.push_back(static_cast<float>(real_in(words[i])));
  per_axis.zero_points.resize(per_axis.scales.size());
  return {.per_axis = std::make_shared<const Quantization::PerAxis>(per_axis)};
}

TensorType parse_type(std::string_view word) {
  // In the order of DType.
  constexpr std::array<std::string_view, 15> kNames{"f32", "f16", "bf16", "f64", "i8",
                                                    "u8",  "i16", "u16",  "i32", "u32",
                                                    "i64", "u64", "bool", "c64", "str"};
  const auto index =
      std::find(kNames.begin(), kNames.end(), word.substr(0, word.find('['))) - kNames.begin();
  require(index < std::ssize(kNames), "no such type: {}", word);
  TensorType type{static_cast<DType>(index), {}, parse_quantization(words_between(word, '{', '}'))};
  for (const std::string_view extent : words_between(word, '[', ']'))
    type.shape.push_back(integer_in(extent));
  type.check();
  return type;
}

template <class T>
std::vector<T> parse_values(const std::vector<std::string_view>& words, std::size_t count,
                            T (*parse)(std::string_view)) {
  require(words.size() <= count, "there are {} values for {} elements", words.size(), count);
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = words.empty() ? static_cast<T>(i) : parse(words[i % words.size()]);
  return values;
}

}  // namespace

OwnedTensor parse_tensor(std::string_view text) {
  std::vector<std::string_view> words = words_of(text, ' ');
  OwnedTensor tensor(parse_type(words.at(0)));
  words.erase(words.begin());
  const MutableView view = tensor.edit();
  if (view.dtype() == DType::kString) {
    for (std::size_t i = 0; i < view.size(); ++i) view.as<std::string_view>()[i] = words.at(i);
  } else if (view.dtype() == DType::kComplex64) {
    const TensorType parts{DType::kFloat32, {view.shape().elements(), 2}};
    write_reals({parts, view.data()}, parse_values(words, 2 * view.size(), real_in));
  } else if (is_float(view.dtype())) {
    write_reals(view, parse_values(words, view.size(), real_in));
  } else {
    write_integers(view, parse_values(words, view.size(), integer_in));
  }
  return tensor;
}

std::optional<std::vector<OwnedTensor>> run_op(const Op& op, Operands inputs,
                                               std::vector<TensorType> outputs,
                                               std::int64_t most_elements) {
  std::vector<KnownInput> known;
  std::vector<const TensorType*> types;
  std::vector<std::byte*> addresses;
  for (std::optional<OwnedTensor>& input : inputs) {
    types.push_back(input ? &input->type : nullptr);
    addresses.push_back(input ? input->bytes.data() : nullptr);
    known.push_back({types.back(), addresses.back(), input.has_value()});
  }
  for (TensorType& output : outputs) output.shape = Shape::unranked();
  InferContext inference(known, outputs, nullptr);
  op.infer(inference);

  std::vector<OwnedTensor> results;
  results.reserve(outputs.size());
  bool has_work = false;
  for (const TensorType& output : outputs) {
    if (output.shape.elements() > most_elements) return std::nullopt;
    OwnedTensor& result = results.emplace_back(output);
    // Shows up any element that eval() leaves unwritten.
    std::fill(result.bytes.begin(), result.bytes.end(), std::byte{0x5A});
    types.push_back(&result.type);
    addresses.push_back(result.bytes.data());
    has_work = has_work || !result.bytes.empty();
  }
  if (has_work) op.eval(EvalContext(types, addresses, inputs.size(), nullptr));
  return results;
}

}  // namespace neurun::core::ops
