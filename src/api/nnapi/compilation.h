#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "api/nnapi/memory.h"
#include "base/mutex.h"
#include "import/nnapi/operand.h"
#include "neurun/options.h"

namespace neurun::nnapi {

class Variant;

/// Once it is finished, any number of threads may use it.
class Compilation {
 public:
  /// The bytes of each input for one computation. Those of an omitted input have no address.
  using Inputs = std::span<const std::span<const std::byte>>;

  /// Without `backends`, the environment chooses them.
  Compilation(std::shared_ptr<const Definition> model, std::vector<std::string> backends)
      : model_(std::move(model)), backends_(std::move(backends)) {}

  void require_open() const;
  void require_ready() const;
  /// Timeouts and measurements are only for a compilation that was made for one device.
  void require_one_device() const;
  void finish();

  [[nodiscard]] bool is_ready() const { return state_ == State::kReady; }
  [[nodiscard]] const Definition& model() const { return *model_; }
  /// Throws for an index out of range.
  [[nodiscard]] const OperandType& type_of(Direction direction, std::uint32_t index) const;

  /// Compiles only if no recent computation had the same omitted inputs and parameters.
  [[nodiscard]] std::shared_ptr<Variant> variant_for(Inputs inputs) const;

 private:
  enum class State : std::uint8_t { kOpen, kReady, kFailed };
  static constexpr std::size_t kMaxVariants = 8;

  void compile_in_advance();
  [[nodiscard]] std::string key_of(std::optional<Inputs> inputs) const;
  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<Variant> recent_variant(Inputs inputs) const;
  /// Without `inputs`, for all of them present. Null if it turns out that more inputs are
  /// parameters.
  std::shared_ptr<Variant> compile(std::optional<Inputs> inputs) const;

  std::shared_ptr<const Definition> model_;
  std::vector<std::string> backends_;
  Options options_;
  State state_ = State::kOpen;

  mutable core::LongMutex compiling_;
  /// Guards what follows. Changing `parameters_` takes both locks, and reading it either.
  mutable core::Mutex mutex_;
  /// The inputs whose values a variant is compiled for.
  mutable std::set<std::uint32_t> parameters_;
  /// Most recently used first.
  mutable std::list<std::pair<std::string, std::shared_ptr<Variant>>> variants_;
};

}  // namespace neurun::nnapi
