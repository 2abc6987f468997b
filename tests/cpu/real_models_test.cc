#include <gtest/gtest.h>

#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/file.h"
#include "cpu/differential.h"
#include "import/load.h"
#include "import/zip_archive.h"
#include "support/comparison.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// Cheapest first, since emulators and sanitizers run only the first few.
constexpr std::array kEightBitModels{"tiny_kws_int8",
                                     "tiny_anomaly_int8",
                                     "mnist_lstm_int8",
                                     "wakeword_hey_jarvis_int8",
                                     "tiny_vww_int8",
                                     "tiny_resnet8_int8",
                                     "mobilenet_v2_1.0_224_quant",
                                     "tf2_mobilenet_v2_1.0_224_ptq",
                                     "movenet_lightning_int8",
                                     "ssd_mobilenet_v1_coco_quant",
                                     "deeplabv3_mnv2_dm05_quant"};

/// A softmax or an argmax hides most differences, so some inner values become outputs too. They are
/// few enough to leave most of the fusions.
void expose_inner_values(Graph& graph) {
  std::vector<ValueId> outputs = graph.outputs();
  for (NodeId id = graph.node_limit() % 7; id < graph.node_limit(); id += 7) {
    for (const ValueId value : graph.node(id).outputs) {
      if (is_8_bit(graph.type(value).dtype) && !graph.is_output(value)) outputs.push_back(value);
    }
  }
  graph.set_outputs(outputs);
}

/// The outputs of the first run on the inputs in an .npz file.
std::vector<Bytes> outputs_for(const Model& model, const std::string& inputs_path,
                               const CompileSettings& settings) {
  const Graph& graph = model.graphs[0];
  ZipArchive archive(File::open(inputs_path));
  std::vector<Bytes> inputs;
  std::vector<Argument> arguments;
  for (const ValueId id : graph.inputs()) {
    const SharedBytes file = archive.read(fmt::format("input_{}.npy", inputs.size()));
    const std::byte* end = file.data() + file.size();
    Shape shape = graph.type(id).shape;
    if (shape[0] == Shape::kUnknown) shape[0] = 1;
    inputs.emplace_back(end - graph.type(id).with_shape(shape).bytes(), end);
    arguments.push_back({shape, inputs.back().data()});
  }
  Instance instance(std::make_shared<CompiledModel>(model, settings));
  instance.run(0, arguments);
  std::vector<Bytes> outputs;
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const std::span<const std::byte> bytes = instance.output(0, i).bytes();
    outputs.emplace_back(bytes.begin(), bytes.end());
  }
  return outputs;
}

void expect_bytes_of_reference(const std::string& folder) {
  const Model published = load_model(folder + "/model.tflite");
  Model exposed = published;
  expose_inner_values(exposed.graphs[0]);
  const std::string inputs = folder + "/case.npz";
  const std::vector<Bytes> want =
      outputs_for(exposed, inputs, {.placement = {{make_reference_backend()}}, .optimize = false});
  for (const Isa isa : usable_isas()) {
    const PlacementRules placement{{make_cpu_backend(isa), make_reference_backend()}};
    for (const auto& got : {outputs_for(published, inputs, {.placement = placement, .threads = 2}),
                            outputs_for(exposed, inputs, {.placement = placement})}) {
      for (std::size_t i = 0; i < got.size(); ++i)
        EXPECT_TRUE(got[i] == want[i]) << "output " << i << " on " << to_string(isa);
    }
  }
}

TEST(CpuRealModels, GiveTheBytesOfTheReference) {
  for (int i = 0; i < scaled_cases(kEightBitModels.size()); ++i) {
    const auto folder = shared_file(std::string("models/") + kEightBitModels.at(i));
    if (!folder) GTEST_SKIP() << "the models are absent";
    SCOPED_TRACE(*folder);
    expect_bytes_of_reference(*folder);
  }
}

}  // namespace
}  // namespace neurun::test
