#include "backends/gpu/lowering/source.h"

#include <kernel_library.h>

#include <algorithm>
#include <bit>

#include "base/rounding.h"

namespace neurun::core::gpu {

std::optional<Element> element_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return kF32;
    case DType::kFloat16:
      return kF16;
    case DType::kInt8:
      return Element{"i8", 1, "int"};
    case DType::kUInt8:
      return Element{"u8", 1, "int"};
    case DType::kBool:
      return Element{"flag", 1, "int"};
    case DType::kInt16:
      return Element{"i16", 2, "int"};
    case DType::kUInt16:
      return Element{"u16", 2, "int"};
    case DType::kInt32:
      return kI32;
    case DType::kInt64:
      return Element{"i64", 8, "i64"};
    default:
      return std::nullopt;
  }
}

std::string Tensor::place_of(std::string_view index) const {
  if (pitch == row) return std::string(index);
  return fmt::format("(({0}) / {1}u * {2}u + ({0}) % {1}u)", index, row, pitch);
}

Index widest_dividing(Index count, Index most) {
  while (count % most != 0) most /= 2;
  return most;
}

std::string literal(float value) {
  return fmt::format("as_float({:#x}u)", std::bit_cast<std::uint32_t>(value));
}

std::string Source::buffer(const Argument& argument) {
  const auto index = std::ranges::find(arguments_, argument) - arguments_.begin();
  if (index == std::ssize(arguments_)) arguments_.push_back(argument);
  return fmt::format("buffer{}", index);
}

std::string Source::lookup(const Tensor& table, std::string_view index) {
  return fmt::format("WIDEN_{0}(((GLOBAL const {0}*){1})[{2}])", table.element.name,
                     buffer(table.argument), table.place_of(index));
}

void Source::move(std::string_view macro, const Tensor& tensor, Index width,
                  std::string_view values, std::string_view index) {
  const Index piece = std::min(width, kVectorBytes / tensor.element.size);
  for (Index first = 0; first < width; first += piece) {
    line("  {}({}, {}, raw{}, {} + {}, {}, {})", macro, tensor.element.name, piece,
         piece * tensor.element.size, values, first, buffer(tensor.argument),
         tensor.place_of(fmt::format("{} + {}", index, first)));
  }
}

void Source::load(const Tensor& tensor, Index width, std::string_view to, std::string_view index) {
  move("LOAD", tensor, width, to, index);
}

void Source::store(const Tensor& tensor, Index width, std::string_view from,
                   std::string_view index) {
  move("STORE", tensor, width, from, index);
}

void Source::add_reader(std::string_view name, const Tensor& tensor, Index width, int zero_point) {
  line("DEVICE void {}(PARAMETERS, uint i, {}* values) {{", name, tensor.element.computed);
  load(tensor, width, "values", "i");
  if (zero_point != 0) line("  EACH(j, {}) values[j] -= {};", width, zero_point);
  add("}");
}

void Source::add_writer(std::string_view name, const Tensor& tensor, Index width) {
  line("DEVICE void {}(PARAMETERS, uint i, const {}* values) {{", name, tensor.element.computed);
  store(tensor, width, "values", "i");
  add("}");
}

Launch Source::launch(const Grid& grid) && {
  std::string entry;
  std::string parameters;
  std::string names;
  std::string opening;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    const bool is_constant = arguments_[i].kind == Argument::Kind::kConstant;
    const std::string_view comma = i == 0 ? "" : ", ";
    entry += fmt::format("{}{}(buffer{})", comma, is_constant ? "CONSTANT" : "BUFFER", i);
    parameters += fmt::format("{}GLOBAL {}uchar* buffer{}", comma, is_constant ? "const " : "", i);
    names += fmt::format("{}buffer{}", comma, i);
    opening += fmt::format(" OPEN(buffer{})", i);
  }
  std::string text = fmt::format(
      "#define CAPABILITY {}\n#define THREADS {}\n#define LOCAL_BYTES {}\n#define ENTRY {}\n"
      "#define PARAMETERS {}\n#define ARGUMENTS {}\n#define OPEN_ALL{}\n{}{}{}",
      abilities_.capability, grid.threads, grid.local_bytes, entry, parameters, names, opening,
      abilities_.language == Language::kCuda ? library::prelude_cuda : library::prelude_opencl,
      library::common, body_);
  return {.program = programs_.slot_for(std::move(text)),
          .grid = grid,
          .arguments = std::move(arguments_)};
}

Launch Source::launch_over(Index count, Index width) && {
  const Index threads = std::min<Index>(abilities_.most_threads, 128);
  return std::move(*this).launch({.groups = ceil_div(count, threads * width),
                                  .threads = threads,
                                  .count = static_cast<std::uint32_t>(count)});
}

Launch Source::map(Index count, Index width) && {
  add(library::map);
  return std::move(*this).launch_over(count, width);
}

}  // namespace neurun::core::gpu
