// Compares a model under the user's options with the same model on the reference backend.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/reports/difference.h"
#include "cli/reports/profile.h"
#include "cli/reports/provenance.h"
#include "cli/session.h"

namespace neurun::cli {

/// The first tensor that is further from the reference's than rounding explains.
struct Culprit {
  std::uint32_t node;
  std::string operation;
  TensorInfo tensor;
  Difference difference;
  std::optional<StepReport> step;
};

struct CheckedOutput {
  std::string name;
  std::string type;
  Difference difference;
  /// The share of its scale by which it may differ.
  double tolerance;
};

struct Verdict {
  /// Of the model as it runs for the user, with nothing kept.
  std::vector<CheckedOutput> outputs{};
  std::optional<Culprit> culprit{};
};

class Checker {
 public:
  Checker(Session& session, double tolerance);

  [[nodiscard]] std::size_t tensor_count() const { return watched_.size(); }
  [[nodiscard]] Verdict judge();

 private:
  /// An operation's result.
  struct Watched {
    std::uint32_t node;
    std::uint32_t tensor;
    bool is_output;
  };

  /// An execution that has run, with its outputs by tensor.
  struct Trial {
    Execution execution;
    std::map<std::uint32_t, TensorRef> results{};
  };

  /// Keeps the watched tensors from `first_kept` on.
  Trial run(std::size_t first_kept, const Options& options, StepObserver* observer,
            const std::function<void(const MutableTensorRef&)>& change_input = {}) const;
  Verdict keeping_from(std::size_t first_kept);
  Difference difference_in(std::uint32_t tensor, const TensorRef& got);

  [[nodiscard]] double tolerance_of(std::uint32_t tensor) const;
  [[nodiscard]] double largest_term(std::uint32_t tensor) const;
  const std::map<std::uint32_t, Difference>& sensitivities();

  Session& session_;
  double tolerance_;
  Provenance graph_;
  std::vector<Watched> watched_;
  std::optional<Trial> reference_;
  std::optional<std::map<std::uint32_t, Difference>> sensitivities_;
};

}  // namespace neurun::cli
