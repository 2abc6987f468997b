#include "api/nnapi/variant.h"

namespace neurun::nnapi {

Variant::Variant(std::shared_ptr<const core::CompiledModel> model,
                 std::vector<std::uint32_t> inputs)
    : model_(std::move(model)), inputs_(std::move(inputs)) {
  idle_.reserve(kMaxIdle);  // Giving back cannot throw.
}

Variant::Loan::Loan(Variant& variant) : variant_(variant) {
  if (const std::scoped_lock lock(variant.mutex_); !variant.idle_.empty()) {
    execution_ = std::move(variant.idle_.back());
    variant.idle_.pop_back();
    return;
  }
  execution_ = std::make_unique<core::Instance>(variant.model_);
}

Variant::Loan::~Loan() {
  const std::scoped_lock lock(variant_.mutex_);
  if (variant_.idle_.size() < kMaxIdle) variant_.idle_.push_back(std::move(execution_));
}

}  // namespace neurun::nnapi
