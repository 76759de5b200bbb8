// A model learns real labels that are centred and scaled, and is saved with that undone in its last
// layer. So whatever loads the weights gets the user's units, with no step of its own.
#pragma once

#include "engine/nn/network.h"
#include "engine/nn/objective.h"
#include "engine/node/label_summary.h"

namespace sluice {

// Each column's mean, and the power of two nearest to its deviation. Multiplying a weight by a
// power of two is exact in fp32 and in bf16, so the saved model rounds as the trained one did.
LabelScale ScaleOf(const LabelSummary& summary);

// These two turn weights that give scaled labels into weights that give the user's, and back. With
// an empty scale they do nothing.
void ToUserUnits(const Network& model, const LabelScale& scale, const Parameters& weights);
void FromUserUnits(const Network& model, const LabelScale& scale, const Parameters& weights);

}  // namespace sluice
