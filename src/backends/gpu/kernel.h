// A lowered group: a few launches whose buffers are not bound yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/driver.h"
#include "backends/gpu/programs.h"

namespace neurun::core::gpu {

using Constant = std::shared_ptr<const DeviceMemory>;

struct Argument {
  enum class Kind : std::uint8_t { kPort, kScratch, kStaging, kFault, kConstant };

  Kind kind = Kind::kPort;
  /// A port's index, or an offset into the scratch memory.
  std::size_t at = 0;
  Constant constant{};

  bool operator==(const Argument&) const = default;
};

struct Launch {
  /// A copy goes between the staging memory and its one argument.
  Operation::Kind kind = Operation::Kind::kLaunch;
  std::shared_ptr<ProgramSlot> program{};
  Grid grid{};
  std::vector<Argument> arguments{};
  std::vector<std::uint32_t> numbers{};
};

/// Pinned memory that a transfer has to itself in each batch.
struct Staging {
  enum class Use : std::uint8_t { kNone, kUpload, kDownload };

  Use use = Use::kNone;
  std::size_t bytes = 0;
};

struct Recipe {
  std::string name;
  /// They run in order.
  std::vector<Launch> launches{};
  std::size_t scratch_bytes = 0;
  Staging staging{};
  /// What is wrong if a launch sets the word of its kFault argument. Empty if none has one.
  std::string fault{};
  /// Launches that never run. Their programs are built for later shapes, or remember why they could
  /// not serve.
  std::vector<Launch> spares{};
  /// Whether its plan is for other shapes than the model's first.
  bool is_general = false;
  /// If the device had no room for its constants, or could not build it. Then it has no launches.
  std::optional<std::string> failure{};
};

class GpuKernel final : public DeviceKernel {
 public:
  explicit GpuKernel(Recipe recipe) : recipe_(std::move(recipe)) {}

  [[nodiscard]] std::string name() const override { return recipe_.name; }
  [[nodiscard]] std::size_t scratch_bytes() const override { return recipe_.scratch_bytes; }
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }

  void add_unbuilt_programs_to(std::vector<ProgramSlot*>& slots) const {
    for (const auto* list : {&recipe_.launches, &recipe_.spares}) {
      for (const Launch& launch : *list) {
        if (launch.program && !launch.program->is_settled) slots.push_back(launch.program.get());
      }
    }
  }

 private:
  Recipe recipe_;
};

inline const Recipe& recipe_of(const Command& command) {
  return static_cast<const GpuKernel&>(*command.kernel).recipe();
}

}  // namespace neurun::core::gpu
