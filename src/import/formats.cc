#include <array>
#include <string>

#include "base/error.h"
#include "import/foreign.h"
#include "import/format.h"
#include "import/litertlm/format.h"
#include "import/nnpackage/format.h"
#include "import/onnx/format.h"
#include "import/tflite/format.h"

namespace neurun::core {

const Format& format_of(const ModelSource& source) {
  const std::array formats = {
      &tflite::format(),
      &litertlm::format(),
      &onnx::format(),
      &nnpackage::format(),
  };
  for (const Format* format : formats) {
    if (format->recognizes(source)) return *format;
  }
  std::string names(formats.front()->name());
  for (const Format* format : std::span(formats).subspan(1)) {
    names += fmt::format("{}{}", format == formats.back() ? " or " : ", ", format->name());
  }
  refuse_foreign_file(source.bytes, names);
}

}  // namespace neurun::core
