#include <cstdlib>

#include "api/fixtures.h"
#include "api/options/compile.h"
#include "api/options/table.h"

namespace neurun::test {
namespace {

/// Sets a variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ~Variable() { setenv(name_, old_.c_str(), 1); }

 private:
  const char* name_;
  std::string old_;
};

std::vector<std::string_view> order_of(const Options& options) {
  std::vector<std::string_view> names;
  for (const auto& backend : core::to_settings(options).placement.order) {
    names.push_back(backend->name());
  }
  return names;
}

TEST(Options, ReadsEachKindOfValue) {
  Options options;
  options.set("backends", "reference, cpu");
  options.set("memory_limit", "3M");
  options.set("optimize", "off");
  options.set("op_backends", "Conv2D=reference, 7=cpu");
  EXPECT_EQ(options.backends, (std::vector<std::string>{"reference", "cpu"}));

  const core::CompileSettings settings = core::to_settings(options);
  EXPECT_EQ(settings.memory_limit, 3U << 20U);
  EXPECT_FALSE(settings.optimize);
  EXPECT_EQ(settings.placement.by_kind.at("Conv2D"), settings.placement.order[0]);
  EXPECT_EQ(settings.placement.by_index.at(7), settings.placement.order[1]);
}

TEST(Options, ReferenceTakesWhatIsLeft) {
  using Names = std::vector<std::string_view>;
  EXPECT_EQ(order_of({}), (Names{"cpu", "reference"}));
  EXPECT_EQ(order_of({.backends = {{"reference"}}}), Names{"reference"});
  EXPECT_EQ(order_of({.backends = {{"auto"}}}), (Names{"cpu", "reference"}));
}

TEST(Options, ABadValueIsRefusedWithTheValidOnes) {
  const std::vector<std::array<const char*, 3>> cases{
      {"thread", "2", "backends, threads, isa"},
      {"backends", "cpu,gpu", "cpu, reference"},
      {"backends", "", "cpu, reference"},
      {"backends", "auto,cpu", "stands alone"},
      {"isa", "sse", "baseline"},
      {"executor", "fast", "linear"},
      {"threads", "0", "between 1 and 256"},
      {"threads", "2x", "not a count"},
      {"threads", "99999999999", "not a count"},
      {"op_backends", "Conv2D", "KEY=VALUE"},
      {"op_backends", "-1=cpu", "not a count"},
      {"op_backends", "3=gpu", "cpu, reference"},
      {"memory_limit", "1.5G", "not a size"},
      {"memory_limit", "99999999999999G", "not a size"},
      {"memory_limit", "0", "0 bytes"},
      {"optimize", "maybe", "off, on"},
  };
  for (const auto& each : cases) expect_refusal([&] { Options().set(each[0], each[1]); }, each[2]);
  expect_refusal([] { CompiledModel(adder(), {.threads = -1}); }, "threads: -1");
  const Variable variable("NEURUN_ISA", "sse");
  expect_refusal([] { CompiledModel{adder()}; }, "NEURUN_ISA: unknown instruction set \"sse\"");
}

TEST(Options, TheCallerBeatsTheVariableWhichBeatsTheModel) {
  const std::vector<std::pair<std::string, std::string>> wishes{{"threads", "5"}};
  const auto threads = [&](const char* variable, const Options& given) {
    const Variable set("NEURUN_THREADS", variable);
    return core::with_model_defaults(core::with_environment(given), wishes).threads;
  };
  EXPECT_EQ(threads("4", {.threads = 3}), 3);
  EXPECT_EQ(threads("4", {}), 4);
  EXPECT_EQ(threads("", {}), 5);
}

TEST(Options, AModelCannotWriteFilesOrSetTheMemoryLimit) {
  const std::vector<std::pair<std::string, std::string>> wishes{{"dot_file", "graph.dot"},
                                                                {"memory_limit", "9G"}};
  const Options options = core::with_model_defaults({}, wishes);
  EXPECT_FALSE(options.dot_file);
  EXPECT_FALSE(options.memory_limit);
}

}  // namespace
}  // namespace neurun::test
