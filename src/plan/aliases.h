#pragma once

#include <cstddef>
#include <vector>

#include "plan/draft.h"
#include "plan/ordering.h"

namespace neurun::core {

/// Where a replica lies: in the memory of `owner`, which may be the replica itself. An owner is
/// outside (see Draft), or lies in an arena.
struct Home {
  ReplicaId owner;
  std::size_t offset = 0;
  /// Whether it is only a part of the owner.
  bool is_part = false;
};

/// Lets replicas share memory, so that reshapes, joins, splits and slices copy nothing. Marks the
/// steps that are then idle, and gives each port its pitch. Without `share`, every replica keeps to
/// itself. The result is by replica.
std::vector<Home> find_aliases(Draft& draft, bool share);

/// Lets elementwise kernels run in place, on an input that every other reader is done with.
void overwrite_dying_inputs(const Draft& draft, const Ancestry& ancestry, std::vector<Home>& homes);

}  // namespace neurun::core
