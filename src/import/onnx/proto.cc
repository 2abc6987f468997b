#include "import/onnx/proto.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "graph/model.h"
#include "import/limits.h"

namespace neurun::core::onnx {
namespace {

using protozero::pbf_wire_type;

/// A file whose bytes are read only where its fields lie, and not inside its weights.
class SparseFile {
 public:
  explicit SparseFile(SharedBytes bytes)
      : bytes_(std::move(bytes)),
        start_(reinterpret_cast<const char*>(bytes_.data(0, 0))),
        allowance_(limits::parsed_bytes(bytes_.size())) {}

  [[nodiscard]] protozero::data_view whole() const { return {start_, bytes_.size()}; }
  [[nodiscard]] SharedBytes slice(protozero::data_view part) const {
    return bytes_.slice(part.data() - start_, part.size());
  }
  void read(const char* at, std::size_t size) {
    const auto offset = static_cast<std::size_t>(at - start_);
    if (offset >= read_from_ && offset + size <= read_to_) return;
    constexpr std::size_t kAhead = 512;
    read_from_ = offset;
    read_to_ = std::min(offset + std::max(size, kAhead), bytes_.size());
    static_cast<void>(bytes_.data(offset, read_to_ - offset));
  }
  /// A message of two bytes becomes a struct of hundreds.
  void charge(std::size_t size) {
    require(size <= allowance_, "it has far more entries than a model of its size can need");
    allowance_ -= size;
  }

 private:
  SharedBytes bytes_;
  const char* start_;
  std::size_t read_from_ = 0;
  std::size_t read_to_ = 0;
  std::size_t allowance_;
};

/// The fields of a message, one after another. Those that nobody reads are skipped.
class Fields {
 public:
  Fields(SparseFile& file, protozero::data_view bytes, int depth)
      : file_(&file), reader_(bytes), depth_(depth) {
    // A graph lies in an attribute of a node of a graph.
    require(depth < 3 * Model::kMaxNesting, "graphs are nested over the limit of {} deep",
            Model::kMaxNesting);
  }

  /// The next field's number, or zero at the end.
  std::uint32_t next() {
    if (is_unread_) reader_.skip();
    constexpr std::size_t kKeyAndNumber = 20;
    file_->read(reader_.data().data(), std::min(kKeyAndNumber, reader_.length()));
    is_unread_ = reader_.next();
    return is_unread_ ? reader_.tag() : 0;
  }

  std::int64_t integer() { return as(pbf_wire_type::varint).get_int64(); }
  ElementType element_type() { return ElementType{as(pbf_wire_type::varint).get_int32()}; }
  std::string_view text() {
    const protozero::data_view bytes = as(pbf_wire_type::length_delimited).get_view();
    file_->read(bytes.data(), bytes.size());
    return {bytes.data(), bytes.size()};
  }
  std::string_view domain() {
    const std::string_view name = text();
    return name == "ai.onnx" ? "" : name;
  }
  Fields message() { return {*file_, as(pbf_wire_type::length_delimited).get_view(), depth_ + 1}; }

  template <class T>
  void append(std::vector<T>& list, T item) {
    file_->charge(sizeof(T));
    list.push_back(std::move(item));
  }
  void append_integers(Integers& list) {
    if (!is_packed()) return append(list, integer());
    const std::string_view packed = text();
    for (const char* at = packed.begin(); at != packed.end();) {
      append(list, static_cast<std::int64_t>(protozero::decode_varint(&at, packed.end())));
    }
  }
  void append_numbers(std::vector<float>& list) {
    if (!is_packed()) return append(list, as(pbf_wire_type::fixed32).get_float());
    const std::string_view packed = text();
    require(packed.size() % sizeof(float) == 0, "a list of floats has {} bytes", packed.size());
    for (std::size_t at = 0; at < packed.size(); at += sizeof(float)) {
      float number = 0;
      std::memcpy(&number, &packed[at], sizeof number);
      append(list, number);
    }
  }
  /// The encoded elements of a repeated field, whether it is packed or not.
  SharedBytes elements() {
    if (is_packed()) return file_->slice(as(pbf_wire_type::length_delimited).get_view());
    const char* start = reader_.data().data();
    as(reader_.wire_type()).skip();
    return file_->slice({start, static_cast<std::size_t>(reader_.data().data() - start)});
  }

 private:
  [[nodiscard]] bool is_packed() const {
    return reader_.wire_type() == pbf_wire_type::length_delimited;
  }
  protozero::pbf_reader& as(pbf_wire_type type) {
    require(reader_.wire_type() == type, "the protobuf is malformed: field {} has the wrong type",
            reader_.tag());
    is_unread_ = false;
    return reader_;
  }

  SparseFile* file_;
  protozero::pbf_reader reader_;
  int depth_;
  bool is_unread_ = false;
};

std::pair<std::string_view, std::string_view> parse_pair(Fields fields) {
  std::pair<std::string_view, std::string_view> pair;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) pair.first = fields.text();
    if (field == 2) pair.second = fields.text();
  }
  return pair;
}

std::pair<std::string_view, std::int64_t> parse_opset(Fields fields) {
  std::pair<std::string_view, std::int64_t> opset;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) opset.first = fields.domain();
    if (field == 2) opset.second = fields.integer();
  }
  return opset;
}

TensorProto parse_tensor(Fields fields) {
  TensorProto tensor;
  std::vector<std::byte> joined;
  const auto add_piece = [&](SharedBytes piece) {
    if (joined.empty() && tensor.data.size() == 0) {
      tensor.data = std::move(piece);
      return;
    }
    for (const SharedBytes& part : {std::exchange(tensor.data, {}), piece}) {
      joined.insert(joined.end(), part.span().begin(), part.span().end());
    }
  };
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) fields.append_integers(tensor.dims);
    if (field == 2) tensor.type = fields.element_type();
    if (field == 3) fail(ErrorCode::kUnsupported, "a tensor is stored in segments");
    if (field == 4 || field == 9 || field == 10) add_piece(fields.elements());
    if (field == 5 || field == 7 || field == 11) {
      add_piece(fields.elements());
      tensor.holds_varints = true;
    }
    if (field == 6) fields.append(tensor.strings, fields.text());
    if (field == 8) tensor.name = fields.text();
    if (field == 13) fields.append(tensor.external, parse_pair(fields.message()));
    if (field == 14) tensor.is_external = fields.integer() == 1;
  }
  if (!joined.empty()) tensor.data = SharedBytes(std::move(joined));
  return tensor;
}

SparseTensorProto parse_sparse_tensor(Fields fields) {
  SparseTensorProto tensor;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) tensor.values = parse_tensor(fields.message());
    if (field == 2) tensor.indexes = parse_tensor(fields.message());
    if (field == 3) fields.append_integers(tensor.dims);
  }
  return tensor;
}

std::vector<TypeProto::Dimension> parse_shape(Fields fields) {
  std::vector<TypeProto::Dimension> shape;
  while (const std::uint32_t field = fields.next()) {
    if (field != 1) continue;
    TypeProto::Dimension dimension;
    Fields inner = fields.message();
    while (const std::uint32_t part = inner.next()) {
      if (part == 1) dimension.value = inner.integer();
      if (part == 2) dimension.name = inner.text();
    }
    fields.append(shape, dimension);
  }
  return shape;
}

TypeProto parse_type(Fields fields);

/// Of a sequence or an optional.
TypeProto parse_item_type(Fields fields) {
  TypeProto type;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) type = parse_type(fields.message());
  }
  return type;
}

TypeProto parse_type(Fields fields) {
  using Kind = TypeProto::Kind;
  TypeProto type;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) {
      type.kind = Kind::kTensor;
      Fields inner = fields.message();
      while (const std::uint32_t part = inner.next()) {
        if (part == 1) type.element = inner.element_type();
        if (part == 2) type.shape = parse_shape(inner.message());
      }
    } else if (field == 4) {
      type = parse_item_type(fields.message());
      type.kind = type.kind == Kind::kTensor ? Kind::kSequence : Kind::kOther;
    } else if (field == 9) {
      type = parse_item_type(fields.message());
      type.is_optional = true;
    } else if (field == 5 || field == 7 || field == 8) {
      type.kind = Kind::kOther;
    }
  }
  return type;
}

ValueInfoProto parse_value_info(Fields fields) {
  ValueInfoProto info;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) info.name = fields.text();
    if (field == 2) info.type = parse_type(fields.message());
  }
  return info;
}

GraphProto parse_graph(Fields fields);

template <class T>
std::shared_ptr<const T> boxed(Fields& fields, T (*parse)(Fields)) {
  auto box = std::make_shared<std::vector<T>>();
  fields.append(*box, parse(fields.message()));
  return {box, box->data()};
}

AttributeProto parse_attribute(Fields fields) {
  AttributeProto attribute;
  std::int64_t type = 0;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) attribute.name = fields.text();
    if (field == 2 || field == 7) fields.append_numbers(attribute.numbers);
    if (field == 3 || field == 8) fields.append_integers(attribute.integers);
    if (field == 4 || field == 9) fields.append(attribute.texts, fields.text());
    if (field == 5) attribute.tensor = boxed(fields, parse_tensor);
    if (field == 6) attribute.graph = boxed(fields, parse_graph);
    if (field == 14) attribute.type = boxed(fields, parse_type);
    if (field == 20) type = fields.integer();
    if (field == 21) attribute.reference = fields.text();
    if (field == 22) attribute.sparse_tensor = boxed(fields, parse_sparse_tensor);
  }
  // Writers that follow proto3 leave out a zero and an empty text.
  if (type == 1 && attribute.numbers.empty()) attribute.numbers = {0};
  if (type == 2 && attribute.integers.empty()) attribute.integers = {0};
  if (type == 3 && attribute.texts.empty()) attribute.texts = {""};
  return attribute;
}

NodeProto parse_node(Fields fields) {
  NodeProto node;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) fields.append(node.inputs, fields.text());
    if (field == 2) fields.append(node.outputs, fields.text());
    if (field == 3) node.name = fields.text();
    if (field == 4) node.type = fields.text();
    if (field == 5) fields.append(node.attributes, parse_attribute(fields.message()));
    if (field == 7) node.domain = fields.domain();
    if (field == 8) node.overload = fields.text();
  }
  return node;
}

GraphProto parse_graph_in(Detail detail, Fields fields) {
  GraphProto graph;
  while (const std::uint32_t field = fields.next()) {
    if (detail == Detail::kInterface && (field == 1 || field == 5 || field == 15)) continue;
    if (field == 1) fields.append(graph.nodes, parse_node(fields.message()));
    if (field == 2) graph.name = fields.text();
    if (field == 5) fields.append(graph.initializers, parse_tensor(fields.message()));
    if (field == 10) graph.description = fields.text();
    if (field == 11) fields.append(graph.inputs, parse_value_info(fields.message()));
    if (field == 12) fields.append(graph.outputs, parse_value_info(fields.message()));
    if (field == 15)
      fields.append(graph.sparse_initializers, parse_sparse_tensor(fields.message()));
  }
  return graph;
}

GraphProto parse_graph(Fields fields) { return parse_graph_in(Detail::kAll, fields); }

FunctionProto parse_function(Fields fields) {
  FunctionProto function;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) function.body.name = fields.text();
    if (field == 4) fields.append(function.body.inputs, {fields.text(), {}});
    if (field == 5) fields.append(function.body.outputs, {fields.text(), {}});
    if (field == 7) fields.append(function.body.nodes, parse_node(fields.message()));
    if (field == 9) fields.append(function.opsets, parse_opset(fields.message()));
    if (field == 10) function.domain = fields.domain();
    if (field == 11) fields.append(function.defaults, parse_attribute(fields.message()));
    if (field == 13) function.overload = fields.text();
  }
  return function;
}

void parse_model_fields(Fields fields, Detail detail, ModelProto& model) {
  bool has_graph = false;
  while (const std::uint32_t field = fields.next()) {
    if (field == 1) model.ir_version = fields.integer();
    if (field == 2) model.producer = fields.text();
    if (field == 3) model.producer_version = fields.text();
    if (field == 4) model.domain = fields.text();
    if (field == 5) model.version = fields.integer();
    if (field == 6) model.description = fields.text();
    if (field == 7) {
      require(!std::exchange(has_graph, true), "the model has two main graphs");
      model.graph = parse_graph_in(detail, fields.message());
    }
    if (field == 8) fields.append(model.opsets, parse_opset(fields.message()));
    if (field == 14) fields.append(model.properties, parse_pair(fields.message()));
    if (field == 25 && detail == Detail::kAll)
      fields.append(model.functions, parse_function(fields.message()));
  }
  require(has_graph, "the model has no graph");
}

}  // namespace

ModelProto parse_model(const SharedBytes& file, Detail detail) {
  ModelProto model;
  model.file = file;
  SparseFile source(file);
  try {
    parse_model_fields({source, source.whole(), 0}, detail, model);
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::kInvalidModel,
         "the protobuf is truncated or malformed: a field runs past its end");
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidModel, "the protobuf is malformed: {}", error.what());
  }
  return model;
}

}  // namespace neurun::core::onnx
