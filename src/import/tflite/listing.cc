#include "import/tflite/listing.h"

#include "base/error.h"
#include "import/tflite/encodings.h"
#include "import/tflite/file.h"
#include "import/tflite/operator_codes.h"
#include "import/tflite/schema.h"

namespace neurun::core::tflite {
namespace {

Dims listed_dims(const Table& tensor, int field) {
  const auto extents = tensor.vector<std::int32_t>(field);
  return {extents.begin(), extents.end()};
}

neurun::Quantization listed_quantization(const Table& table) {
  neurun::Quantization listed{.scales = table.vector<float>(slot::quantization::kScales)};
  if (listed.scales.empty()) return {};
  for (const auto zero_point : table.vector<std::int64_t>(slot::quantization::kZeroPoints)) {
    listed.zero_points.push_back(static_cast<std::int32_t>(zero_point));
  }
  const std::int32_t first = listed.zero_points.empty() ? 0 : listed.zero_points[0];
  listed.zero_points.resize(listed.scales.size(), first);
  listed.axis = table.integer(slot::quantization::kAxis);
  return listed;
}

Sparsity listed_sparsity(const Table& table, const Dims& shape) {
  Sparsity listed{.traversal_order = table.vector<std::int32_t>(slot::sparsity::kTraversalOrder),
                  .block_map = table.vector<std::int32_t>(slot::sparsity::kBlockMap)};
  const std::vector<Table> stored = table.tables(slot::sparsity::kLevels);
  for (ops::Densify::Level& level : read_sparsity(table, Shape(shape)).levels) {
    listed.levels.push_back({level.sparse,
                             stored.at(listed.levels.size()).integer(slot::level::kDenseSize),
                             std::move(level.segments), std::move(level.indexes)});
  }
  return listed;
}

void restore_from(const Table& tensor, TensorDetails& details) {
  constexpr std::int8_t kResourceType = 13;
  TensorInfo& info = details.info;
  if (tensor.scalar<std::int8_t>(slot::tensor::kType) == kResourceType) {
    details.role = TensorRole::kResource;
    info.shape_signature = info.shape = listed_dims(tensor, slot::tensor::kShape);
  } else if (details.role == TensorRole::kUnused && tensor.flag(slot::tensor::kIsVariable)) {
    details.role = TensorRole::kVariable;
  }
  const Table quantization = tensor.table(slot::tensor::kQuantization);
  info.quantization = listed_quantization(quantization);
  if (quantization.choice(slot::quantization::kDetailsType) != 0) {
    details.block_size =
        quantization.table(slot::quantization::kDetails).integer(slot::blocks::kSize);
  }
  if (const Table sparsity = tensor.table(slot::tensor::kSparsity); sparsity.is_present()) {
    details.sparsity = listed_sparsity(sparsity, info.shape);
  }
}

std::vector<Table> stored_tensors(const FlatFile& flat, std::size_t subgraph) {
  return flat.root().tables(slot::model::kSubgraphs)[subgraph].tables(slot::subgraph::kTensors);
}

}  // namespace

void restore_tensor(const SharedBytes& file, std::size_t subgraph, TensorDetails& tensor) {
  const FlatFile flat(file);
  const std::vector<Table> stored = stored_tensors(flat, subgraph);
  if (tensor.info.index >= stored.size())
    fail(ErrorCode::kInvalidArgument, "there is no tensor {}", tensor.info.index);
  restore_from(stored[tensor.info.index], tensor);
}

void restore_tensors(const SharedBytes& file, std::size_t subgraph,
                     std::vector<TensorDetails>& tensors) {
  const FlatFile flat(file);
  const std::vector<Table> stored = stored_tensors(flat, subgraph);
  tensors.resize(stored.size());
  for (std::size_t i = 0; i < stored.size(); ++i) restore_from(stored[i], tensors[i]);
}

std::vector<OperationInfo> list_operators(const SharedBytes& file, std::size_t subgraph) {
  const FlatFile flat(file);
  const CustomOps none;
  const OperatorCodes codes(flat.root().tables(slot::model::kOperatorCodes), is_circle_file(file),
                            none);
  std::vector<OperationInfo> operators;
  for (const Table& op :
       flat.root().tables(slot::model::kSubgraphs)[subgraph].tables(slot::subgraph::kOperators)) {
    operators.push_back({codes.of(op).name, op.vector<std::int32_t>(slot::op::kInputs),
                         op.vector<std::int32_t>(slot::op::kOutputs)});
  }
  return operators;
}

}  // namespace neurun::core::tflite
