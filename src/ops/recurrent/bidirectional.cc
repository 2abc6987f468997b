#include "ops/recurrent/bidirectional.h"

#include <numeric>
#include <span>

#include "ops/recurrent/lstm.h"

namespace neurun::core::ops {

std::vector<std::size_t> lstm_direction(bool backward, HasInput has) {
  constexpr std::size_t kWeights = 1;
  constexpr std::size_t kStates = 35;
  constexpr std::size_t kAux = 39;
  constexpr std::size_t kAuxWeights = 40;
  std::vector<std::size_t> positions(Lstm::kInputs, SIZE_MAX);
  // The backward tensors of each kind follow the forward ones.
  const auto take = [&](std::size_t input, std::size_t count, std::size_t forward) {
    const auto run = std::span(positions).subspan(input, count);
    std::iota(run.begin(), run.end(), backward ? forward + count : forward);
  };
  take(Lstm::kInputWeights, Lstm::kOutputState - Lstm::kInputWeights, kWeights);
  take(Lstm::kOutputState, 2, kStates);
  take(Lstm::kAuxWeights, Lstm::kGates, kAuxWeights);
  const bool weighs_aux = has(kAuxWeights + Lstm::kForgetGate);
  positions[Lstm::kInput] = backward && !weighs_aux && has(kAux) ? kAux : 0;
  if (weighs_aux) positions[Lstm::kAuxInput] = kAux;
  return positions;
}

std::vector<std::size_t> rnn_direction(bool backward, HasInput has) {
  constexpr std::size_t kAux = 9;
  constexpr std::size_t kAuxWeights = 10;
  const bool weighs_aux = has(kAuxWeights);
  const std::size_t aux = weighs_aux ? kAux : SIZE_MAX;
  if (!backward) return {0, 1, 2, 3, 4, aux, kAuxWeights};
  return {!weighs_aux && has(kAux) ? kAux : 0, 5, 6, 7, 8, aux, kAuxWeights + 1};
}

}  // namespace neurun::core::ops
