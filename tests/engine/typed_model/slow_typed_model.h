// The typed model as docs/models.md defines it: one node at a time, in doubles, straight from plain
// tables. It shares no code with the model or the sampler.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "engine/nn/parameters.h"
#include "engine/typed/encoders.h"
#include "tests/engine/typed_model/scalar_tape.h"
#include "tests/support/plain_tables.h"

namespace sluice::test {

class SlowTypedModel {
 public:
  using Row = std::vector<Traced>;
  // What dropout multiplies one value of a layer's output by. `type` is an index into the encoders.
  using DropoutFactor =
      std::function<double(size_t layer, size_t type, const TimedNode& node, uint32_t column)>;

  // `sampling` takes the latest edges of a timed set, and all those of any other.
  SlowTypedModel(const PlainTables& tables, const TypedSampling& sampling,
                 const ModelOptions& options, const Encoders& encoders, const Parameters& weights,
                 DropoutFactor dropout = {});

  // The node's row after that many layers.
  const Row& Hidden(size_t layers, NodeSetId set, const TimedNode& node);
  Row Logits(const TimedNode& seed);
  // The derivative of `result` by each value of each tensor.
  std::map<std::string, std::vector<double>> Gradients(const Traced& result) const;

 private:
  struct Drawn {
    std::vector<Row> sources;
    std::vector<Row> ages;
    size_t degree = 0;
  };

  Row Linear(const std::string& tensor, const Row& in) const;
  Row Encode(const std::string& name, const std::vector<FieldEncoder>& fields,
             const PlainCells& cells, Row extra) const;
  Row Input(NodeSetId set, const TimedNode& node) const;
  Drawn Draw(size_t layer, size_t type, const TimedNode& node);
  Row Attend(const std::string& conv, const Drawn& drawn, const Row& root) const;
  Row Message(size_t layer, size_t type, const TimedNode& node, const Row& root);
  Row Layer(size_t layer, NodeSetId set, const TimedNode& node);
  size_t TypeOf(NodeSetId set) const;
  EdgeSetId SetOf(size_t edge_type) const;

  const PlainTables& tables_;
  const TypedSampling& sampling_;
  const ModelOptions& options_;
  const Encoders& encoders_;
  DropoutFactor dropout_;
  ScalarTape tape_;
  std::map<std::string, Row> tensors_;
  std::map<std::tuple<size_t, NodeSetId, TimedNode>, Row> hidden_;
};

}  // namespace sluice::test
