// From a node's logits to its class. Scoring, `predict` and Predictor all decide here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "sluice/train.h"

namespace sluice {

// How far the logit of class `one` is above that of the other of two classes.
inline float LeadOf(std::span<const float> logits, uint32_t one) {
  return logits[one] - logits[1 - one];
}

inline uint32_t ChooseOfTwo(std::span<const float> logits, uint32_t rare, float margin) {
  return LeadOf(logits, rare) > margin ? rare : 1 - rare;
}

// The likeliest class, unless the run has a margin for a rare one.
inline uint32_t ChooseClass(std::span<const float> logits, const std::optional<RareClass>& rare) {
  if (rare && rare->margin != 0) return ChooseOfTwo(logits, rare->index, rare->margin);
  return std::ranges::max_element(logits) - logits.begin();
}

}  // namespace sluice
