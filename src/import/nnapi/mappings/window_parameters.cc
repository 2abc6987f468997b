#include "import/nnapi/mappings/window_parameters.h"

namespace neurun::nnapi {

WindowParameters::WindowParameters(const Translation& t, std::size_t first, PaddingForm form)
    : next(first) {
  if (form == PaddingForm::kExplicit) {
    for (ops::WindowAxis* axis : {&window.x, &window.y}) {
      axis->before = t.integer(next++);
      axis->after = t.integer(next++);
    }
  } else {
    const std::int32_t code = t.integer(next++);
    require(code == ANEURALNETWORKS_PADDING_SAME || code == ANEURALNETWORKS_PADDING_VALID,
            "input {} is {}, which is not a PaddingCode", first, code);
    if (code == ANEURALNETWORKS_PADDING_SAME)
      window.x.padding = window.y.padding = ops::Padding::kSame;
  }
  window.x.stride = t.integer(next++);
  window.y.stride = t.integer(next++);
}

}  // namespace neurun::nnapi
