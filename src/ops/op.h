#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

#include "ops/context.h"
#include "ops/field_printer.h"

namespace neurun::core {

/// An operation is a plain struct of attributes with
///   kName     its name;
///   fields()  calls f(name, attribute) for each attribute, if it has any;
///   infer()   checks the inputs, checks or gives the outputs' types, and sets their shapes;
///   eval()    computes the outputs, slowly and plainly. Skipped if there is nothing to write.
/// It may also declare, as true,
///   kStateful         it uses Resources, so it is never folded, dropped or reordered;
///   kReadsShapesOnly  eval() reads no input's data, so it folds as soon as shapes are known;
///   kKeepsBytes       output 0 is input 0 in another shape, so they can share memory.
template <class T>
concept Operation = requires(const T& op, InferContext& infer, const EvalContext& eval) {
  { T::kName } -> std::convertible_to<std::string_view>;
  op.infer(infer);
  op.eval(eval);
};

template <class T>
concept Stateful = T::kStateful;
template <class T>
concept ReadsShapesOnly = T::kReadsShapesOnly;
template <class T>
concept KeepsBytes = T::kKeepsBytes;

/// Any operation; immutable and cheap to copy. There is no central list of operations, so a file
/// depends only on the families that it names.
class Op {
 public:
  template <Operation T>
  Op(T op)  // NOLINT(google-explicit-constructor)
      : held_(static_cast<const Base*>(new Holder<T>(std::move(op)))) {}

  /// Null if this is another operation.
  template <Operation T>
  [[nodiscard]] const T* as() const {
    return is<T>() ? &static_cast<const Holder<T>&>(*held_).op : nullptr;
  }
  template <Operation T>
  [[nodiscard]] bool is() const {
    return held_->traits.type == &typeid(T);
  }

  [[nodiscard]] std::string_view name() const { return held_->traits.name; }
  [[nodiscard]] bool is_stateful() const { return held_->traits.stateful; }
  [[nodiscard]] bool reads_shapes_only() const { return held_->traits.reads_shapes_only; }
  [[nodiscard]] bool keeps_bytes() const { return held_->traits.keeps_bytes; }

  /// Such as "kind=max window=...".
  [[nodiscard]] std::string attributes() const { return held_->attributes(); }
  void infer(InferContext& context) const { held_->infer(context); }
  void eval(const EvalContext& context) const { held_->eval(context); }
  void prefetch() const { __builtin_prefetch(held_.get()); }

 private:
  struct Traits {
    const std::type_info* type;
    std::string_view name;
    bool stateful;
    bool reads_shapes_only;
    bool keeps_bytes;
  };

  struct Base {
    explicit Base(const Traits& of_op) : traits(of_op) {}
    Base(const Base&) = delete;
    Base& operator=(const Base&) = delete;
    virtual ~Base() = default;
    [[nodiscard]] virtual std::string attributes() const = 0;
    virtual void infer(InferContext& context) const = 0;
    virtual void eval(const EvalContext& context) const = 0;
    Traits traits;
  };

  template <class T>
  struct Holder final : Base {
    explicit Holder(T held)
        : Base({&typeid(T), T::kName, Stateful<T>, ReadsShapesOnly<T>, KeepsBytes<T>}),
          op(std::move(held)) {}
    [[nodiscard]] std::string attributes() const override { return FieldPrinter::print(op); }
    void infer(InferContext& context) const override { op.infer(context); }
    void eval(const EvalContext& context) const override { op.eval(context); }
    T op;
  };

  std::shared_ptr<const Base> held_;
};

}  // namespace neurun::core
