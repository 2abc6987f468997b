#include "neurun/tensor.h"

#include "api/bridge.h"
#include "tensor/values.h"

namespace neurun {
namespace {

template <class Byte>
core::TensorType real_type_of(const BasicTensorRef<Byte>& tensor) {
  core::require(tensor.dtype != DType::kString && tensor.dtype != DType::kComplex64,
                "the elements of a {} tensor are not real numbers", tensor.dtype);
  core::TensorType type = type_of(tensor.dtype, tensor.shape, tensor.bytes.size());
  type.quant = {.scale = tensor.scale, .zero_point = tensor.zero_point};
  type.check();
  return type;
}

}  // namespace

std::string format_dims(std::span<const std::int64_t> dims) {
  std::string text = "[";
  for (const std::int64_t extent : dims) {
    text.append(text.size() == 1 ? "" : ",").append(std::to_string(extent));
  }
  return text + ']';
}

void check_dtype(DType given, DType expected) {
  if (given != expected) {
    core::fail(ErrorCode::kInvalidArgument, "expected {} elements, not {}", expected, given);
  }
}

std::vector<double> to_reals(const TensorRef& tensor) {
  return blame_caller([&] {
    const core::TensorType type = real_type_of(tensor);
    return core::read_reals({type, tensor.bytes.data()});
  });
}

void from_reals(std::span<const double> reals, const MutableTensorRef& tensor) {
  blame_caller([&] {
    const core::TensorType type = real_type_of(tensor);
    const core::MutableView view(type, tensor.bytes.data());
    core::require(reals.size() == view.size(), "{} numbers do not fill {}", reals.size(), type);
    core::write_reals(view, reals);
  });
}

}  // namespace neurun
