#include "exec/frame.h"

#include "base/error.h"

namespace neurun::core {

std::byte* Slot::make_room(const std::shared_ptr<MemoryBudget>& budget) {
  const std::size_t bytes = type.bytes();
  std::byte* room = destination.data();
  if (room == nullptr || destination.size() < bytes) {
    data = nullptr;
    own.reserve(bytes, budget);
    room = own.data();
  }
  data = room;
  return room;
}

Slot& Frame::add_slot(ValueId id) {
  const Value& value = graph_.value(id);
  slots_[id] = std::make_unique<Slot>(Slot{.type = value.type, .data = value.view().data()});
  return *slots_[id];
}

void Frame::bind_inputs(std::span<const Argument> inputs) {
  if (inputs.size() != graph_.inputs().size()) {
    fail(ErrorCode::kInvalidArgument, "{} inputs are given, but the model takes {}", inputs.size(),
         graph_.inputs().size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape;
    Slot& input = slot(graph_.inputs()[i]);
    if (!shape.is_concrete())
      fail(ErrorCode::kInvalidArgument, "input {} has the shape {}", i, shape);
    if (shape != input.type.shape) {
      input.type.with_shape(shape).check();
      const ValueId id = graph_.inputs()[i];
      if (graph_.input_shapes_bind && !graph_.type(id).shape.admits(shape)) {
        fail(ErrorCode::kInvalidArgument, "{} takes the shape {}, not {}", describe(graph_, id),
             graph_.type(id).shape, shape);
      }
    }
    input.refer_to(inputs[i]);
  }
}

void Frame::set_destinations(std::span<const std::span<std::byte>> destinations) {
  for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
    slot(graph_.outputs()[i]).destination =
        i < destinations.size() ? destinations[i] : std::span<std::byte>();
  }
}

}  // namespace neurun::core
