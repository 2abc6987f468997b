#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "import/format.h"
#include "import/tflite/operator.h"

namespace neurun::core::tflite {

/// A file's list of the kinds of operator in it, each with the way to import it.
class OperatorCodes {
 public:
  struct Code {
    std::string name;
    bool custom = false;
    /// Only for messages: the options and the types say what a new version has added.
    std::int32_t version = 1;
    /// Empty if the operator is not supported.
    std::function<void(OperatorImport&)> import{};
  };

  /// `custom_ops` outlives this.
  OperatorCodes(std::span<const Table> tables, bool circle, const CustomOps& custom_ops);

  [[nodiscard]] const Code& of(const Table& op) const;

 private:
  std::vector<Code> codes_;
};

/// For messages.
std::string to_string(const OperatorCodes::Code& code);

}  // namespace neurun::core::tflite
