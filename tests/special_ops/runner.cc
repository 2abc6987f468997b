#include "runner.h"

#include <algorithm>

#include "base/error.h"
#include "support/inferred_types.h"
#include "tensor/values.h"

namespace neurun::core::ops {

Reals Data::reals() const { return read_reals(view()); }

Texts Data::texts() const {
  const auto elements = view().as<std::string_view>();
  return {elements.begin(), elements.end()};
}

Data data(const TensorType& type, const Reals& values) {
  Data made{type, std::vector<std::byte>(type.bytes())};
  Reals all(made.view().size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = values[i % values.size()];
  write_reals({made.type, made.bytes.data()}, all);
  return made;
}

Data floats(const Shape& shape, const Reals& values) {
  return data(kFloat.with_shape(shape), values);
}
Data ints(const Shape& shape, const Reals& values) { return data(kInt.with_shape(shape), values); }

Data strings(const Texts& texts) {
  const auto bytes = std::as_bytes(std::span(texts));
  return {kText.with_shape({std::ssize(texts)}), {bytes.begin(), bytes.end()}};
}

std::vector<Data> SpecialOps::run(const Op& op, const Inputs& inputs,
                                  std::vector<TensorType> outputs) {
  Inputs copies = inputs;
  std::vector<KnownInput> known;
  std::vector<const TensorType*> types;
  std::vector<std::byte*> addresses;
  for (std::optional<Data>& input : copies) {
    types.push_back(input ? &input->type : nullptr);
    addresses.push_back(input ? input->bytes.data() : nullptr);
    known.push_back({types.back(), addresses.back(), true});
  }
  InferContext infer(known, outputs, &resources);
  op.infer(infer);
  // The types that it gives itself must pass too. Only a scale has to be declared.
  if (std::ranges::none_of(outputs, &TensorType::is_quantized)) {
    std::vector<TensorType> inferred = test::inferred_types(op, types, outputs.size());
    InferContext again(known, inferred, &resources);
    EXPECT_NO_THROW(op.infer(again)) << op.name();
  }
  std::vector<Data> results;
  results.reserve(outputs.size());
  bool writes = op.is_stateful();
  for (const TensorType& type : outputs) {
    // Not zeros, so that an element left unwritten shows.
    results.push_back({type, std::vector<std::byte>(type.bytes(), std::byte{0x5A})});
    types.push_back(&type);
    addresses.push_back(results.back().bytes.data());
    writes = writes || type.bytes() > 0;
  }
  if (writes) op.eval({types, addresses, inputs.size(), &resources});
  return results;
}

void SpecialOps::expect_refusal(const Op& op, const Inputs& inputs, std::vector<TensorType> outputs,
                                std::string_view cause) {
  try {
    run(op, inputs, std::move(outputs));
    ADD_FAILURE() << op.name() << " was not refused for: " << cause;
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find(cause), std::string_view::npos) << error.what();
  }
}

void expect_values(const Data& got, const Shape& shape, const Reals& want, double tolerance) {
  ASSERT_EQ(to_string(got.type.shape), to_string(shape));
  const Reals values = got.reals();
  ASSERT_EQ(values.size(), want.size());
  for (std::size_t i = 0; i < want.size(); ++i) EXPECT_NEAR(values[i], want[i], tolerance) << i;
}

}  // namespace neurun::core::ops
