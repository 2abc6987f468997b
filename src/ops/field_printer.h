#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace neurun::core {

/// Writes the attributes that a struct's fields() lists. An attribute is a number, a string, a
/// type with to_string() (every enum needs one), an optional, a range, or a struct with fields().
class FieldPrinter {
 public:
  template <class T>
  static std::string print(const T& attributes) {
    FieldPrinter printer;
    if constexpr (requires { attributes.fields(printer); }) attributes.fields(printer);
    return printer.text_;
  }

  template <class T>
  void operator()(std::string_view name, const T& value) {
    begin_field(name);
    write(value);
  }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::integral<T>) {
      write_integer(static_cast<std::int64_t>(value));
    } else if constexpr (std::floating_point<T>) {
      write_real(static_cast<float>(value));
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      write_string(value);
    } else if constexpr (requires { to_string(value); }) {
      text_ += to_string(value);
    } else if constexpr (requires { value.has_value(); }) {
      value.has_value() ? write(*value) : write_none();
    } else if constexpr (requires { value.begin(); }) {
      text_ += '[';
      for (const auto& element : value) {
        if (text_.back() != '[') text_ += ',';
        write(element);
      }
      text_ += ']';
    } else {
      text_ += '{';
      value.fields(*this);
      text_ += '}';
    }
  }

  void begin_field(std::string_view name);
  void write_integer(std::int64_t value);
  void write_real(float value);
  void write_string(std::string_view value);
  void write_none();

  std::string text_;
};

}  // namespace neurun::core
