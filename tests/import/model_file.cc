#include "import/model_file.h"

#include <flatbuffers/flatbuffer_builder.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "backends/reference/reference_backend.h"
#include "exec/instance.h"

namespace neurun::test {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using Offset = flatbuffers::Offset<Flat>;

template <class T>
void add_scalar(Builder& builder, int slot, const std::string& bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  builder.AddElement(flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot)),
                     value);
}

Offset write_vector(Builder& builder, const Flat::Vector& vector) {
  const std::size_t count = vector.bytes.size() / vector.element_size;
  // Written as bytes and then given its count, since StartVector() differs between versions.
  builder.ForceVectorAlignment(count, vector.element_size, vector.element_size);
  std::uint8_t* bytes = nullptr;
  const auto written = builder.CreateUninitializedVector(vector.bytes.size(), &bytes);
  std::copy(vector.bytes.begin(), vector.bytes.end(), bytes);
  flatbuffers::WriteScalar(bytes - sizeof(flatbuffers::uoffset_t),
                           static_cast<flatbuffers::uoffset_t>(count));
  return {written.o};
}

Offset write_table(Builder& builder, const Flat& table) {
  std::map<int, Offset> children;
  for (const auto& [slot, vector] : table.vectors) children[slot] = write_vector(builder, vector);
  for (const auto& [slot, child] : table.tables) children[slot] = write_table(builder, child);
  for (const auto& [slot, list] : table.lists) {
    std::vector<Offset> offsets;
    for (const Flat& child : list)
      offsets.insert(offsets.end(), child.repeats, write_table(builder, child));
    children[slot] = Offset(builder.CreateVector(offsets).o);
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& [slot, bytes] : table.scalars) {
    if (bytes.size() == 1) add_scalar<std::uint8_t>(builder, slot, bytes);
    if (bytes.size() == 4) add_scalar<std::uint32_t>(builder, slot, bytes);
    if (bytes.size() == 8) add_scalar<std::uint64_t>(builder, slot, bytes);
  }
  for (const auto& [slot, offset] : children) {
    builder.AddOffset(flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot)),
                      offset);
  }
  return {builder.EndTable(start)};
}

}  // namespace

Flat& Flat::set_text(int slot, std::string text) {
  vectors[slot] = {std::move(text), 1};
  return *this;
}

ModelFile::ModelFile() {
  root.set(slot::model::kVersion, 3).append(slot::model::kBuffers);
  root.append(slot::model::kSubgraphs)
      .set(slot::subgraph::kInputs, Ints{0})
      .set(slot::subgraph::kOutputs, Ints{2});
  add_tensor(kFloat32, {2});
  add_tensor(kFloat32, {2}, bytes_of(Floats{10, 20}));
  add_tensor(kFloat32, {2});
  add_op(kAdd, {0, 1}, {2});
}

Flat& ModelFile::add_tensor(Element type, const Ints& shape, const std::string& data) {
  Flat& added = subgraph().append(slot::subgraph::kTensors);
  added.set(slot::tensor::kType, type).set(slot::tensor::kShape, shape);
  if (data.empty()) return added;
  added.set(slot::tensor::kBuffer, static_cast<int>(root.lists[slot::model::kBuffers].size()));
  root.append(slot::model::kBuffers).set_text(slot::buffer::kData, data);
  return added;
}

Flat& ModelFile::add_op(std::int32_t code, const Ints& inputs, const Ints& outputs,
                        const std::string& custom_name) {
  const auto index = static_cast<int>(root.lists[slot::model::kOperatorCodes].size());
  root.append(slot::model::kOperatorCodes)
      .set(slot::operator_code::kCode, code)
      .set_text(slot::operator_code::kCustomName, custom_name);
  return subgraph()
      .append(slot::subgraph::kOperators)
      .set(slot::op::kCode, index)
      .set(slot::op::kInputs, inputs)
      .set(slot::op::kOutputs, outputs);
}

Flat& ModelFile::store(std::int8_t type, const Ints& shape, const std::string& data) {
  buffer().set_text(slot::buffer::kData, data);
  return tensor(1).set(slot::tensor::kType, type).set(slot::tensor::kShape, shape);
}

void ModelFile::dequantize_constant() {
  const auto real = static_cast<int>(subgraph().lists[slot::subgraph::kTensors].size());
  add_tensor(kFloat32, {});
  add_op(kDequantize, {1}, {real});
  op().set(slot::op::kInputs, Ints{0, real});
}

std::string ModelFile::bytes() const {
  Builder builder;
  builder.Finish(write_table(builder, root), identifier.c_str());
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

core::Model ModelFile::load(const core::CustomOps& custom_ops) const {
  return core::load_model(shared(bytes()), custom_ops);
}

core::SharedBytes shared(std::string_view bytes) { return core::SharedBytes::copy_of<char>(bytes); }

Floats run(core::Model model, const Floats& input, std::size_t memory_limit) {
  core::CompileSettings settings;
  settings.placement.order = {core::make_reference_backend()};
  settings.memory_limit = memory_limit;
  core::Instance execution(std::make_shared<const core::CompiledModel>(std::move(model), settings));
  const std::array arguments = {
      core::Argument{{std::ssize(input)}, std::as_bytes(std::span(input)).data()}};
  execution.run(0, arguments);
  const auto output = execution.output(0, 0).as<float>();
  return {output.begin(), output.end()};
}

void expect_error(const std::function<void()>& action, std::string_view words, ErrorCode code) {
  try {
    action();
    ADD_FAILURE() << "no error; expected one with: " << words;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    EXPECT_NE(message.find(words), std::string_view::npos) << message << "\nlacks: " << words;
    EXPECT_EQ(error.code(), code) << message;
  }
}

TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + "neurun-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr);
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_); }

std::string TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

}  // namespace neurun::test
