#include "ops/field_printer.h"

#include "base/error.h"

namespace neurun::core {

void FieldPrinter::begin_field(std::string_view name) {
  if (!text_.empty() && text_.back() != '{') text_ += ' ';
  text_ += name;
  text_ += '=';
}

void FieldPrinter::write_integer(std::int64_t value) { text_ += std::to_string(value); }
void FieldPrinter::write_real(float value) { text_ += fmt::format("{}", value); }
void FieldPrinter::write_string(std::string_view value) { text_ += quote(value); }
void FieldPrinter::write_none() { text_ += "none"; }

}  // namespace neurun::core
