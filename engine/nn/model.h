// A stack of graph layers. After each but the last comes
//
//   dropout(relu(layer_norm(layer(x) + residual(x))))
//
// where the norm and the residual are optional.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/nn/link_shape.h"
#include "engine/nn/network.h"

namespace sluice {

// What a model may have at either end of its layers.
struct ModelEnds {
  uint32_t learned_dim = 0;
  bool bare = false;  // Whether the model's only layer passes its input on unchanged.
  std::optional<LinkShape> link;
  bool bounded = false;  // See ConvSpec::bounded.
  // How many relations the messages tell apart, a reverse counting as another. 0 if they do not.
  uint32_t relations = 0;
  bool unit_outputs = false;  // Whether each output is scaled to length 1 in training.
  double length_power = 0;    // With `unit_outputs`: see LinkOptions.
};

// Whether each step of such a model propagates over the whole graph, and samples nothing. Its
// ModelInput then has a row for every node, and the graph as its one hop.
bool PropagatesOverGraph(const ModelOptions& options);

// A matrix whose columns meet the model's input.
struct InputTensor {
  TensorId weights;
  TensorId bias;    // The bias that is added to the matrix's product.
  bool aggregated;  // Whether the matrix multiplies a node's aggregate, not the node's own row.
};

class Model final : public Network {
 public:
  // `weighted` is whether the graph has edge weights. Throws kUsage for options that disagree.
  Model(const ModelOptions& options, uint32_t feature_dim, uint32_t classes, bool weighted,
        const ModelEnds& ends = {});

  uint32_t learned_dim() const { return ends_.learned_dim; }
  bool links() const { return ends_.link.has_value(); }
  LinkShape link() const { return ends_.link.value_or(LinkShape()); }
  TensorId relations() const { return relations_; }

  const TensorList& tensors() const override { return tensors_; }
  size_t layers() const { return layers_.size(); }
  uint32_t inputs(size_t layer) const { return layers_[layer].inputs; }
  uint32_t outputs(size_t layer) const { return layers_[layer].outputs; }
  uint32_t width(Output output) const override {
    return output == Output::kLogits ? outputs(layers() - 1) : inputs(layers() - 1);
  }
  const Aggregation& aggregation(size_t layer) const { return layers_[layer].aggregation; }

  // Whether messages depend on their edges' relations. Such a model runs only whole, through Run.
  bool relates() const { return aggregation(0).relations > 0; }
  RelationTensors relation_tensors(size_t layer) const { return layers_[layer].conv->Relate(); }

  // Whether the model is LightGCN, which also runs only through Run.
  bool propagates() const { return !aggregation(0).self_loops; }
  // Whether each edge carries messages in both directions. See WithReverses.
  bool sends_both_ways() const { return relates() || propagates(); }
  // Whether the only use of the input's sums is one product, so that they need not be stored.
  bool TakesDeferredSums() const;

  Head head() const override { return layers_.back().conv->Outputs(); }
  // The matrices that multiply the input. None if the model has no layers.
  std::vector<InputTensor> InputTensors() const;

  // The hops to sample for the model, and the layout of ModelInput::gathered.
  std::vector<HopSpec> Hops(std::span<const int> fanout) const;
  Accumulators InputLayout(Precision precision) const;

  // Runs the model, and returns a row for each seed. Embeddings are the last layer's input, and
  // need two layers.
  Value Run(const Scope& scope, const ModelInput& input, Output output,
            const Dropout& dropout) const override;

  // Run in pieces, for an input that is split by column. The first two take a scope that is split,
  // and only the first layer's hops; their results are to be added up over all the columns. The
  // first is for attention, and its sum is the `logits` of the second.
  bool attends() const { return aggregation(0).rule == Aggregation::Rule::kAttention; }
  Value PartialLogits(const Scope& split, const ModelInput& input) const;
  std::vector<Value> Partials(const Scope& split, const ModelInput& input,
                              const Value& logits) const;
  Value RunFrom(const Scope& scope, std::span<const Value> sums, const ModelInput& input,
                const Dropout& dropout) const;
  // The widths of Partials; and the matrices whose columns meet the input's.
  std::vector<uint32_t> PartialWidths() const;
  std::vector<TensorId> SplitTensors() const;

  // The steps of one layer, for a caller that gathers by itself. Aggregation commutes with the
  // transform, so it may gather rows that are `projected` already; with attention it must.
  uint32_t ProjectedWidth(size_t layer) const;
  bool AttendsToProjectedRows(size_t layer) const;  // Whether Run does so in that layer.
  Value Project(const Scope& scope, size_t layer, const Value& rows) const;
  Value Logits(const Scope& scope, size_t layer, const Value& rows) const;
  Value Finish(const Scope& scope, size_t layer, const Gathered& gathered, bool projected) const;

 private:
  struct Stage {
    std::unique_ptr<Conv> conv;
    uint32_t inputs = 0;
    uint32_t outputs = 0;
    Aggregation aggregation;
    bool activates = false;
    bool residual = false;
    TensorId residual_weights = TensorList::kNone;  // kNone if the row is added as it is.
    TensorId norm_weight = TensorList::kNone;
    TensorId norm_bias = TensorList::kNone;
  };

  // All of a layer that is linear in its input.
  struct Linear {
    Affine sum;
    Affine residual;
  };

  void AddStage(const ModelOptions& options, uint32_t inputs, uint32_t classes, bool weighted);
  // Whether the model takes its input rows one by one, not aggregated.
  bool takes_rows() const { return attends() || relates() || learned_dim() > 0; }
  size_t FirstWithWeights() const;
  Value RunLayers(const Scope& scope, const ModelInput& input, Output output,
                  const Dropout& dropout) const;
  Gathered Attend(const Scope& scope, size_t layer, const Value& rows, const Value& logits,
                  const Edges& edges) const;
  Linear Transform(const Scope& scope, size_t layer, const Gathered& gathered,
                   bool projected) const;
  Affine Apply(const Scope& scope, size_t layer, Linear linear) const;
  // Runs the model from the first layer's result on. The layers before `projected_until` take
  // projected rows.
  Value RunOn(const Scope& scope, Affine out, const ModelInput& input, Output output,
              const Dropout& dropout, size_t projected_until) const;
  Activation ActivationOf(const Scope& scope, size_t layer, const Dropout& dropout) const;

  ModelEnds ends_;
  std::vector<int> fanout_;
  bool over_graph_;  // See PropagatesOverGraph.
  TensorList tensors_;
  TensorId relations_ = TensorList::kNone;
  std::vector<Stage> layers_;
};

// The relation vectors of a link model in `weights`. Empty if it has none.
std::span<const float> RelationsOf(const Model& model, const Parameters& weights);

}  // namespace sluice
