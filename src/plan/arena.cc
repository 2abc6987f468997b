#include "plan/arena.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/buffer.h"
#include "base/checked.h"
#include "base/rounding.h"

namespace neurun::core {
namespace {

using Indexes = std::vector<std::uint32_t>;
constexpr std::size_t kUnplaced = SIZE_MAX;

/// A block that meets more than this many others gets memory of its own, which keeps planning
/// linear in the number of blocks.
constexpr std::ptrdiff_t kMostNeighbours = 768;

/// For each block, those that are live together with it.
class Neighbours {
 public:
  using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  Neighbours(std::size_t blocks, const Pairs& pairs) : starts_(blocks + 1), all_(2 * pairs.size()) {
    for (const auto& [a, b] : pairs) {
      ++starts_[a];
      ++starts_[b];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const auto& [a, b] : pairs) {
      all_[--starts_[a]] = b;
      all_[--starts_[b]] = a;
    }
  }

  std::span<const std::uint32_t> operator[](std::uint32_t block) const {
    return {all_.data() + starts_[block], all_.data() + starts_[block + 1]};
  }

 private:
  std::vector<std::size_t> starts_;
  Indexes all_;
};

std::size_t padded_size(const Block& block) { return round_up(block.size, Buffer::kAlignment); }

/// Splits the blocks into those that share memory and those that are too crowded to.
std::pair<Indexes, Indexes> split_by_crowding(std::span<const Block> blocks) {
  if (std::ssize(blocks) <= kMostNeighbours) {
    Indexes all(blocks.size());
    std::iota(all.begin(), all.end(), 0);
    return {std::move(all), Indexes()};
  }
  std::vector<std::size_t> firsts;
  std::vector<std::size_t> lasts;
  for (const Block& block : blocks) {
    firsts.push_back(block.first_step);
    lasts.push_back(block.last_step);
  }
  std::ranges::sort(firsts);
  std::ranges::sort(lasts);
  std::pair<Indexes, Indexes> split;
  for (std::uint32_t i = 0; i < blocks.size(); ++i) {
    const auto begun = std::ranges::upper_bound(firsts, blocks[i].last_step);
    const auto ended = std::ranges::lower_bound(lasts, blocks[i].first_step);
    const std::ptrdiff_t met = (begun - firsts.begin()) - (ended - lasts.begin());
    (met <= kMostNeighbours ? split.first : split.second).push_back(i);
  }
  return split;
}

Neighbours find_neighbours(std::span<const Block> blocks, Indexes members) {
  std::ranges::stable_sort(members, [&](std::uint32_t a, std::uint32_t b) {
    return blocks[a].first_step < blocks[b].first_step;
  });
  Neighbours::Pairs pairs;
  pairs.reserve(4 * members.size());
  for (auto block = members.begin(); block != members.end(); ++block) {
    for (auto later = block + 1;
         later != members.end() && blocks[*later].first_step <= blocks[*block].last_step; ++later) {
      pairs.emplace_back(*block, *later);
    }
  }
  return {blocks.size(), pairs};
}

/// The start of the smallest gap between the ranges that holds `size`, or else their end.
std::size_t best_gap(std::vector<std::pair<std::size_t, std::size_t>>& taken, std::size_t size) {
  std::ranges::sort(taken);
  std::size_t best = kUnplaced;
  std::size_t best_size = SIZE_MAX;
  std::size_t free_from = 0;
  for (const auto& [begin, end] : taken) {
    if (begin >= free_from + size && begin - free_from < best_size) {
      best = free_from;
      best_size = begin - free_from;
    }
    free_from = std::max(free_from, end);
  }
  return best != kUnplaced ? best : free_from;
}

ArenaLayout place_in_order(std::span<const Block> blocks, const Indexes& order,
                           const Neighbours& neighbours) {
  ArenaLayout layout{.offsets = std::vector(blocks.size(), kUnplaced)};
  std::vector<std::pair<std::size_t, std::size_t>> taken;
  for (const std::uint32_t index : order) {
    taken.clear();
    for (const std::uint32_t other : neighbours[index]) {
      const std::size_t offset = layout.offsets[other];
      if (offset != kUnplaced) taken.emplace_back(offset, offset + padded_size(blocks[other]));
    }
    const std::size_t size = padded_size(blocks[index]);
    layout.offsets[index] = best_gap(taken, size);
    layout.size = std::max(layout.size, checked_add(layout.offsets[index], size));
  }
  return layout;
}

ArenaLayout lay_out(std::span<const Block> blocks, Indexes order, const Indexes& crowded,
                    const Neighbours& neighbours) {
  std::ranges::stable_sort(
      order, [&](std::uint32_t a, std::uint32_t b) { return blocks[a].size > blocks[b].size; });
  ArenaLayout best = place_in_order(blocks, order, neighbours);

  // Where that wastes room, the block that ended up on top is given an earlier turn.
  constexpr int kMostRetries = 8;
  const std::size_t good_enough = peak_live_bytes(blocks) / 32 * 33 + 4096;
  ArenaLayout last = best;
  for (int retry = 0; retry < kMostRetries && best.size > good_enough; ++retry) {
    const auto top = std::ranges::find_if(order, [&](std::uint32_t index) {
      return last.offsets[index] + padded_size(blocks[index]) == last.size;
    });
    std::rotate(order.begin(), top, top + 1);
    last = place_in_order(blocks, order, neighbours);
    if (last.size < best.size) best = last;
  }

  for (const std::uint32_t index : crowded) {
    best.offsets[index] = best.size;
    best.size = checked_add(best.size, padded_size(blocks[index]));
  }
  return best;
}

}  // namespace

ArenaLayout plan_arena(std::span<const Block> blocks) {
  const auto [sharing, crowded] = split_by_crowding(blocks);
  return lay_out(blocks, sharing, crowded, find_neighbours(blocks, sharing));
}

ArenaLayout plan_arena(std::span<const Block> blocks,
                       FunctionRef<bool(std::size_t, std::size_t)> may_meet) {
  Neighbours::Pairs pairs;
  std::vector<std::ptrdiff_t> met(blocks.size());
  const auto is_crowded = [&](std::uint32_t index) { return met[index] > kMostNeighbours; };
  for (std::uint32_t a = 0; a < blocks.size(); ++a) {
    for (std::uint32_t b = a + 1; b < blocks.size() && !is_crowded(a); ++b) {
      if (is_crowded(b) || !may_meet(a, b)) continue;
      pairs.emplace_back(a, b);
      ++met[a];
      ++met[b];
    }
  }
  Indexes sharing;
  Indexes crowded;
  for (std::uint32_t i = 0; i < blocks.size(); ++i)
    (is_crowded(i) ? crowded : sharing).push_back(i);
  return lay_out(blocks, sharing, crowded, {blocks.size(), pairs});
}

std::size_t peak_live_bytes(std::span<const Block> blocks) {
  std::size_t steps = 0;
  for (const Block& block : blocks) steps = std::max(steps, block.last_step + 1);
  std::vector<std::size_t> change(steps + 1);  // Wraps below zero, and back in the running sum.
  for (const Block& block : blocks) {
    change[block.first_step] += block.size;
    change[block.last_step + 1] -= block.size;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return *std::ranges::max_element(change);
}

}  // namespace neurun::core
