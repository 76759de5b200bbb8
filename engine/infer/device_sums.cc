#include "engine/infer/device_sums.h"

#include <algorithm>
#include <utility>

#include "engine/rows/scan_profile.h"
#include "storage/scan/gather.h"

namespace sluice {

SumsCapacity::Cost DeviceSums::CostOf(const Graph& dataset, uint32_t dim,
                                      const Aggregation& aggregation) {
  return [id_bytes = dataset.id_bytes(), dim, norms = aggregation.has_norms()](
             uint64_t nodes, uint64_t edges) -> uint64_t {
    if (edges > UINT32_MAX) return UINT64_MAX;
    return ChargeFor<float>(nodes * dim) + ChargeFor<float>(nodes) + ChargeFor<uint32_t>(1) +
           ChargeFor<uint64_t>(nodes + 1) + ChargeFor<uint32_t>(nodes + 1) +
           BufferManager::Charge(edges * id_bytes) + ChargeFor<uint64_t>(edges) +
           (norms ? ChargeFor<float>(nodes) + ChargeFor<float>(edges) : 0);
  };
}

DeviceSums::DeviceSums(const Graph& dataset, Scanner& scanner, Device& device,
                       DeviceScanner& columns, Column table, const Aggregation& aggregation,
                       Column norms, const SumsCapacity& capacity)
    : dataset_(dataset),
      scanner_(scanner),
      device_(device),
      columns_(columns),
      table_(std::move(table)),
      aggregation_(aggregation),
      norms_(std::move(norms)),
      capacity_(capacity),
      sums_(device.Allocate(capacity.nodes * table_.width * sizeof(float), "neighbour sums")),
      normalisers_(device.Allocate(capacity.nodes * sizeof(float), "neighbour sums")),
      damage_(device.Allocate(sizeof(uint32_t), "neighbour lists")) {
  const uint32_t sound = 0;
  device.Write(damage_.data, std::as_bytes(std::span(&sound, 1)));
}

// The kernels trust the offsets, so they are checked here.
DeviceSums::Run DeviceSums::ChooseRun(NodeId first) const {
  const BlockFile& file = dataset_.adjacency().offsets.file();
  const NodeId last = std::min(first + capacity_.nodes, dataset_.info().nodes);
  Run run{{first, first}, {}};
  NodeId node = first;
  uint64_t before = 0;
  ScanIds(scanner_, file, sizeof(uint64_t), {first, last + 1}, [&](uint64_t offset) {
    if (offset < std::exchange(before, offset) || offset > dataset_.info().edges)
      FailOutOfRange(file);
    if (node == first) run.edges.begin = offset;
    const bool takes = run.nodes.size() == 0 || offset - run.edges.begin <= capacity_.edges;
    if (takes && (node == last || node % capacity_.step == 0)) {
      run.nodes.end = node;
      run.edges.end = offset;
    }
    ++node;
  });
  return run;
}

void DeviceSums::StartSums(Range nodes, const float* norms) const {
  const Rows sums{sums_.floats(), table_.width};
  if (!aggregation_.own_edge())
    return device_.Run(portable::Convert{nodes.size(), {.count = table_.width}, sums});
  columns_.Scan(table_, nodes, [&](const portable::Slab& slab) {
    const uint64_t skip = slab.rows.begin - nodes.begin;
    const Columns own{slab.data, slab.row_bytes, table_.width, table_.float_type(),
                      norms == nullptr ? nullptr : norms + skip};
    // Unlike Convert, this keeps the sign of a zero in every type, as the host does.
    device_.Run(portable::PackOperand{.in_rows = slab.rows.size(),
                                      .left = own,
                                      .rows = slab.rows.size(),
                                      .out = reinterpret_cast<std::byte*>(sums[skip]),
                                      .row_bytes = sums.step * sizeof(float)});
  });
}

void DeviceSums::AddEdges(portable::ListNeighbours lists, Range edges, Profile& profile) {
  const ScanTimer listing(scanner_);
  const size_t nodes = lists.destinations;
  const DeviceBuffer neighbours = columns_.Read(dataset_.adjacency().neighbours, edges);
  const DeviceBuffer indptr = device_.Allocate((nodes + 1) * sizeof(uint32_t), "neighbour lists");
  const DeviceBuffer keys = device_.Allocate(edges.size() * sizeof(uint64_t), "neighbour lists");
  DeviceBuffer weights;
  if (aggregation_.weights) {
    weights = columns_.Read(dataset_.weights(), edges);
  } else if (aggregation_.has_norms()) {
    weights = device_.Allocate(edges.size() * sizeof(float), "neighbour lists");
    lists.unit_weights = weights.floats();
  }
  lists.neighbours = {neighbours.data, dataset_.id_bytes(), edges};
  lists.indptr = reinterpret_cast<uint32_t*>(indptr.data);
  lists.keys = reinterpret_cast<uint64_t*>(keys.data);
  device_.Run(lists);
  if (edges.size() == 0) return;
  if (aggregation_.has_norms()) {
    columns_.Scan(norms_, {0, norms_.rows}, [&](const portable::Slab& slab) {
      const portable::HopEdges listed{.keys = {lists.keys}, .weights = {weights.floats()}};
      device_.Run(portable::EachItem<portable::ApplySourceNorms>{
          1, edges.size(), {lists.indptr + nodes, lists.edge_keys, listed, slab}});
    });
  }
  listing.AddTo(profile, kSamplingStage);

  const ScanTimer adding(scanner_);
  const uint64_t read_before = scanner_.stats().bytes_read;
  columns_.Scan(table_, {0, table_.rows}, [&](const portable::Slab& slab) {
    device_.Run(portable::Pull{.table = slab.data,
                               .type = table_.float_type(),
                               .rows = slab.rows,
                               .edge_keys = lists.edge_keys,
                               .indptr = lists.indptr,
                               .keys = lists.keys,
                               .edge_weights = weights.floats(),
                               .into = {sums_.data, nodes, table_.width},
                               .all_begun = true});
  });
  adding.AddTo(profile, kGatherStage);
  ++profile.windows;
  ++(scanner_.stats().bytes_read == read_before ? profile.cached_windows
                                                : profile.sequential_windows);
}

Range DeviceSums::Load(NodeId first, Profile& profile) {
  const ScanTimer timer(scanner_);
  const auto [nodes, edges] = ChooseRun(first);
  const DeviceBuffer offsets =
      columns_.Read(dataset_.adjacency().offsets, {nodes.begin, nodes.end + 1});
  const DeviceBuffer norms =
      aggregation_.has_norms() ? columns_.Read(norms_, nodes) : DeviceBuffer();
  StartSums(nodes, norms.floats());
  timer.AddTo(profile, kGatherStage);
  const portable::ListNeighbours lists{.destinations = nodes.size(),
                                       .offsets = reinterpret_cast<const uint64_t*>(offsets.data),
                                       .norms = norms.floats(),
                                       .nodes = dataset_.info().nodes,
                                       .edge_keys = EdgeKeys(dataset_.info().nodes),
                                       .aggregation = aggregation_,
                                       .normalisers = normalisers_.floats(),
                                       .damage = {reinterpret_cast<uint32_t*>(damage_.data)}};
  // Nodes that have no edges still need their normalisers.
  const uint64_t passes = std::max<uint64_t>(CeilDiv(edges.size(), capacity_.edges), 1);
  for (uint64_t pass = 0; pass < passes; ++pass) {
    const Range some = ShareOf(edges.size(), passes, pass);
    AddEdges(lists, {edges.begin + some.begin, edges.begin + some.end}, profile);
  }
  return nodes;
}

Columns DeviceSums::Sums(uint64_t skip) const {
  Columns sums = Columns::Of(sums_.floats() + (skip * table_.width), table_.width);
  sums.normalisers = normalisers_.floats() + skip;
  return sums;
}

void DeviceSums::Settle() const {
  uint32_t damaged = 0;
  device_.Read(std::as_writable_bytes(std::span(&damaged, 1)), damage_.data);
  if (damaged != 0) FailOutOfRange(dataset_.adjacency().neighbours.file());
}

}  // namespace sluice
