#include "api/custom_op.h"

#include <array>

#include "api/bridge.h"

namespace neurun {
namespace {

constexpr std::array<std::int64_t, 1> kNoElements{0};
constexpr TensorRef kOmittedInput{.shape = kNoElements};

/// Whatever the user's code throws travels on as an Error, to which the core adds its context.
auto call_user(const std::string& name, auto&& body) {
  try {
    return guarded(body);
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    core::fail(error != nullptr ? error->code() : ErrorCode::kInvalidModel, "{}: {}",
               core::quote(name), failure.what());
  }
}

struct UserOp {
  static constexpr std::string_view kName = "Custom";
  std::string name;
  std::shared_ptr<const CustomOp> op;

  void fields(auto&& f) const { f("name", name); }

  void infer(core::InferContext& context) const {
    std::vector<TensorRef> inputs(context.input_count(), kOmittedInput);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!context.has(i)) continue;
      inputs[i] = to_ref(op->shapes_need_data() ? context.data(i)
                                                : core::TensorView(context.type(i), nullptr));
    }
    const std::vector<Dims> shapes = call_user(name, [&] { return op->output_shapes(inputs); });
    context.expect_outputs(shapes.size());
    for (std::size_t i = 0; i < shapes.size(); ++i) context.set_shape(i, core::Shape(shapes[i]));
  }

  void eval(const core::EvalContext& context) const {
    std::vector<TensorRef> inputs(context.input_count(), kOmittedInput);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (context.has(i)) inputs[i] = to_ref(context.input(i));
    }
    std::vector<MutableTensorRef> outputs(context.output_count());
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = to_ref(context.output(i));
    call_user(name, [&] { op->run(inputs, outputs); });
  }
};

}  // namespace

core::CustomOps to_core(const CustomOpRegistry& registry) {
  core::CustomOps factories;
  for (const auto& entry : registry) {
    factories[entry.first] = [&entry](std::span<const std::byte> options) -> core::Op {
      const std::string& name = entry.first;
      std::unique_ptr<CustomOp> op = call_user(name, [&] { return entry.second(options); });
      if (!op) {
        core::fail(ErrorCode::kInvalidArgument, "the factory of {} gave no operator",
                   core::quote(name));
      }
      return UserOp{.name = name, .op = std::move(op)};
    };
  }
  return factories;
}

}  // namespace neurun
