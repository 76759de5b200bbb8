#include "engine/nn/link_loss.h"

#include <algorithm>
#include <numeric>

namespace sluice {
namespace {

// A batch's index arrays, which go to the device as one.
struct IndexLayout {
  IndexLayout(const LinkShape& shape, uint64_t links, uint64_t negatives)
      : keys((2 * links) + negatives),
        side_of(keys),
        relation_of(side_of + keys),
        keys_by_node(relation_of + (2 * links)),
        queries_by_relation(keys_by_node + (2 * keys) + 2),
        size(queries_by_relation + (2 * links) + shape.relation_rows() + 2) {}

  // The keys' nodes come first, `keys` of them. The other members are the offsets of the arrays
  // that follow, and the total, in uint32s.
  uint64_t keys;
  uint64_t side_of;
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

}  // namespace

Layer ScoreLayer(ConstRows queries, size_t query_count, ConstRows keys, size_t key_count,
                 uint32_t width) {
  return {.input = {query_count, {Columns::Of(queries, width)}},
          .weights = {key_count, {Columns::Of(keys, width)}}};
}

uint64_t LinkLossFootprint(const Device& device, const LinkShape& shape, uint64_t links,
                           uint64_t negatives) {
  const IndexLayout index(shape, links, negatives);
  const Layer layer = ScoreLayer({}, 2 * links, {}, negatives, shape.width());
  return ChargeFor<float>(index.size) + (2 * ChargeFor<float>(index.keys * shape.width())) +
         (3 * ChargeFor<float>(2 * links * shape.width())) +
         ChargeFor<float>(2 * links * negatives) + ChargeFor<float>(4 * links) +
         LossLog::Footprint() + ChargeFor<float>(uint64_t{shape.relation_rows()} * shape.dim) +
         std::max(device.Footprint(layer, Device::Pass::kForward),
                  device.Footprint(layer, Device::Pass::kBackward));
}

uint64_t LinkLossHostFootprint(const LinkShape& shape, uint64_t links, uint64_t negatives) {
  return ChargeFor<uint32_t>(IndexLayout(shape, links, negatives).size);
}

void BackpropagateLinks(Device& device, BufferManager& host, const Model& model, const Scope& scope,
                        const Value& out, const BatchLinks& links, double regularise,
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
    const IndexLayout at(shape, count, negatives);
    const auto indices = host.AllocateArray<uint32_t>(at.size, "links");
    std::ranges::copy(links.rows, indices.begin());
    for (size_t i = 0; i < at.keys; ++i) {
      indices[at.side_of + i] =
          links.sides == nullptr ? 0 : static_cast<uint32_t>(links.sides->SideOf(links.nodes[i]));
    }
    const std::span<uint32_t> relation_of = indices.span().subspan(at.relation_of, queries);
    for (size_t i = 0; i < queries; ++i)
      relation_of[i] = shape.RelationRow(links.relations[i % count], /*backwards=*/i >= count);
    ListPlaces(links.rows, out.rows, &indices[at.keys_by_node]);
    ListPlaces(relation_of, shape.relation_rows(), &indices[at.queries_by_relation]);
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
    const Layer layer = ScoreLayer(forward.out, queries, {keys[queries], width}, negatives, width);
    const Rows scores = allocate(queries, negatives);
    device.Forward(layer, scores);

    const portable::LinkBatch batch{count, negatives, width, index, index + at.side_of, keys};
    const Rows results = allocate(2, queries);
    const auto scale = static_cast<float>(1 / divisor);
    device.Run(portable::LinkLoss{batch, forward.out, scale, scores, results[0], results[1]});
    const portable::LinkBackward backward{forward,
                                          batch,
                                          results[1],
                                          static_cast<float>(regularise) * scale,
                                          allocate(queries, width),
                                          allocate(at.keys, width),
                                          allocate(queries, width)};
    device.Backward(layer, {.upstream = Columns::Of(scores, negatives),
                            .weights = {Rows{backward.of_keys[queries], width}},
                            .input = {backward.of_queries}});
    device.Run(backward);
    AddListed(device, index + at.keys_by_node, at.keys, backward.of_keys, out);
    if (!relations.empty())
      AddListed(device, index + at.queries_by_relation, queries, backward.of_relations, relations);
    log.Add(results[0], queries);
  }
  scope.tape().Backward();
}

}  // namespace sluice
