#include "backends/gpu/lowering/source.h"

#include <fmt/format.h>
#include <kernel_library.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

constexpr char kFileMark = '@';
constexpr std::size_t kUsualNumbers = 32;

/// Leaves only their marks in the text.
std::vector<std::uint32_t> take_numbers(std::string& text) {
  std::vector<std::uint32_t> numbers;
  std::size_t kept = text.find(kArgumentMark);
  if (kept == std::string::npos) return numbers;
  numbers.reserve(kUsualNumbers);
  const char* const end = text.data() + text.size();
  for (const char* mark = &text[kept]; mark != end;) {
    const char* rest = std::from_chars(mark + 1, end, numbers.emplace_back()).ptr;
    mark = text.data() + std::min(text.find(kArgumentMark, rest - text.data()), text.size());
    text[kept++] = kArgumentMark;
    kept = std::copy(rest, mark, &text[kept]) - text.data();
  }
  text.resize(kept);
  return numbers;
}

template <class T>
void append_bytes(std::string& text, const T& value) {
  text.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace

std::optional<Element> element_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return kF32;
    case DType::kFloat16:
      return kF16;
    case DType::kInt8:
      return kI8;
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
  if (is_dense()) return std::string(index);
  return fmt::format("(({0}) / {1} * {2} + ({0}) % {1})", index, row, pitch);
}

Index widest_dividing(Size count, Index most) {
  while (count.unit % most != 0) most /= 2;
  return most;
}

std::string literal(float value) {
  return fmt::format("as_float({:#x}u)", std::bit_cast<std::uint32_t>(value));
}

void Source::define(std::string_view name, std::string_view text) {
  body_.append("#define ").append(name) += ' ';
  add(text);
}

void Source::define(std::string_view name, Index number) {
  const fmt::format_int digits(number);
  define(name, std::string_view(digits.data(), digits.size()));
}

void Source::add_formatted(fmt::string_view format, fmt::format_args args) {
  fmt::memory_buffer text;
  fmt::vformat_to(fmt::appender(text), format, args);
  add({text.data(), text.size()});
}

void Source::include(std::string_view file) {
  body_ += kFileMark;
  files_.push_back(file);
}

std::string Source::buffer(const Argument& argument) {
  const auto index = std::ranges::find(arguments_, argument) - arguments_.begin();
  if (index == std::ssize(arguments_)) arguments_.push_back(argument);
  return "buffer" + std::to_string(index);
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
         tensor.place_of(first == 0 ? index : fmt::format("{} + {}", index, first)));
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
  if (zero_point != 0) line("  EACH(j, {}) values[j] -= {};", width, passed(zero_point));
  add("}");
}

void Source::add_writer(std::string_view name, const Tensor& tensor, Index width) {
  line("DEVICE void {}(PARAMETERS, uint i, const {}* values) {{", name, tensor.element.computed);
  store(tensor, width, "values", "i");
  add("}");
}

std::string Source::whole_text(const Grid& grid) const {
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
  std::string body;
  auto file = files_.begin();
  for (int numbers = 0; const char letter : body_) {
    if (letter == kFileMark) {
      body += *file++;
    } else if (letter == kArgumentMark) {
      const std::string name = fmt::format("number{}", numbers++);
      entry += ", uint " + name;
      parameters += ", uint " + name;
      names += ", " + name;
      body += name;
    } else {
      body += letter;
    }
  }
  return fmt::format(
      "#define CAPABILITY {}\n#define THREADS {}\n#define LOCAL_BYTES {}\n#define ENTRY {}\n"
      "#define PARAMETERS {}\n#define ARGUMENTS {}\n#define OPEN_ALL{}\n{}{}{}",
      abilities_.capability, grid.threads, grid.local_bytes, entry, parameters, names, opening,
      abilities_.language == Language::kCuda ? library::prelude_cuda : library::prelude_opencl,
      library::common, body);
}

Launch Source::launch(const Grid& grid) && {
  std::vector<std::uint32_t> numbers = take_numbers(body_);
  const std::size_t length = body_.size();
  for (const Argument& argument : arguments_) {
    body_ += argument.kind == Argument::Kind::kConstant ? 'c' : 'b';
  }
  for (const std::string_view file : files_) append_bytes(body_, file.data());
  append_bytes(body_, std::array{grid.threads, grid.local_bytes});
  std::shared_ptr<ProgramSlot> program = programs_.slot_for(body_, [&] {
    body_.resize(length);
    return whole_text(grid);
  });
  return {.program = std::move(program),
          .grid = grid,
          .arguments = std::move(arguments_),
          .numbers = std::move(numbers)};
}

Launch Source::launch_over(Size count, Index width) && {
  const Index threads = std::min<Index>(abilities_.most_threads, 128);
  body_.insert(0, "#define COUNT " + to_string(Size::open(count.value)) + "\n");
  return std::move(*this).launch({ceil_div(count.value, threads * width), threads});
}

Launch Source::map(Size count, Index width) && {
  include(library::map);
  return std::move(*this).launch_over(count, width);
}

}  // namespace neurun::core::gpu
