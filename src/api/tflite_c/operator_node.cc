#include "api/tflite_c/operator_node.h"

#include <algorithm>
#include <cstdarg>
#include <tuple>

#include "api/model_impl.h"
#include "base/error.h"

namespace neurun::tflite_c {
namespace {

/// As in TensorFlow Lite, so many can be added in one call before `tensors` moves.
constexpr std::size_t kSpareTensors = 16;

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the C API has it so.
void report_error(TfLiteContext* context, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  OperatorNode::of(context).reporter().report(format, arguments);
  va_end(arguments);
}

core::Shape shape_of(const TfLiteTensor& tensor) {
  const std::span extents = elements_of(*tensor.dims);
  return core::Shape(Dims(extents.begin(), extents.end()));
}

std::vector<std::optional<core::TensorView>> views_of(const auto& context, auto&& view) {
  std::vector<std::optional<core::TensorView>> inputs(context.input_count());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (context.has(i)) inputs[i].emplace(view(i));
  }
  return inputs;
}

}  // namespace

OperatorNode::OperatorNode(TfLiteOperator op, std::span<const std::byte> options, Reporter reporter)
    : op_(std::move(op)), options_(options.begin(), options.end()), reporter_(reporter) {
  const auto refuse = [](auto... /*arguments*/) { return kTfLiteError; };
  context_.impl_ = this;
  context_.recommended_num_threads = 1;
  context_.ReportError = report_error;
  context_.GetExecutionPlan = refuse;
  context_.GetNodeAndRegistration = refuse;
  context_.ReplaceNodeSubsetsWithDelegateKernels = refuse;
  context_.GetModelMetadata = refuse;
  context_.AcquireSubgraphContext = refuse;
  context_.ReleaseSubgraphContext = refuse;
  context_.GetExternalContext = [](auto...) -> TfLiteExternalContext* { return nullptr; };
  context_.SetExternalContext = [](auto...) {};
  context_.AddTensors = [](TfLiteContext* context, int count, int* first_index) {
    return of(context).reporter_.status_of([&] {
      const int first = of(context).add_tensors(count);
      if (first_index != nullptr) *first_index = first;
    });
  };
  context_.ResizeTensor = [](TfLiteContext* context, TfLiteTensor* tensor,
                             TfLiteIntArray* extents) {
    // Some operators hand a tensor its own array.
    const bool is_own = tensor != nullptr && tensor->dims == extents;
    const TfLiteStatus status = of(context).reporter_.status_of(
        [&] { of(context).resize(given(tensor), elements_of(given(extents))); });
    if (!is_own) TfLiteIntArrayFree(extents);
    return status;
  };
  node_.custom_initial_data = options_.data();
  node_.custom_initial_data_size = static_cast<int>(options_.size());
  if (op_.init) {
    node_.user_data =
        op_.init(&context_, reinterpret_cast<const char*>(options_.data()), options_.size());
  }
}

OperatorNode::~OperatorNode() {
  if (op_.free && node_.user_data != nullptr) op_.free(&context_, node_.user_data);
  for (TfLiteTensor& tensor : tensors_) {
    TfLiteTensorDataFree(&tensor);
    TfLiteIntArrayFree(tensor.dims);
  }
  for (TfLiteIntArray* array :
       {node_.inputs, node_.outputs, node_.intermediates, node_.temporaries}) {
    TfLiteIntArrayFree(array);
  }
}

int OperatorNode::add_tensors(int count) {
  core::require(count >= 0, "cannot add {} tensors", count);
  const std::size_t first = tensors_.size();
  tensors_.resize(first + static_cast<std::size_t>(count));
  context_.tensors = tensors_.data();
  context_.tensors_size = tensors_.size();
  return static_cast<int>(first);
}

int OperatorNode::add_port(const core::Graph& graph, core::ValueId id) {
  if (id == core::kOmitted) return kTfLiteOptionalTensor;
  const Tensor& declared = declarations_.emplace_back(describe_tensor(graph, id));
  if (declared.holds_strings()) {
    core::fail(ErrorCode::kUnsupported, "the registered operator {} cannot take or give strings",
               core::quote(op_.name));
  }
  const int index = add_tensors(1);
  TfLiteIntArray* dims = new_int_array(declared.shape());
  TfLiteTensor& port = tensors_.back() = static_cast<const TfLiteTensor&>(declared);
  port.dims = dims;
  if (const std::optional<core::SharedBytes>& constant = graph.value(id).constant) {
    port.allocation_type = kTfLiteMmapRo;
    port.data.raw_const = reinterpret_cast<const char*>(constants_.emplace_back(*constant).data());
  }
  return index;
}

void OperatorNode::connect(const core::Graph& graph, const core::Node& node) {
  const auto add_ports = [&](const std::vector<core::ValueId>& ids) {
    Dims indexes;
    for (const core::ValueId id : ids) indexes.push_back(add_port(graph, id));
    return new_int_array(indexes);
  };
  node_.intermediates = add_ports({});
  node_.temporaries = add_ports({});
  node_.inputs = add_ports(node.inputs);
  node_.outputs = add_ports(node.outputs);
}

TfLiteTensor& OperatorNode::tensor_at(const TfLiteIntArray* indexes, std::size_t position) {
  const auto index = static_cast<std::size_t>(indexes->data[position]);
  core::require(index < tensors_.size(), "{} names a tensor that it has not added",
                core::quote(op_.name));
  return tensors_[index];
}

void OperatorNode::resize(TfLiteTensor& tensor, std::span<const int> extents) const {
  const Dims shape(extents.begin(), extents.end());
  const std::size_t bytes = byte_size(tensor.type, shape);
  const bool stays =
      tensor.dims != nullptr && std::ranges::equal(extents, elements_of(*tensor.dims));
  if (owns_data(tensor)) {
    if (TfLiteTensorRealloc(bytes, &tensor) != kTfLiteOk) throw std::bad_alloc();
  } else {
    core::require(stays || (!is_invoking_ && tensor.allocation_type != kTfLiteMmapRo),
                  "{} resizes a tensor that is fixed by then; `prepare` must make it dynamic",
                  core::quote(op_.name));
  }
  tensor.bytes = bytes;
  if (!stays) TfLiteIntArrayFree(std::exchange(tensor.dims, new_int_array(shape)));
}

bool OperatorNode::has_dynamic_output() const {
  return std::ranges::any_of(elements_of(*node_.outputs), [&](int index) {
    return context_.tensors[index].allocation_type == kTfLiteDynamic;
  });
}

void OperatorNode::lend_memory(TfLiteTensor& tensor) {
  if (owns_data(tensor) || tensor.data.data != nullptr) return;
  tensor.data.data = loans_.emplace_back(tensor.bytes, nullptr).data();
  std::fill_n(tensor.data.raw, tensor.bytes, 0);
}

void OperatorNode::call(const decltype(TfLiteOperator::invoke)& function, std::string_view name) {
  tensors_.reserve(tensors_.size() + kSpareTensors);
  context_.tensors = tensors_.data();
  core::require(function && function(&context_, &node_) == kTfLiteOk, "the `{}` of {} {}", name,
                core::quote(op_.name), function ? "failed" : "is missing");
}

void OperatorNode::prepare_for(const Inputs& inputs) {
  std::vector<core::Shape> shapes;
  for (const auto& input : inputs) shapes.push_back(input ? input->shape() : core::Shape());
  if (shapes == prepared_shapes_) return;
  prepared_shapes_.reset();
  invoked_on_.reset();
  is_invoking_ = false;
  for (TfLiteTensor& tensor : tensors_) {
    if (!owns_data(tensor) && tensor.allocation_type != kTfLiteMmapRo) tensor.data.data = nullptr;
  }
  loans_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i])
      resize(tensor_at(node_.inputs, i), std::vector<int>(shapes[i].begin(), shapes[i].end()));
  }
  if (op_.prepare) call(op_.prepare, "prepare");
  for (std::size_t i = 0; i < elements_of(given(node_.temporaries)).size(); ++i) {
    lend_memory(tensor_at(node_.temporaries, i));
  }
  prepared_shapes_ = std::move(shapes);
}

void OperatorNode::invoke(const Inputs& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || tensor_at(node_.inputs, i).allocation_type == kTfLiteMmapRo) continue;
    tensor_at(node_.inputs, i).data.raw_const = reinterpret_cast<const char*>(inputs[i]->data());
  }
  is_invoking_ = true;
  call(op_.invoke, "invoke");
}

void OperatorNode::invoke_for_shapes(const core::InferContext& context) {
  // Only a run has resources, so the operator is not invoked for a plan, even on constants.
  std::ignore = context.resources();
  const Inputs inputs = views_of(context, [&](std::size_t i) { return context.data(i); });
  core::Digest digest{};
  for (const auto& input : inputs) {
    if (input) digest = core::combine(digest, core::digest_of(input->bytes()));
  }
  // A run that needs a new plan asks twice.
  if (std::exchange(invoked_on_, std::nullopt) != digest) {
    for (std::size_t i = 0; i < context.output_count(); ++i)
      lend_memory(tensor_at(node_.outputs, i));
    invoke(inputs);
  }
  invoked_on_ = digest;
}

void OperatorNode::infer(core::InferContext& context) {
  if (node_.outputs == nullptr) throw core::NeedsData{};
  prepare_for(
      views_of(context, [&](std::size_t i) { return core::TensorView(context.type(i), nullptr); }));
  if (has_dynamic_output()) invoke_for_shapes(context);
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    const TfLiteTensor& output = tensor_at(node_.outputs, i);
    core::require(output.type == c_type_of(context.output_type(i).dtype),
                  "{} makes output {} {}, but the file declares {}", core::quote(op_.name), i,
                  TfLiteTypeGetName(output.type), context.output_type(i).dtype);
    context.set_shape(i, shape_of(output));
  }
}

void OperatorNode::eval(const core::EvalContext& context) {
  const auto fitting_output = [&](std::size_t i) -> TfLiteTensor& {
    TfLiteTensor& output = tensor_at(node_.outputs, i);
    core::require(shape_of(output) == context.output(i).shape(),
                  "{} gives output {} another shape than it did for inputs of these shapes",
                  core::quote(op_.name), i);
    return output;
  };
  if (!std::exchange(invoked_on_, std::nullopt)) {
    const Inputs inputs = views_of(context, [&](std::size_t i) { return context.input(i); });
    prepare_for(inputs);
    for (std::size_t i = 0; i < context.output_count(); ++i) {
      if (!owns_data(tensor_at(node_.outputs, i)))
        fitting_output(i).data.data = context.output(i).data();
    }
    invoke(inputs);
  }
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    const TfLiteTensor& output = fitting_output(i);
    const std::span<std::byte> result = context.output(i).bytes();
    if (output.data.data == result.data() || result.empty()) continue;
    core::require(output.data.data != nullptr && output.bytes >= result.size(),
                  "{} left output {} without data", core::quote(op_.name), i);
    std::copy_n(reinterpret_cast<const std::byte*>(output.data.raw), result.size(), result.data());
  }
}

}  // namespace neurun::tflite_c
