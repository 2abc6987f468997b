// Writing a kernel's source: sizes as macros, generated functions, and files of the library.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/kernel.h"
#include "backends/gpu/lowering/size.h"
#include "base/error.h"

namespace neurun::core::gpu {

/// The widest access. Every tensor starts at a multiple of it, and so does every row with a pitch.
inline constexpr Index kVectorBytes = 16;

/// A stored type of library/common.cl.
struct Element {
  std::string_view name;
  Index size;
  /// What kernels compute it in.
  std::string_view computed;

  bool operator==(const Element&) const = default;
};

inline constexpr Element kF32{"f32", 4, "float"};
inline constexpr Element kF16{"f16", 2, "float"};
inline constexpr Element kI8{"i8", 1, "int"};
inline constexpr Element kI32{"i32", 4, "int"};

/// Nothing for a type that kernels do not handle.
std::optional<Element> element_of(DType dtype);

/// A tensor as a kernel finds it. Indexes count elements as if it were dense.
struct Tensor {
  Argument argument;
  Element element;
  /// Elements in a row, and from one row to the next.
  Size row = 1;
  Size pitch = 1;

  [[nodiscard]] bool is_dense() const { return pitch.value == row.value; }
  /// The element's place in memory, as an expression.
  [[nodiscard]] std::string place_of(std::string_view index) const;
};

/// The largest power of two, up to `most`, that divides `count`.
Index widest_dividing(Size count, Index most);
/// An expression with exactly this value.
std::string literal(float value);

class Source {
 public:
  Source(const Abilities& abilities, Programs& programs)
      : abilities_(abilities), programs_(programs) {
    body_.reserve(kUsualLength);
  }

  void define(std::string_view name, std::string_view text);
  /// As an int. A bool becomes 0 or 1.
  void define(std::string_view name, Index number);
  /// As a uint. If it may be open, no `#if` may read it.
  /// A template, so that no text is taken for true.
  void define(std::string_view name, std::same_as<bool> auto holds) {
    define(name, Index{holds ? 1 : 0});
  }
  void define(std::string_view name, Size size) { define(name, to_string(size)); }

  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    add_formatted(format, fmt::make_format_args(args...));
  }
  void add(std::string_view text) { body_.append(text) += '\n'; }
  /// A file of the library.
  void include(std::string_view file);

  /// Its name in the source.
  std::string buffer(const Argument& argument);
  /// An expression for one element of a dense tensor.
  std::string lookup(const Tensor& table, std::string_view index);

  /// Both write statements that move `width` elements, from an index that is a multiple of that.
  void load(const Tensor& tensor, Index width, std::string_view to, std::string_view index);
  void store(const Tensor& tensor, Index width, std::string_view from, std::string_view index);

  /// Both write a function `name(PARAMETERS, index, values)`. A reader takes off the zero point.
  void add_reader(std::string_view name, const Tensor& tensor, Index width, int zero_point = 0);
  void add_writer(std::string_view name, const Tensor& tensor, Index width);

  /// For a source that has its KERNEL.
  [[nodiscard]] Launch launch(const Grid& grid) &&;
  /// For one whose KERNEL gives each thread `width` of `count` elements. It defines COUNT.
  [[nodiscard]] Launch launch_over(Size count, Index width) &&;
  /// For one that has WIDTH, and element() as library/map.cl wants it.
  [[nodiscard]] Launch map(Size count, Index width) &&;

 private:
  static constexpr std::size_t kUsualLength = 4000;

  void add_formatted(fmt::string_view format, fmt::format_args args);
  /// With the files, and with names for the arguments.
  [[nodiscard]] std::string whole_text(const Grid& grid) const;
  void move(std::string_view macro, const Tensor& tensor, Index width, std::string_view values,
            std::string_view index);

  const Abilities& abilities_;
  Programs& programs_;
  std::vector<Argument> arguments_;
  /// A mark stands for each file. A new plan mostly finds its programs by this alone.
  std::string body_;
  std::vector<std::string_view> files_;
};

}  // namespace neurun::core::gpu
