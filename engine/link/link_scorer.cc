#include "engine/link/link_scorer.h"

#include <algorithm>
#include <bitset>

#include "engine/link/device_scorer.h"
#include "engine/link/host_scorer.h"
#include "engine/table/vectors.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

using portable::kQueryBits;
using portable::kQueryMask;

constexpr uint64_t kQuerySortBytes = MiB(12);

uint64_t ScorerDeviceBytes(const Device& device, LinkShape shape, QueryGroup group) {
  // Popularity is ranked within the same memory, and has two counts for each node.
  if (!device.on_host()) shape.dim = std::max(shape.dim, 2U);
  return ChargeFor<float>(uint64_t{shape.relation_rows()} * shape.dim) +
         ChargeFor<uint32_t>(group.queries) +
         (2 * ChargeFor<float>(group.queries * shape.width())) +
         (device.on_host() ? HostScorer::Footprint(device, shape, group.queries)
                           : DeviceScorer::Footprint(shape, group));
}

}  // namespace

// This many queries make reading the vectors cheap beside multiplying them.
size_t LinkScorer::MostQueries(const LinkShape& shape) {
  return std::clamp<size_t>(MiB(4) / sizeof(float) / shape.width(), HostScorer::kTileNodes, 4096);
}

// Half of a device's memory is left for the vectors.
QueryGroup LinkScorer::GroupForBest(const Device& device, const LinkShape& shape, size_t top) {
  const size_t most = std::min(MostQueries(shape), kHeapsBytes / sizeof(portable::Candidate) / top);
  if (device.on_host()) return {most, top};
  const auto cost = [&](size_t queries) {
    return ScorerDeviceBytes(device, shape, {queries, top});
  };
  return {std::max<size_t>(MostWithin(most, device.memory().available() / 2, cost), 1), top};
}

uint64_t LinkScorer::HostFootprint(const LinkShape& shape, uint64_t nodes, IoBackend io) {
  const uint64_t most = MostQueries(shape);
  return ScanShape::Smallest(nodes * shape.dim * sizeof(float), io).Footprint() +
         (2 * ChargeFor<float>(most * shape.width())) +
         ChargeFor<float>(most * HostScorer::kTileNodes) + ChargeFor<HostScorer::TileMask>(most) +
         (16 * ChargeFor<float>(most)) + kQuerySortBytes + kScanEdgesBytes +
         (2 * ByteStream::Footprint(kStreamBytes));
}

uint64_t LinkScorer::DeviceFootprint(const Device& device, const LinkShape& shape, size_t top) {
  return std::max(ScorerDeviceBytes(device, shape, {MostQueries(shape)}),
                  ScorerDeviceBytes(device, shape, {1, top}));
}

std::unique_ptr<LinkScorer> LinkScorer::Open(const Resources& resources, Device& device,
                                             const LinkModel& model, QueryGroup group) {
  if (device.on_host()) return std::make_unique<HostScorer>(resources, device, model, group);
  return std::make_unique<DeviceScorer>(resources, device, model, group);
}

LinkScorer::LinkScorer(const Resources& resources, Device& device, const LinkModel& model,
                       QueryGroup group)
    : resources_(resources),
      device_(device),
      model_(model),
      group_(group),
      scanner_(resources, ScanShape::Smallest(model.vectors.bytes(), resources.io),
               Caching::kNever),
      // A HostScorer also stages whole tiles of nodes here.
      staged_(resources.memory.AllocateArray<float>(
          std::max(group.queries, HostScorer::kTileNodes) * model.shape.width(), "queries")),
      answers_(resources.memory.AllocateArray<float>(group.queries, "scores")),
      order_(resources.memory.AllocateArray<uint64_t>(group.queries, "queries")),
      fetched_(resources.memory.AllocateArray<float>(group.queries * model.shape.dim, "queries")) {
  if (model.popularity && device.on_host()) return;
  const uint64_t asked_bytes = group.queries * model.shape.width() * sizeof(float);
  relations_ = device.Allocate(model.relations.size_bytes(), "queries");
  relation_of_ = device.Allocate(group.queries * sizeof(uint32_t), "queries");
  asked_ = device.Allocate(asked_bytes, "queries");
  keys_ = device.Allocate(device.on_host() ? staged_.span().size_bytes() : asked_bytes, "queries");
  device.Write(relations_.data, std::as_bytes(model.relations));
}

void LinkScorer::Fetch(size_t count, const std::function<NodeId(size_t)>& node) {
  const size_t dim = model_.shape.dim;
  if (!model_.kept.empty()) {
    for (size_t i = 0; i < count; ++i)
      std::copy_n(&model_.kept[node(i) * dim], dim, &staged_[i * model_.shape.width()]);
    return;
  }
  const std::span<uint64_t> order = order_.span().first(count);
  for (size_t i = 0; i < count; ++i) order[i] = (node(i) << kQueryBits) | i;
  SortKeys(order);
  GatherRows(scanner_, model_.vectors, dim * sizeof(float), dim * sizeof(float),
             std::array{RowList{order, fetched_.data(), kQueryBits}});
  for (size_t i = 0; i < count; ++i)
    std::copy_n(&fetched_[i * dim], dim, &staged_[(order[i] & kQueryMask) * model_.shape.width()]);
}

void LinkScorer::PlaceKeys(size_t count, bool unit) {
  const size_t dim = model_.shape.dim;
  const size_t width = model_.shape.width();
  for (size_t i = 0; unit && i < count; ++i)
    ScaleToUnitLength(staged_.span().subspan(i * width, dim));
  device_.Write(keys_.data, std::as_bytes(staged_.span().first(count * width)));
  if (width > dim) device_.Run(portable::LinkKeys{count, dim, {keys_.floats(), width}});
}

void LinkScorer::Ask(std::span<const Query> queries) {
  queries_ = queries;
  if (model_.popularity) return;
  const LinkShape& shape = model_.shape;
  Fetch(queries.size(), [&](size_t i) { return queries[i].anchor; });
  PlaceKeys(queries.size(), model_.cosine);
  untrained_queries_.clear();
  for (uint32_t i = 0; i < queries.size(); ++i) {
    if (IsUntrained(i)) untrained_queries_.push_back(i);
  }
  std::vector<uint32_t> rows(queries.size());
  std::ranges::transform(queries, rows.begin(), &Query::relation_row);
  device_.Write(relation_of_.data, std::as_bytes(std::span(rows)));
  device_.Run(portable::LinkQueries{shape.scoring(),
                                    queries.size(),
                                    shape.dim,
                                    {keys_.floats(), shape.width()},
                                    {relations_.floats(), shape.dim},
                                    reinterpret_cast<const uint32_t*>(relation_of_.data),
                                    {asked_.floats(), shape.width()}});
}

std::vector<bool> LinkScorer::FindMisses(std::span<const NodeId> answers) {
  std::vector<bool> missed(answers.size());
  if (model_.zero_misses) Fetch(answers.size(), [&](size_t i) { return answers[i]; });
  for (uint32_t i = 0; i < answers.size(); ++i) {
    missed[i] = (model_.candidates != nullptr && !model_.candidates->Has(answers[i])) ||
                (model_.zero_misses &&
                 (IsUntrained(i) || std::ranges::binary_search(untrained_queries_, i)));
  }
  return missed;
}

void LinkScorer::FindBest(const LinkSource& known, const BestVisitor& visit) {
  using portable::Candidate;
  const size_t top = group_.top;
  const auto heaps = resources_.memory.AllocateArray<Candidate>(queries_.size() * top, "targets");
  std::ranges::fill(heaps, Candidate());
  FillHeaps(known, heaps.span());
  for (size_t i = 0; i < queries_.size(); ++i) {
    const std::span<Candidate> heap = heaps.span().subspan(i * top, top);
    std::sort_heap(heap.begin(), heap.end());
    visit(i, {heap.begin(), std::lower_bound(heap.begin(), heap.end(), Candidate())});
  }
}

std::unique_ptr<BlockFile> LinkScorer::ListHidden(const LinkSource& known) const {
  const LinkShape& shape = model_.shape;
  ExternalSorter<uint64_t> sorter(resources_, kQuerySortBytes, UINT32_MAX);
  using Entry = std::tuple<NodeId, uint32_t, uint32_t>;
  std::vector<Entry> entries;
  std::bitset<1 << 16> anchors;  // Most links meet no query, and one bit says so.
  for (uint32_t i = 0; i < queries_.size(); ++i) {
    entries.emplace_back(queries_[i].anchor, queries_[i].relation_row, i);
    anchors.set(queries_[i].anchor % anchors.size());
    if (shape.relations == 0) sorter.Add((queries_[i].anchor << kQueryBits) | i);
  }
  std::ranges::sort(entries);
  const auto hide = [&](NodeId anchor, uint32_t row, NodeId node) {
    if (!anchors[anchor % anchors.size()]) return;
    for (auto next = std::ranges::lower_bound(entries, Entry(anchor, row, 0));
         next != entries.end() && *next < Entry(anchor, row + 1, 0); ++next) {
      sorter.Add((node << kQueryBits) | std::get<2>(*next));
    }
  };
  known([&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      hide(link.src, shape.RelationRow(link.value, /*backwards=*/false), link.dst);
      hide(link.dst, shape.RelationRow(link.value, /*backwards=*/true), link.src);
    }
  });
  BlockFileWriter writer(resources_, kStreamBytes);
  sorter.Finish([&](std::span<const uint64_t> keys) { writer.AppendValues(keys); });
  return writer.FinishAndOpen();
}

bool LinkScorer::IsUntrained(size_t staged) const {
  return IsZero(staged_.span().subspan(staged * model_.shape.width(), model_.shape.dim));
}

size_t LinkScorer::CountColumn(const Query& query) const {
  return query.relation_row >= std::max(model_.shape.relations, 1U) ? 1 : 0;
}

}  // namespace sluice
