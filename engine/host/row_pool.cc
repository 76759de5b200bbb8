#include "engine/host/row_pool.h"

#include <algorithm>
#include <bit>

#include "storage/scan/gather.h"

namespace sluice {
namespace {

uint64_t StoredLabelBytes(const DatasetInfo& info) {
  return info.label_kind == LabelKind::kNone ? 0 : LabelBytes(info);
}

// The rows in a slab are two to this power.
int SlabBits(const DatasetInfo& info) {
  return std::bit_width(MiB(128) / std::max<uint64_t>(FeatureRowBytes(info), 1)) - 1;
}

uint64_t RowsFootprint(const DatasetInfo& info, uint64_t rows) {
  const uint64_t slab = uint64_t{1} << SlabBits(info);
  return (rows / slab * BufferManager::Charge(slab * FeatureRowBytes(info))) +
         BufferManager::Charge(rows % slab * FeatureRowBytes(info)) +
         BufferManager::Charge(rows * StoredLabelBytes(info));
}

// Returns the size of the union, or 0 if `out` has no room for it.
size_t Unite(std::span<const NodeId> nodes, std::span<const uint64_t> keys, int shift,
             std::span<NodeId> out) {
  size_t size = 0;
  for (size_t i = 0, j = 0; i < nodes.size() || j < keys.size(); ++size) {
    if (size == out.size()) return 0;
    const NodeId ours = i < nodes.size() ? nodes[i] : UINT64_MAX;
    const NodeId theirs = j < keys.size() ? keys[j] >> shift : UINT64_MAX;
    out[size] = std::min(ours, theirs);
    i += ours <= theirs ? 1 : 0;
    j += theirs <= ours ? 1 : 0;
  }
  return size;
}

}  // namespace

uint64_t RowPool::WholeFootprint(const DatasetInfo& info) {
  return RowsFootprint(info, info.nodes);
}

uint64_t RowPool::Footprint(const DatasetInfo& info, uint64_t rows) {
  return RowsFootprint(info, rows) + BufferManager::Charge(2 * rows * sizeof(NodeId));
}

RowPool::RowPool(BufferManager& memory, const DatasetInfo& info, uint64_t rows)
    : feature_bytes_(FeatureRowBytes(info)),
      label_bytes_(StoredLabelBytes(info)),
      slab_bits_(SlabBits(info)) {
  const uint64_t slab = uint64_t{1} << slab_bits_;
  for (uint64_t first = 0; first < rows; first += slab)
    slabs_.push_back(
        memory.Allocate(std::min(slab, rows - first) * feature_bytes_, "the features"));
  labels_ = memory.Allocate(rows * label_bytes_, "the labels");
}

RowPool::RowPool(Scanner& scanner, const StoredDataset& dataset)
    : RowPool(scanner.resources().memory, dataset.info(), dataset.info().nodes) {
  const auto read = [&](std::string_view name, uint64_t offset, const Buffer& out) {
    if (out.size() == 0) return;
    ScanBytes(scanner, dataset.file(name), {offset, offset + out.size()},
              [next = out.data()](std::span<const std::byte> bytes) mutable {
                next = std::ranges::copy(bytes, next).out;
              });
  };
  for (size_t i = 0; i < slabs_.size(); ++i)
    read(kFeaturesFile, (i << slab_bits_) * feature_bytes_, slabs_[i]);
  read(kLabelsFile, 0, labels_);
}

RowPool::RowPool(Scanner& scanner, const StoredDataset& dataset,
                 const std::deque<SampledSubgraph>& graphs, int shift, uint64_t rows)
    : RowPool(scanner.resources().memory, dataset.info(), rows) {
  storage_ = scanner.resources().memory.AllocateArray<NodeId>(2 * rows, "sampled nodes");
  for (; graphs_ < graphs.size(); ++graphs_) {
    const std::span<NodeId> half = storage_.span().subspan(graphs_ % 2 * rows, rows);
    const size_t size = Unite(nodes_, graphs[graphs_].keys.span(), shift, half);
    if (size == 0) break;
    nodes_ = half.first(size);
  }
  std::vector<RowList> lists;
  for (size_t first = 0; first < nodes_.size(); first += size_t{1} << slab_bits_) {
    lists.push_back(
        {nodes_.subspan(first, std::min(size_t{1} << slab_bits_, nodes_.size() - first)),
         slabs_[lists.size()].data()});
  }
  const auto gather = [&](std::string_view name, uint64_t bytes, std::span<const RowList> out) {
    if (bytes > 0) GatherRows(scanner, dataset.file(name), bytes, bytes, out);
  };
  gather(kFeaturesFile, feature_bytes_, lists);
  gather(kLabelsFile, label_bytes_, std::array{RowList{nodes_, labels_.data()}});
}

size_t RowPool::Find(NodeId node, size_t from) const {
  if (nodes_.empty()) return node;
  size_t reach = 1;
  while (from + reach < nodes_.size() && nodes_[from + reach] < node) reach *= 2;
  const auto near = nodes_.subspan(from, std::min(reach + 1, nodes_.size() - from));
  return from + (std::ranges::lower_bound(near, node) - near.begin());
}

}  // namespace sluice
