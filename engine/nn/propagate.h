// LightGCN (He et al. 2020). With S = D^-1/2 A D^-1/2, its K layers give
//
//   (x + S x + ... + S^K x) / (K + 1)  =  (x + S (x + S (...))) / (K + 1).
//
// The second form keeps no layer's output. S is symmetric, so over a whole graph the backward pass
// is the forward pass, applied to the gradient.
#pragma once

#include <span>

#include "engine/nn/tape.h"

namespace sluice {

// Both of these return the model's output, and make the rows of `x` that belong to it the tape's
// side output. The edges must outlive Backward.

// `graph` has every edge in both directions, and each node's norm as its normaliser.
Value PropagateOverGraph(Tape& tape, const Value& x, const Edges& graph, size_t layers);
// `hops` are a sampled batch's, from its input nodes inwards.
Value PropagateOverHops(Tape& tape, const Value& x, std::span<const Edges> hops);

// Scales each row, which is plain, to length 1 if it has a gradient, and otherwise to its own
// length to the power `scoring_power`. A row of zeros stays as it is.
Value ScaleLengths(Tape& tape, const Value& rows, double scoring_power);

}  // namespace sluice
