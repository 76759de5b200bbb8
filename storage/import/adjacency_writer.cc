#include "storage/import/adjacency_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "storage/import/edge_key.h"

namespace sluice {

BlockFileWriter AdjacencyFiles::Create(const Resources& resources, std::string_view name,
                                       uint64_t bytes) const {
  if (scratch != nullptr) return {resources, bytes};
  return {resources, ColumnPath(folder, name), bytes};
}

void AdjacencyFiles::Finish(std::string_view name, BlockFileWriter& writer,
                            Manifest& manifest) const {
  if (scratch != nullptr) {
    (*scratch)[std::string(name)] = writer.FinishAndOpen();
  } else {
    manifest.columns[std::string(name)] = writer.Finish();
  }
}

template <typename Key>
AdjacencyWriter<Key>::AdjacencyWriter(const Resources& resources, const AdjacencyFiles& to,
                                      const TopologyJob& job, Manifest& manifest,
                                      uint64_t buffer_bytes)
    : pool_(resources.pool),
      job_(job),
      to_(to),
      manifest_(manifest),
      offsets_(to.Create(resources, column::kOffsets, buffer_bytes)),
      neighbours_(to.Create(resources, column::kNeighbours, buffer_bytes)) {
  if (job.value != EdgeValue::kNone)
    values_.emplace(to.Create(resources, ValuesFile(), buffer_bytes));
  manifest.degree_histogram.clear();
  manifest.info.max_degree = 0;
  offsets_.AppendValue(uint64_t{0});
}

template <typename Key>
void AdjacencyWriter<Key>::Add(std::span<const Key> keys) {
  keys_ += keys.size();
  while (!keys.empty()) {
    size_t count = 1;
    if (edges_ > 0 && SameEdge(last_, keys[0], job_.value)) {
      if (job_.value == EdgeValue::kWeight) Combine(keys[0], last_value_);
    } else {
      WriteLastValue();
      EndListsBefore(UnpackEdge(keys[0], job_.value).dst);
      count = CountThatFit(keys);
      LayOut(keys.first(count));
    }
    keys = keys.subspan(count);
  }
}

// How many of `keys` surely fit the space that the writers have now. The first always does, since
// its list is open.
template <typename Key>
size_t AdjacencyWriter<Key>::CountThatFit(std::span<const Key> keys) const {
  size_t most = std::min(keys.size(), neighbours_.Space().size() / manifest_.id_bytes);
  if (values_) most = std::min(most, values_->Space().size() / sizeof(uint32_t));
  const NodeId last_node = node_ + (offsets_.Space().size() / sizeof(uint64_t));
  const auto fits = [&](Key key) { return UnpackEdge(key, job_.value).dst <= last_node; };
  return std::ranges::partition_point(keys.first(most), fits) - keys.begin();
}

// The `keys` fit, and the first is a new edge of the open list.
template <typename Key>
void AdjacencyWriter<Key>::LayOut(std::span<const Key> keys) {
  const EdgeValue kind = job_.value;
  const auto is_new = [=](size_t i) { return i == 0 || !SameEdge(keys[i - 1], keys[i], kind); };
  const CountedShares distinct(pool_, keys.size(), manifest_.id_bytes, [&](Range share) {
    uint64_t count = 0;
    for (size_t i = share.begin; i < share.end; ++i) count += is_new(i) ? 1 : 0;
    return count;
  });

  auto* const ends = reinterpret_cast<uint64_t*>(offsets_.Space().data());
  auto* const values = values_ ? reinterpret_cast<uint32_t*>(values_->Space().data()) : nullptr;
  const auto write = [&]<typename Id>(Id* sources) {
    distinct.InParallel([=, first_node = node_, first_edge = edges_](Range share, Range output) {
      // A list is ended by the share that has the first edge of a later list.
      NodeId node = share.begin == 0 ? first_node : UnpackEdge(keys[share.begin - 1], kind).dst;
      for (size_t i = share.begin, at = output.begin; i < share.end; ++i) {
        if (!is_new(i)) continue;
        const Edge edge = UnpackEdge(keys[i], kind);
        for (; node < edge.dst; ++node) ends[node - first_node] = first_edge + at;
        if (values != nullptr) values[at] = edge.value;
        sources[at++] = static_cast<Id>(edge.src);
      }
    });
  };
  if (manifest_.id_bytes == sizeof(uint32_t)) {
    write(reinterpret_cast<uint32_t*>(neighbours_.Space().data()));
  } else {
    write(reinterpret_cast<uint64_t*>(neighbours_.Space().data()));
  }
  if (kind == EdgeValue::kWeight) CombineRepeats(keys, distinct, values);

  last_ = keys.back();
  const std::span<const uint64_t> ended(ends, UnpackEdge(last_, kind).dst - node_);
  for (const uint64_t end : ended) NoteListEnd(end);
  offsets_.Advance(ended.size_bytes());
  neighbours_.Advance(distinct.total() * manifest_.id_bytes);
  edges_ += distinct.total();
  if (!values_) return;
  last_value_ = values[distinct.total() - 1];
  values_->Advance((distinct.total() - 1) * sizeof(uint32_t));
}

// The job's `combine` may report a repeat, so it sees them on one thread and in order.
template <typename Key>
void AdjacencyWriter<Key>::CombineRepeats(std::span<const Key> keys, const CountedShares& distinct,
                                          uint32_t* values) const {
  distinct.InOrder([&](Range share, Range output) {
    if (output.size() == share.size()) return;
    for (size_t i = share.begin, next = output.begin; i < share.end; ++i) {
      if (i > 0 && SameEdge(keys[i - 1], keys[i], job_.value)) {
        Combine(keys[i], values[next - 1]);
      } else {
        ++next;
      }
    }
  });
}

// `value` holds the bits of the weight that is kept.
template <typename Key>
void AdjacencyWriter<Key>::Combine(Key repeat, uint32_t& value) const {
  const Edge edge = UnpackEdge(repeat, job_.value);
  value = std::bit_cast<uint32_t>(
      job_.combine(edge, std::bit_cast<float>(value), std::bit_cast<float>(edge.value)));
}

template <typename Key>
void AdjacencyWriter<Key>::WriteLastValue() {
  if (values_ && edges_ > 0) values_->AppendValue(last_value_);
}

template <typename Key>
void AdjacencyWriter<Key>::EndListsBefore(NodeId node) {
  while (node_ < node) {
    offsets_.AppendValue(edges_);
    NoteListEnd(edges_);
  }
}

// Counts the degree of the open list, which ends at offset `end`, and opens the next.
template <typename Key>
void AdjacencyWriter<Key>::NoteListEnd(uint64_t end) {
  const uint64_t degree = end - std::exchange(list_start_, end);
  std::vector<uint64_t>& histogram = manifest_.degree_histogram;
  const size_t bits = std::bit_width(degree);
  if (bits >= histogram.size()) histogram.resize(bits + 1);
  ++histogram[bits];
  manifest_.info.max_degree = std::max(manifest_.info.max_degree, degree);
  ++node_;
}

template <typename Key>
uint64_t AdjacencyWriter<Key>::Finish() {
  WriteLastValue();
  EndListsBefore(manifest_.info.nodes);
  manifest_.info.edges = edges_;
  to_.Finish(column::kOffsets, offsets_, manifest_);
  to_.Finish(column::kNeighbours, neighbours_, manifest_);
  if (values_) to_.Finish(ValuesFile(), *values_, manifest_);
  return keys_ - edges_;
}

template <typename Key>
std::string_view AdjacencyWriter<Key>::ValuesFile() const {
  return job_.value == EdgeValue::kWeight ? column::kWeights : column::kRelations;
}

template class AdjacencyWriter<uint64_t>;
template class AdjacencyWriter<WideKey>;

}  // namespace sluice
