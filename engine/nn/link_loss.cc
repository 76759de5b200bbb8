#include "engine/nn/link_loss.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace sluice {
namespace {

// Calls visit(link) for each link whose source is no answer. See LinkObjective::reads_neighbours.
template <typename Visit>
void ForEachBareSource(const BatchLinks& links, const LinkObjective& objective,
                       const Visit& visit) {
  if (objective.parts == nullptr || !objective.reads_neighbours) return;
  const PartLayout& parts = objective.parts->parts();
  const size_t count = links.relations.size();
  std::vector<bool> listed(parts.size());
  for (const NodeId dst : links.nodes.subspan(count, count)) listed[parts.PartOf(dst)] = true;
  for (size_t link = 0; link < count; ++link) {
    if (!listed[parts.PartOf(links.nodes[link])]) visit(link);
  }
}

// A batch's index arrays, which go to the device as one.
struct IndexLayout {
  IndexLayout(const LinkShape& shape, const LinkBatchSize& batch)
      : keys((2 * batch.links) + batch.negatives),
        side_of(keys),
        part_of(side_of + keys),
        log_weights(part_of + keys),
        relation_of(log_weights + keys),
        keys_by_node(relation_of + (2 * batch.links)),
        queries_by_relation(keys_by_node + keys + batch.rows + 2),
        size(queries_by_relation + (2 * batch.links) + shape.relation_rows() + 2) {}

  // The keys' nodes come first, `keys` of them. The other members are the offsets of the arrays
  // that follow, and the total, in uint32s.
  uint64_t keys;
  uint64_t side_of;
  uint64_t part_of;
  uint64_t log_weights;  // These are floats.
  uint64_t relation_of;
  uint64_t keys_by_node;
  uint64_t queries_by_relation;
  uint64_t size;
};

// Writes at `out` the positions in `values`, sorted by value, and then their indptr. Values are
// below `limit`.
void ListPlaces(std::span<const uint32_t> values, size_t limit, uint32_t* out) {
  const std::span indptr(out + values.size(), limit + 2);
  std::ranges::fill(indptr, 0);
  for (const uint32_t value : values) ++indptr[value + 2];
  std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
  for (uint32_t place = 0; place < values.size(); ++place) out[indptr[values[place] + 1]++] = place;
}

// Adds up, for each row of `value`, the rows of `gradients` that ListPlaces has listed for it.
void AddListed(Device& device, const uint32_t* listed, size_t count, ConstRows gradients,
               const Value& value) {
  const GradientSink sink(device, value);
  device.Run(portable::Gather{
      .edges = {.destinations = value.rows, .indptr = listed + count, .indices = listed},
      .columns = value.width(),
      .in = gradients,
      .sums = sink.rows()});
  sink.Commit();
}

Array<uint32_t> ListIndices(BufferManager& host, const IndexLayout& at, const LinkShape& shape,
                            const BatchLinks& links, const LinkObjective& objective, size_t rows) {
  const size_t count = links.relations.size();
  const std::span<const uint64_t> weight_sums = objective.negative_weights;
  auto indices = host.AllocateArray<uint32_t>(at.size, "links");
  std::ranges::copy(links.rows, indices.begin());
  for (size_t i = 0; i < at.keys; ++i) {
    indices[at.side_of + i] =
        links.sides == nullptr ? 0 : static_cast<uint32_t>(links.sides->SideOf(links.nodes[i]));
    if (const PartChances* const chances = objective.parts) {
      const uint32_t part = indices[at.part_of + i] = chances->parts().PartOf(links.nodes[i]);
      indices[at.log_weights + i] =
          std::bit_cast<uint32_t>(-std::log(static_cast<float>(chances->Of(part))));
    }
    if (weight_sums.empty()) continue;
    const uint64_t weight = weight_sums[links.nodes[i] + 1] - weight_sums[links.nodes[i]];
    indices[at.log_weights + i] =
        std::bit_cast<uint32_t>(std::log(static_cast<float>(std::max<uint64_t>(weight, 1))));
  }
  // An answer on a side of its own has no rivals.
  ForEachBareSource(links, objective,
                    [&](size_t link) { indices[at.side_of + link] = UINT32_MAX; });
  const std::span<uint32_t> relation_of = indices.span().subspan(at.relation_of, 2 * count);
  for (size_t i = 0; i < relation_of.size(); ++i)
    relation_of[i] = shape.RelationRow(links.relations[i % count], /*backwards=*/i >= count);
  ListPlaces(links.rows, rows, &indices[at.keys_by_node]);
  ListPlaces(relation_of, shape.relation_rows(), &indices[at.queries_by_relation]);
  return indices;
}

// Runs `loss` for each draw, and takes its gradient back to the queries and the negatives' keys.
// The scores of only one draw exist at a time, so they stay in the processor's cache.
void SetAgainstDraws(Device& device, const LinkObjective& objective, portable::LinkLoss loss,
                     const portable::LinkBackward& backward) {
  const portable::LinkBatch& batch = loss.batch;
  const size_t terms = objective.Terms(batch.links);
  const auto width = static_cast<uint32_t>(batch.width);
  const auto each = static_cast<uint32_t>(batch.negatives / objective.draws);
  const DeviceBuffer scores =
      device.Allocate(CeilDiv(terms, objective.draws) * each * sizeof(float), "links");
  loss.scores = {scores.floats(), each};
  for (size_t draw = 0; draw < objective.draws; ++draw) {
    loss.asked = ShareOf(terms, objective.draws, draw);
    loss.drawn = {draw * each, (draw + 1) * each};
    const size_t first_key = batch.queries() + loss.drawn.begin;
    if (loss.asked.size() == 0) {
      CopyFloats(device, nullptr, backward.of_keys[first_key], size_t{each} * width);
      continue;
    }
    const Layer layer = ScoreLayer({loss.queries[loss.asked.begin], width}, loss.asked.size(),
                                   {batch.keys[first_key], width}, each, width);
    device.Forward(layer, loss.scores);
    device.Run(loss);
    device.Backward(layer, {.upstream = Columns::Of(loss.scores, each),
                            .weights = {Rows{backward.of_keys[first_key], width}},
                            .input = {Rows{backward.of_queries[loss.asked.begin], width}}});
  }
  if (const size_t unasked = batch.queries() - terms; unasked > 0) {
    CopyFloats(device, nullptr, backward.of_queries[terms], unasked * width);
    CopyFloats(device, nullptr, loss.pulls + terms, unasked);
  }
}

}  // namespace

uint64_t TermsOfLinks(const BatchLinks& links, const LinkObjective& objective) {
  uint64_t terms = objective.Terms(links.relations.size());
  ForEachBareSource(links, objective, [&](size_t /*link*/) { --terms; });
  return terms;
}

Layer ScoreLayer(ConstRows queries, size_t query_count, ConstRows keys, size_t key_count,
                 uint32_t width) {
  return {.input = {query_count, {Columns::Of(queries, width)}},
          .weights = {key_count, {Columns::Of(keys, width)}}};
}

uint64_t LinkLossFootprint(const Device& device, const LinkShape& shape, const LinkBatchSize& size,
                           const LinkObjective& objective) {
  const IndexLayout index(shape, size);
  const uint64_t asked = CeilDiv(objective.Terms(size.links), objective.draws);
  const uint64_t drawn = size.negatives / objective.draws;
  const Layer layer = ScoreLayer({}, asked, {}, drawn, shape.width());
  // The side output's gradient comes to be early, and what follows must then be added to it.
  const uint64_t penalised = objective.l2 > 0 ? ChargeFor<float>(size.rows * shape.dim) : 0;
  return ChargeFor<float>(index.size) + (2 * ChargeFor<float>(index.keys * shape.width())) +
         (3 * ChargeFor<float>(2 * size.links * shape.width())) + ChargeFor<float>(asked * drawn) +
         ChargeFor<float>(4 * size.links) + LossLog::Footprint() + penalised +
         ChargeFor<float>(uint64_t{shape.relation_rows()} * shape.dim) +
         std::max(device.Footprint(layer, Device::Pass::kForward),
                  device.Footprint(layer, Device::Pass::kBackward));
}

uint64_t LinkLossHostFootprint(const LinkShape& shape, const LinkBatchSize& size) {
  return ChargeFor<uint32_t>(IndexLayout(shape, size).size);
}

void BackpropagateLinks(Device& device, BufferManager& host, const Model& model, const Scope& scope,
                        const Value& out, const BatchLinks& links, const LinkObjective& objective,
                        double divisor, LossLog& log) {
  const LinkShape& shape = model.link();
  const size_t count = links.relations.size();
  const size_t queries = 2 * count;
  const size_t negatives = links.rows.size() - queries;
  const uint32_t width = shape.width();
  {
    std::vector<DeviceBuffer> buffers;
    const auto allocate = [&](size_t rows, size_t columns) {
      return Rows{
          buffers.emplace_back(device.Allocate(rows * columns * sizeof(float), "links")).floats(),
          columns};
    };
    const IndexLayout at(shape, {count, negatives, out.rows});
    const auto indices = ListIndices(host, at, shape, links, objective, out.rows);
    auto* const index = reinterpret_cast<uint32_t*>(allocate(at.size, 1).data);
    device.Write(index, std::as_bytes(indices.span()));

    const Value relations = scope[model.relations()];
    const Rows keys = allocate(at.keys, width);
    device.Run(portable::Gather{.edges = {.destinations = at.keys, .own_rows = index},
                                .columns = shape.dim,
                                .in = out.floats(),
                                .roots = keys});
    if (width > shape.dim) device.Run(portable::LinkKeys{at.keys, shape.dim, keys});
    const portable::LinkQueries forward{shape.scoring(),
                                        queries,
                                        shape.dim,
                                        keys,
                                        relations.floats(),
                                        index + at.relation_of,
                                        allocate(queries, width)};
    device.Run(forward);

    const portable::LinkBatch batch{count, negatives, width, index, index + at.side_of, keys};
    const Rows results = allocate(2, queries);
    const auto scale = static_cast<float>(1 / divisor);
    const bool pairwise = objective.loss == RankingLoss::kBpr;
    const bool by_parts = objective.parts != nullptr;
    const bool corrects = by_parts || (!pairwise && !objective.negative_weights.empty());
    const portable::LinkLoss loss{
        .batch = batch,
        .queries = forward.out,
        .pairwise = pairwise,
        .sharpness = objective.temperature > 0 ? static_cast<float>(1 / objective.temperature) : 1,
        .log_weights = corrects ? reinterpret_cast<const float*>(index + at.log_weights) : nullptr,
        .part_of = by_parts ? index + at.part_of : nullptr,
        .scale = scale,
        .losses = results[0],
        .pulls = results[1]};
    const portable::LinkBackward backward{forward,
                                          batch,
                                          results[1],
                                          static_cast<float>(objective.n3) * scale,
                                          allocate(queries, width),
                                          allocate(at.keys, width),
                                          allocate(queries, width)};
    SetAgainstDraws(device, objective, loss, backward);
    device.Run(backward);
    AddListed(device, index + at.keys_by_node, at.keys, backward.of_keys, out);
    if (!relations.empty())
      AddListed(device, index + at.queries_by_relation, queries, backward.of_relations, relations);
    if (const Value& learned = scope.tape().side_output(); objective.l2 > 0) {
      const auto [to, add] = TargetFor(device, learned);
      device.Run(portable::ScaleRows{learned.rows, learned.width(), learned.floats(),
                                     static_cast<float>(objective.l2) * scale, to, add,
                                     index + at.keys_by_node + at.keys});
    }
    log.Add(results[0], objective.Terms(count));
  }
  scope.tape().Backward();
}

}  // namespace sluice
