// One graph layer, in the six steps of P3 (Gandhi and Iyer 2021):
//
//   partition  Scope::Partition   the share of a weight that meets this device's input columns
//   scatter    Conv::Scatter      what each row offers its edges, besides itself
//   gather     Conv::Gather       how a node weighs its edges
//   transform  Conv::Transform    a linear map of what was gathered
//   sync       Model::Partials    adds up the ranks' results, if each has only some columns
//   apply      Conv::Apply        the rest
//
// All before sync is linear in the input's columns. That lets the model reorder and fuse those
// steps, run them as rows stream from the disk, or split them by column, with no help from a layer.
//
// To add a layer, write its file in convs/ and give it a case in MakeConv. docs/development.md has
// the steps.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/batch/hop_spec.h"
#include "engine/nn/parameters.h"
#include "engine/nn/tape.h"
#include "sluice/train.h"

namespace sluice {

using TensorId = TensorList::Id;

// One pass through a model.
class Scope {
 public:
  // `weights` and `gradient` are on the tape's device, laid out as `tensors`. Without a gradient,
  // nothing is kept for a backward pass.
  Scope(Tape& tape, const TensorList& tensors, float* weights, float* gradient = nullptr)
      : tape_(tape), tensors_(tensors), weights_(weights), gradient_(gradient) {}

  // The scope for a first layer whose input has only `columns` of the features.
  Scope SplitBy(Range columns) const;

  Tape& tape() const { return tape_; }
  // Tensor `id`: a matrix as it is, and any other shape as one row. Empty for kNone.
  Value operator[](TensorId id) const;
  // The columns of matrix `id` that SplitBy chose, or all of them if the scope is not split.
  Value Partition(TensorId id) const;

 private:
  Tape& tape_;
  const TensorList& tensors_;
  float* weights_;
  float* gradient_;
  std::optional<Range> columns_;
};

// A layer's linear map. Weights are [outputs, inputs]. With no weights, the layer passes its sums
// on as they are.
struct Projection {
  TensorId weights = TensorList::kNone;
  TensorId root_weights = TensorList::kNone;
  TensorId bias = TensorList::kNone;  // The bias is added once, after the sync.
};

// The tensors by which a layer's messages depend on their edges' relations. Each has a row for each
// relation. A layer has gates or bases: see kernels/portable/relate.h.
struct RelationTensors {
  TensorId gates = TensorList::kNone;
  TensorId shifts = TensorList::kNone;
  uint32_t bases = 0;
  TensorId mixtures = TensorList::kNone;  // kNone if each relation is a basis of its own.
};

// A layer's tensors that have a row, or a value, for each of its outputs.
struct Head {
  std::vector<TensorId> weights;
  TensorId bias = TensorList::kNone;
  // Tensors that multiply what `weights` give, as attention's vectors do.
  std::vector<TensorId> readers;
};

class Conv {
 public:
  virtual ~Conv() = default;

  // The attention logits of `rows`, as portable::Attend takes them. They must be linear in `rows`.
  // A layer without attention has none.
  virtual Affine Scatter(const Scope& /*scope*/, const Value& /*rows*/) const { return {}; }
  // How the layer aggregates. The model clears `weights` if the graph has none, and sets `roots` if
  // it needs them itself.
  virtual Aggregation Gather() const = 0;
  // What an edge does to its source's row. Only a layer whose Gather has relations overrides it.
  virtual RelationTensors Relate() const { return {}; }
  virtual Projection Transform() const = 0;
  virtual Affine Apply(const Scope& /*scope*/, const Affine& sum) const { return sum; }
  // The tensors that make the layer's outputs. The default is those of Transform; a layer whose
  // Apply or Scatter has tensors overrides it.
  virtual Head Outputs() const;
};

// What a layer is made from. The layer adds its tensors, under PyG's names, to `tensors`.
struct ConvSpec {
  // Adds a tensor named convs.INDEX.NAME.
  TensorId Add(std::string_view name, std::vector<int64_t> shape, Initial initial) const;

  const ModelOptions& options;
  TensorList& tensors;
  size_t index;
  bool last;
  uint32_t inputs;
  uint32_t outputs;
  bool bounded = false;    // Whether the output's size must not grow with a node's degree.
  uint32_t relations = 0;  // See ModelEnds::relations.
};

std::unique_ptr<Conv> MakeConv(const ConvSpec& spec);

// The file of each kind, in convs/, defines its specialisation.
template <ModelKind kKind>
std::unique_ptr<Conv> MakeConvOf(const ConvSpec& spec);
std::unique_ptr<Conv> MakeRgcn(const ConvSpec& spec);
std::unique_ptr<Conv> MakeExperimental(const ConvSpec& spec, const ExperimentalLayer& layer);

}  // namespace sluice
