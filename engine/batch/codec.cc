#include "engine/batch/codec.h"

#include <algorithm>
#include <array>

#include "engine/batch/wire_arrays.h"
#include "engine/kernels/edge_key.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr size_t kIdsInPiece = 16'384;

// Calls step(first, piece) for each piece of `count` ids, with room for them at their stored width.
template <typename Step>
void ForPieces(uint32_t id_bytes, size_t count, const Step& step) {
  const auto with = [&]<typename Id>(Id /*type*/) {
    std::array<Id, kIdsInPiece> piece;
    for (size_t first = 0; first < count; first += piece.size())
      step(first, std::span(piece).first(std::min(piece.size(), count - first)));
  };
  id_bytes == sizeof(uint32_t) ? with(uint32_t{}) : with(uint64_t{});
}

// A block keeps room for the weights of edges that were drawn and then left out.
bool AreEdgeWeights(const BatchArray<float>& edge_weights, size_t edges,
                    const Aggregation& aggregation) {
  return aggregation.has_edge_weights() ? edge_weights.size() >= edges : edge_weights.empty();
}

bool Fits(Target target, size_t destinations, const Aggregation& aggregation) {
  return target.destination() < destinations && (aggregation.roots || !target.root());
}

bool AreSoundRelations(const Block& block, size_t sources, uint32_t relations) {
  const size_t edges = block.indices.size();
  return block.edge_relations.size() == edges && AllBelow(block.edge_relations, relations) &&
         block.relation_edges.size() == edges &&
         IsIndptr(block.relation_offsets, relations, edges) &&
         std::ranges::all_of(block.relation_edges, [&](EdgeRows ends) {
           return ends.source < sources && ends.destination < block.normalisers.size();
         });
}

bool IsSoundBlock(const Block& block, size_t sources, const Aggregation& aggregation) {
  const size_t destinations = block.normalisers.size();
  const size_t edges = block.indices.size();
  return IsIndptr(block.indptr, destinations, edges) && AllBelow(block.indices, sources) &&
         AreEdgeWeights(block.edge_weights, edges, aggregation) &&
         (aggregation.relations == 0 || AreSoundRelations(block, sources, aggregation.relations)) &&
         block.own_rows.size() == destinations && AllBelow(block.own_rows, sources) &&
         IsIndptr(block.offsets, sources, block.targets.size()) &&
         block.places.size() == block.targets.size() &&
         AllBelow(block.places, std::max<size_t>(edges, 1)) &&
         std::ranges::all_of(
             block.targets, [&](Target target) { return Fits(target, destinations, aggregation); });
}

bool AreSoundLabels(const Batch& batch, size_t rows, const BatchSpec& spec,
                    const DatasetInfo& info) {
  const std::span<const std::byte> labels = batch.seeds.labels.span();
  if (spec.negatives > 0) {
    const std::span relations(reinterpret_cast<const uint32_t*>(labels.data()), labels.size() / 4);
    return (2 * relations.size()) + spec.negatives == batch.seeds.nodes.size() &&
           rows <= batch.seeds.nodes.size() &&
           std::ranges::all_of(relations, [&](uint32_t relation) {
             return relation < std::max(info.relations, 1U);
           });
  }
  if (!spec.labels) return rows <= batch.seeds.nodes.size();
  if (labels.size() != rows * LabelBytes(info)) return false;
  return info.label_kind != LabelKind::kClass ||
         std::ranges::all_of(
             std::span(reinterpret_cast<const int32_t*>(labels.data()), rows), [&](int32_t label) {
               return label == kUnlabelled || static_cast<uint32_t>(label) < info.classes;
             });
}

}  // namespace

BatchCodec::BatchCodec(const Graph& graph, const BatchSpec& spec, Form form)
    : graph_(graph), spec_(spec), hops_(spec.hops), form_(form) {
  if (hops_.front().aggregation.positions)
    Fail(ErrorKind::kUsage, "edge positions cannot be sent to another machine");
}

// With attention the last hop just fetches rows, so the first layer has the one before it too.
size_t BatchCodec::BlockCount() const {
  if (form_ != Form::kFirstLayer) return hops_.size() - 1;
  return hops_.front().aggregation.rule == Aggregation::Rule::kAttention ? 1 : 0;
}

template <typename SomeBatch, typename Visit>
void BatchCodec::VisitArrays(SomeBatch& batch, const Visit& visit) const {
  const auto each = [&](auto&... arrays) { (visit(arrays), ...); };
  if (form_ != Form::kFirstLayer) each(batch.seeds.nodes, batch.seeds.rows, batch.seeds.labels);
  for (auto& hop : std::span(batch.hops).last(BlockCount())) {
    auto& block = hop.front();
    each(block.indptr, block.indices, block.edge_weights, block.normalisers, block.own_rows,
         block.offsets, block.targets, block.places);
    if (hops_.front().aggregation.relations > 0)
      each(block.edge_relations, block.relation_offsets, block.relation_edges);
  }
  if (form_ != Form::kBySource) each(batch.input().indptr);
  each(batch.input().edge_weights, batch.input().normalisers);
}

uint64_t BatchCodec::Bytes(const Batch& batch) const {
  const uint64_t key_bytes = form_ == Form::kBySource ? sizeof(uint64_t) : graph_.id_bytes();
  uint64_t bytes = (2 * sizeof(uint64_t)) + (batch.input().keys.size() * key_bytes);
  VisitArrays(batch,
              [&](const auto& array) { bytes += sizeof(uint64_t) + array.span().size_bytes(); });
  return bytes;
}

void BatchCodec::Write(const Batch& batch, Attachment& out) const {
  WriteWord(out, batch.index);
  VisitArrays(batch, [&](const auto& array) { WriteArray(out, array); });
  WriteWord(out, batch.input().keys.size());
  if (form_ == Form::kBySource) {
    out.Write(std::as_bytes(batch.input().keys.span()));
    return;
  }
  const EdgeKeys edge_keys(graph_.info().nodes);
  ForPieces(graph_.id_bytes(), batch.input().keys.size(), [&](size_t first, auto piece) {
    for (size_t i = 0; i < piece.size(); ++i)
      piece[i] = edge_keys.SourceOf(batch.input().keys[first + i]);
    out.Write(std::as_bytes(piece));
  });
}

Batch BatchCodec::Read(Attachment& in, BufferManager& memory, uint64_t most_bytes) const {
  Batch batch{.index = ReadWord(in)};
  while (batch.hops.size() < BlockCount()) batch.hops.emplace_back(1);
  VisitArrays(batch, [&](auto& array) { ReadArray(in, memory, most_bytes, array); });
  AllocateAsTold(in, memory, most_bytes, batch.input().keys);
  if (form_ == Form::kBySource) {
    in.Read(std::as_writable_bytes(batch.input().keys.span()));
  } else {
    ReadSources(in, batch);
  }
  if (!IsSound(batch)) FailMalformedBatch();
  return batch;
}

// A key's target follows from its place.
void BatchCodec::ReadSources(Attachment& in, Batch& batch) const {
  const BatchInput& input = batch.input();
  const std::span<uint64_t> keys = input.keys.span();
  ForPieces(graph_.id_bytes(), keys.size(), [&](size_t first, auto piece) {
    in.Read(std::as_writable_bytes(piece));
    std::ranges::copy(piece, &keys[first]);
  });
  const uint32_t destinations = input.normalisers.size();
  const size_t roots = hops_.back().aggregation.roots ? destinations : 0;
  if (!IsIndptr(input.indptr, destinations, keys.size() - roots)) FailMalformedBatch();
  const EdgeKeys edge_keys(graph_.info().nodes);
  for (uint32_t d = 0; d < destinations; ++d) {
    for (size_t i = input.indptr[d]; i < input.indptr[d + 1]; ++i)
      keys[i] = edge_keys.Pack(keys[i], Target::Neighbour(d, i == input.indptr[d]));
    if (roots == 0) continue;
    uint64_t& root = keys[keys.size() - roots + d];
    root = edge_keys.Pack(root, Target::Root(d));
  }
}

bool BatchCodec::IsSound(const Batch& batch) const {
  const BatchInput& input = batch.input();
  const DatasetInfo& info = graph_.info();
  const EdgeKeys edge_keys(info.nodes);
  const Aggregation& last = hops_.back().aggregation;
  size_t rows = input.normalisers.size();
  const size_t edge_weights =
      input.keys.size() - (form_ != Form::kBySource && last.roots ? rows : 0);
  bool sound = rows > 0 && AreEdgeWeights(input.edge_weights, edge_weights, last) &&
               (form_ != Form::kBySource || std::ranges::is_sorted(input.keys.span()));
  for (const uint64_t key : input.keys.span()) {
    sound &= edge_keys.SourceOf(key) < info.nodes && Fits(edge_keys.TargetOf(key), rows, last);
  }
  for (size_t i = batch.hops.size(); i-- > 0; rows = batch.block(i).normalisers.size()) {
    sound &= IsSoundBlock(batch.block(i), rows, hops_.front().aggregation);
  }
  return sound && (form_ == Form::kFirstLayer ||
                   (batch.seeds.rows.size() == batch.seeds.nodes.size() &&
                    AllBelow(batch.seeds.rows, rows) && AreSoundLabels(batch, rows, spec_, info)));
}

}  // namespace sluice
