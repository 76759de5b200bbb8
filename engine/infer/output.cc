#include "engine/infer/output.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/nn/decision.h"
#include "storage/ids/id_finder.h"
#include "storage/open/open_results.h"

namespace sluice {

OutputKind OutputKindOf(const PredictOptions& options, LabelKind labels) {
  if (options.embeddings) return OutputKind::kEmbeddings;
  if (labels == LabelKind::kClass)
    return options.scores ? OutputKind::kSoftmax : OutputKind::kClass;
  return labels == LabelKind::kReal ? OutputKind::kReals : OutputKind::kSigmoids;
}

OutputSpec::OutputSpec(ResultSpec result, const NodeSet& set, const Schema& model,
                       OutputKind wanted, uint32_t width, std::optional<RareClass> rare_class)
    : file(std::move(result)),
      nodes(set),
      kind(wanted),
      columns(width),
      rare(std::move(rare_class)) {
  file.integer_ids = IdKindOf(set) != IdKind::kText;
  file.longest_id = LongestId(set);
  file.dim = kind == OutputKind::kClass ? 0 : columns;
  if (kind == OutputKind::kEmbeddings) return;
  std::vector<std::string> names = NamesOrNumbers(model.labels, columns);
  if (kind == OutputKind::kClass) {
    file.labels = std::move(names);
    if (rare) file.second_score = "score_" + rare->label;
  } else if (kind == OutputKind::kReals && columns == 1) {
    file.column_names = {"prediction"};
  } else {
    for (const std::string& name : names) {
      file.column_names.push_back((kind == OutputKind::kReals ? "prediction_" : "score_") + name);
    }
  }
}

void OutputSpec::NameByEnds(const Graph& graph, NodeSetId set) {
  pairs_in = &graph;
  pairs = set;
  file.labelled_pairs = file.integer_ids = true;
  file.longest_id = 1;
  for (const EdgeSetId end : graph.EndsOfPairs(set)) {
    const EdgeSet& edges = graph.edges(end);
    const NodeSet& type = graph.nodes(edges.src);
    file.integer_ids &= IdKindOf(type) != IdKind::kText && edges.degrees.edges == nodes.count;
    file.longest_id = std::max(file.longest_id, LongestId(type));
  }
}

uint64_t OutputWriter::Footprint(const OutputSpec& spec, IoBackend io) {
  const size_t batch = ResultFile::BatchRows(spec.file);
  return ChargeFor<NodeId>(batch) + ChargeFor<Time>(spec.file.times ? batch : 0) +
         ChargeFor<uint32_t>(batch) + ChargeFor<float>(batch * spec.file.values_per_row()) +
         (spec.pairs_in == nullptr ? IdLookup::Footprint(spec.nodes, io, batch)
                                   : PairLookup::Footprint(*spec.pairs_in, spec.pairs, io, batch)) +
         ResultFileFootprint(spec.file);
}

OutputWriter::OutputWriter(const Resources& resources, const OutputSpec& spec)
    : spec_(spec),
      pool_(resources.pool),
      nodes_(
          resources.memory.AllocateArray<NodeId>(ResultFile::BatchRows(spec.file), "the output")),
      times_(
          resources.memory.AllocateArray<Time>(spec.file.times ? nodes_.size() : 0, "the output")),
      classes_(resources.memory.AllocateArray<uint32_t>(nodes_.size(), "the output")),
      values_(resources.memory.AllocateArray<float>(nodes_.size() * spec.file.values_per_row(),
                                                    "the output")),
      file_(CreateResultFile(resources, spec.file)) {
  if (spec.pairs_in == nullptr) {
    ids_.emplace(resources, spec.nodes, nodes_.size());
  } else {
    ends_.emplace(resources, *spec.pairs_in, spec.pairs, nodes_.size());
  }
}

void OutputWriter::Write(size_t count, const std::function<Row(size_t)>& row) {
  for (size_t first = 0; first < count;) {
    const size_t size = std::min(count - first, nodes_.size() - waiting_);
    pool_.ParallelFor(pool_.threads(), [&](size_t task, int) {
      const Range share = ShareOf(size, pool_.threads(), task);
      for (size_t i = share.begin; i < share.end; ++i) Keep(row(first + i), waiting_ + i);
    });
    first += size;
    waiting_ += size;
    if (waiting_ == nodes_.size()) Flush();
  }
}

void OutputWriter::Keep(const Row& row, size_t slot) {
  const std::span<const float> values(row.values, spec_.columns);
  nodes_[slot] = row.node;
  if (spec_.file.times) times_[slot] = row.time;
  float* const out = &values_[slot * spec_.file.values_per_row()];
  if (spec_.kind == OutputKind::kEmbeddings || spec_.kind == OutputKind::kReals) {
    std::ranges::copy(values, out);
    return;
  }
  if (spec_.kind == OutputKind::kSigmoids) {
    std::ranges::transform(values, out, [](float logit) { return 1 / (1 + std::exp(-logit)); });
    return;
  }
  const auto best = std::ranges::max_element(values);
  float total = 0;
  for (const float value : values) total += std::exp(value - *best);
  const auto probability = [&](float logit) { return std::exp(logit - *best) / total; };
  if (spec_.kind == OutputKind::kSoftmax) {
    std::ranges::transform(values, out, probability);
    return;
  }
  classes_[slot] = ChooseClass(values, spec_.rare);
  out[0] = probability(values[classes_[slot]]);
  if (spec_.rare) out[1] = probability(values[spec_.rare->index]);
}

void OutputWriter::Flush() {
  const auto write = [&](size_t first, std::span<const std::string_view> ids,
                         std::span<const std::string_view> second_ids = {}) {
    file_->Write({ids, &classes_[first], &values_[first * spec_.file.values_per_row()],
                  second_ids.data(), spec_.file.times ? &times_[first] : nullptr});
  };
  const std::span<const NodeId> nodes = nodes_.span().first(std::exchange(waiting_, 0));
  if (ids_) ids_->Lookup(nodes, write);
  if (ends_) ends_->Lookup(nodes, write);
}

void OutputWriter::Commit() {
  if (waiting_ > 0) Flush();
  file_->Commit();
}

}  // namespace sluice
