// Writes model files field by field, well formed or not, and runs them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/load.h"
#include "import/tflite/schema.h"
#include "neurun/error.h"

namespace neurun::test {

namespace slot = core::tflite::slot;

template <class T>
std::string bytes_of(const std::vector<T>& elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A FlatBuffers table as a tree.
struct Flat {
  struct Vector {
    std::string bytes;
    std::size_t element_size;
  };

  template <class T>
  Flat& set(int slot, T value) {
    scalars[slot] = bytes_of(std::vector{value});
    return *this;
  }
  template <class T>
  Flat& set(int slot, const std::vector<T>& elements) {
    vectors[slot] = {bytes_of(elements), sizeof(T)};
    return *this;
  }
  /// A string, or a vector of bytes.
  Flat& set_text(int slot, std::string text);
  Flat& table(int slot) { return tables[slot]; }
  /// Adds a table to a vector of them.
  Flat& append(int slot) { return lists[slot].emplace_back(); }

  std::map<int, std::string> scalars;
  std::map<int, Vector> vectors;
  std::map<int, Flat> tables;
  std::map<int, std::vector<Flat>> lists;
  /// How many times a vector of tables names this one.
  std::size_t repeats = 1;
};

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;

/// The schema's numbers.
enum Code : std::uint8_t {
  kAdd = 0,
  kDequantize = 6,
  kFullyConnected = 9,
  kCall = 31,
  kCustom = 32,
  kNeg = 59,
  kGelu = 150
};
enum Element : std::int8_t { kFloat32 = 0, kUInt8 = 3, kString = 5, kInt8 = 9, kInt4 = 17 };

/// A file with one subgraph.
struct ModelFile {
  /// Computes output = input + {10, 20}, from the tensors 0 (input), 1 (constant) and 2 (output).
  ModelFile();

  Flat& subgraph() { return root.lists[slot::model::kSubgraphs][0]; }
  Flat& tensor(std::size_t index) { return subgraph().lists[slot::subgraph::kTensors][index]; }
  Flat& op() { return subgraph().lists[slot::subgraph::kOperators][0]; }
  Flat& code() { return root.lists[slot::model::kOperatorCodes][0]; }
  Flat& buffer() { return root.lists[slot::model::kBuffers][1]; }

  Flat& add_tensor(Element type, const Ints& shape, const std::string& data = {});
  Flat& add_op(std::int32_t code, const Ints& inputs, const Ints& outputs,
               const std::string& custom_name = {});
  /// Replaces the constant's type, shape and data.
  Flat& store(std::int8_t type, const Ints& shape, const std::string& data);
  /// Makes the constant go through DEQUANTIZE on its way to the sum.
  void dequantize_constant();

  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] core::Model load(const core::CustomOps& custom_ops = {}) const;

  Flat root;
  std::string identifier = "TFL3";
};

core::SharedBytes shared(std::string_view bytes);

/// The first output for one float input of rank 1.
Floats run(core::Model model, const Floats& input = {1, 2}, std::size_t memory_limit = 0);

/// Fails the test unless `action` throws an Error with this code whose message holds `words`.
void expect_error(const std::function<void()>& action, std::string_view words,
                  ErrorCode code = ErrorCode::kInvalidModel);

/// A folder that lasts as long as this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string path(const std::string& name = {}) const { return path_ + "/" + name; }
  /// Makes the folders on the way, and returns the whole path.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace neurun::test
