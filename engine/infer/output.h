#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "sluice/predict.h"
#include "storage/dataset/schema.h"
#include "storage/ids/pair_lookup.h"
#include "storage/output/result_file.h"

namespace sluice {

// What is written of a model's outputs.
enum class OutputKind {
  kClass,  // The chosen class, its probability, and that of any rare class.
  kSoftmax,
  kSigmoids,
  kReals,
  kEmbeddings,
};

OutputKind OutputKindOf(const PredictOptions& options, LabelKind labels);

struct OutputSpec {
  // Fills in what `file` must know of the ids of `set` and of the model's classes.
  OutputSpec(ResultSpec result, const NodeSet& set, const Schema& model, OutputKind wanted,
             uint32_t width, std::optional<RareClass> rare_class = {});

  // For `nodes` that are labelled edges of `graph`, which outlives the spec: names them by their
  // ends.
  void NameByEnds(const Graph& graph, NodeSetId set);

  ResultSpec file;
  const NodeSet& nodes;
  OutputKind kind;
  uint32_t columns;  // The width of the model's output: embeddings, or logits.
  std::optional<RareClass> rare;
  const Graph* pairs_in = nullptr;  // These two are set by NameByEnds.
  NodeSetId pairs = 0;
};

// Streams a model's outputs to the user's file, under the user's ids and label names. The file
// appears only at Commit.
class OutputWriter {
 public:
  struct Row {
    NodeId node;
    const float* values;     // The node's outputs: OutputSpec::columns floats.
    Time time = kEndOfTime;  // The time of the prediction, if the file has times.
  };

  static uint64_t Footprint(const OutputSpec& spec, IoBackend io);

  // `spec` outlives the writer.
  OutputWriter(const Resources& resources, const OutputSpec& spec);

  // Appends row(0) to row(count - 1). `row` may be called from several threads.
  void Write(size_t count, const std::function<Row(size_t)>& row);
  void Commit();

 private:
  void Keep(const Row& row, size_t slot);
  void Flush();

  const OutputSpec& spec_;
  ThreadPool& pool_;
  // Rows wait here, so that their ids are looked up many at a time.
  Array<NodeId> nodes_;
  Array<Time> times_;
  Array<uint32_t> classes_;
  Array<float> values_;
  size_t waiting_ = 0;
  std::optional<IdLookup> ids_;  // One of these two is set.
  std::optional<PairLookup> ends_;
  std::unique_ptr<ResultFile> file_;
};

}  // namespace sluice
