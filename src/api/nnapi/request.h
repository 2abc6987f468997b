#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "api/nnapi/binding.h"
#include "api/nnapi/compilation.h"
#include "api/nnapi/event.h"
#include "base/function_ref.h"
#include "exec/run_control.h"

namespace neurun::nnapi {

inline constexpr std::chrono::nanoseconds kDefaultLoopTimeout = std::chrono::seconds(2);
inline constexpr std::chrono::nanoseconds kMaximumLoopTimeout = std::chrono::seconds(15);

/// The buffers, settings and results of one computation, or of several if it is reusable. It owns
/// no arena, so it is cheap to make.
class Request {
 public:
  /// What a fenced computation waits for, and how long it may take from then on.
  struct Dependencies {
    std::vector<std::shared_ptr<Event>> events;
    std::uint64_t timeout = 0;
  };

  explicit Request(std::shared_ptr<const Compilation> compilation);

  [[nodiscard]] const Compilation& compilation() const { return *compilation_; }

  void bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
            std::span<std::byte> bytes);
  void bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
            std::shared_ptr<Memory> memory, std::size_t offset, std::size_t length);

  void allow_padding(bool allow);
  void set_reusable(bool reusable);
  void set_measured(bool measured);
  void set_timeout(std::uint64_t nanoseconds);
  void set_loop_timeout(std::uint64_t nanoseconds);

  /// Enters the computing state, or throws. Then compute() or abandon() must follow, on any thread.
  void start(const Dependencies* dependencies = nullptr);
  /// Gives the result code, and throws nothing.
  int compute(const Dependencies& dependencies);
  void abandon() noexcept { complete(ANEURALNETWORKS_OP_FAILED); }

  /// Of a computation that ended well, or with outputs that did not fit.
  [[nodiscard]] const Binding& output(std::int32_t index) const;
  [[nodiscard]] std::chrono::nanoseconds duration(bool with_wait) const;

 private:
  using Clock = core::RunControl::Clock;
  enum class State : std::uint8_t { kPreparing, kComputing, kCompleted };

  void require_preparing() const;
  void bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
            core::FunctionRef<void(Binding&)> place);
  void check_request(const Dependencies* dependencies) const;
  void run(const core::RunControl& control);
  void complete(int result) noexcept;

  std::shared_ptr<const Compilation> compilation_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  bool allows_padding_ = false;
  bool has_bound_ = false;
  bool is_reusable_ = false;
  bool is_measured_ = false;
  std::uint64_t timeout_ = 0;
  std::chrono::nanoseconds loop_timeout_ = kDefaultLoopTimeout;

  /// Publishes the results below to other threads.
  std::atomic<State> state_ = State::kPreparing;
  int result_ = ANEURALNETWORKS_NO_ERROR;
  Clock::time_point started_;
  Clock::time_point released_;
  Clock::time_point ended_;
};

}  // namespace neurun::nnapi
