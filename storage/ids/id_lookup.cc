#include "storage/ids/id_lookup.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "storage/base/limits.h"
#include "storage/ids/stored_ids.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr int kRowBits = 24;
constexpr size_t kUsualIdBytes = 40;

size_t RowOfKey(uint64_t key) { return key % (uint64_t{1} << kRowBits); }

bool HasText(const NodeSegment& segment) { return segment.ids.kind != IdKind::kRow; }
bool HasOrdinals(const NodeSegment& segment) { return segment.ids.ordinals.width > 0; }

bool ReadsFiles(const NodeSet& set) {
  return std::ranges::any_of(set.segments, HasText) ||
         std::ranges::any_of(set.segments, HasOrdinals);
}

size_t TextBytes(size_t batch) { return std::max<size_t>(batch * kUsualIdBytes, kMaxIdBytes); }

ScanShape ShapeOf(const NodeSet& set, IoBackend io) {
  uint64_t bytes = (set.count + 1) * sizeof(uint64_t);
  for (const NodeSegment& segment : set.segments) bytes = std::max(bytes, segment.ids.text.bytes());
  return ScanShape::Smallest(bytes, io);
}

}  // namespace

uint64_t IdLookup::Footprint(const NodeSet& set, IoBackend io, size_t batch) {
  const uint64_t always =
      BufferManager::Charge(TextBytes(batch)) + ChargeFor<std::string_view>(batch);
  if (!ReadsFiles(set)) return always;
  return always + ShapeOf(set, io).Footprint() + (3 * ChargeFor<uint64_t>(batch));
}

IdLookup::IdLookup(const Resources& resources, const NodeSet& set, size_t batch)
    : segments_(set.segments),
      text_(resources.memory.AllocateArray<char>(TextBytes(batch), "ids")),
      ids_(resources.memory.AllocateArray<std::string_view>(batch, "ids")) {
  if (!ReadsFiles(set)) return;
  scanner_.emplace(resources, ShapeOf(set, resources.io), Caching::kNever);
  for (Array<uint64_t>* array : {&order_, &begins_, &ends_}) {
    *array = resources.memory.AllocateArray<uint64_t>(batch, "ids");
  }
}

// Sorts `values` into order_. It then visits each segment that has some of them, with their places
// there, at which begins_ has the values as counted from the segment's start.
template <typename Visit>
void IdLookup::BySegment(std::span<const uint64_t> values, const Visit& visit) {
  const std::span<uint64_t> order = order_.span().first(values.size());
  for (size_t row = 0; row < order.size(); ++row) order[row] = (values[row] << kRowBits) | row;
  SortKeys(order);
  Range places;
  for (const NodeSegment& segment : segments_) {
    for (; places.end < order.size() && order[places.end] >> kRowBits < segment.nodes.end;
         ++places.end)
      begins_[places.end] = (order[places.end] >> kRowBits) - segment.nodes.begin;
    if (places.size() > 0) visit(segment, places);
    places.begin = places.end;
  }
}

void IdLookup::Lookup(std::span<const NodeId> nodes, const Visitor& visit) {
  if (std::ranges::none_of(segments_, HasOrdinals)) {
    LookupOrdinals(nodes, visit);
    return;
  }
  // FindExtents has read these by the time that it fills ends_.
  const std::span<uint64_t> ordinals = ends_.span().first(nodes.size());
  BySegment(nodes, [&](const NodeSegment& segment, Range places) {
    if (const Column& map = segment.ids.ordinals; scanner_ && HasOrdinals(segment)) {
      GatherInPlace(*scanner_, map.file(), map.element_bytes(), map.rows,
                    std::array{begins_.span().subspan(places.begin, places.size())});
    }
    for (size_t i = places.begin; i < places.end; ++i)
      ordinals[RowOfKey(order_[i])] = segment.nodes.begin + begins_[i];
  });
  LookupOrdinals(ordinals, visit);
}

void IdLookup::LookupOrdinals(std::span<const uint64_t> ordinals, const Visitor& visit) {
  char* end = text_.data();
  if (std::ranges::none_of(segments_, HasText)) {
    for (size_t row = 0; row < ordinals.size(); ++row) {
      const NodeSegment* segment = segments_.data();
      while (ordinals[row] >= segment->nodes.end && segment != &segments_.back()) ++segment;
      char* const begin = end;
      const uint64_t id = segment->ids.first + (ordinals[row] - segment->nodes.begin);
      end = std::to_chars(begin, text_.end(), id).ptr;
      ids_[row] = {begin, end};
    }
    visit(0, ids_.span().first(ordinals.size()));
    return;
  }
  std::vector<std::pair<const IdMap*, Range>> groups;
  BySegment(ordinals, [&](const NodeSegment& segment, Range places) {
    FindExtents(segment.ids, places);
    groups.emplace_back(&segment.ids, places);
  });
  // Long ids may take several turns.
  for (Range rows; rows.end < ordinals.size(); rows.begin = rows.end, end = text_.data()) {
    for (; rows.end < ordinals.size() && end + ids_[rows.end].size() <= text_.end(); ++rows.end) {
      ids_[rows.end] = {end, ids_[rows.end].size()};
      end += ids_[rows.end].size();
    }
    for (const auto& [map, places] : groups) ReadText(*map, places, rows);
    visit(rows.begin, ids_.span().subspan(rows.begin, rows.size()));
  }
}

// Finds where the ids at these places of order_ are in the text, and gives each of ids_ its size.
void IdLookup::FindExtents(const IdMap& map, Range places) {
  if (map.kind == IdKind::kRow || !scanner_) {
    for (size_t i = places.begin; i < places.end; ++i)
      ids_[RowOfKey(order_[i])] = {text_.data(), std::to_string(map.first + begins_[i]).size()};
    return;
  }
  for (size_t i = places.begin; i < places.end; ++i) ends_[i] = begins_[i] + 1;
  GatherInPlace(*scanner_, map.offsets.file(), sizeof(uint64_t), map.text.bytes() + 1,
                std::array{begins_.span().subspan(places.begin, places.size()),
                           ends_.span().subspan(places.begin, places.size())});
  for (size_t i = places.begin; i < places.end; ++i) {
    const uint64_t size = ends_[i] - begins_[i];
    if (size == 0 || size > map.longest) FailIdOffsets(map.offsets.file());
    ids_[RowOfKey(order_[i])] = {text_.data(), size};
  }
}

// Fills those of the ids at these places of order_ that are among `rows`.
void IdLookup::ReadText(const IdMap& map, Range places, Range rows) {
  const auto room = [&](size_t place) {
    const size_t row = RowOfKey(order_[place]);
    if (row - rows.begin >= rows.size()) return std::span<char>();
    return text_.span().subspan(ids_[row].data() - text_.data(), ids_[row].size());
  };
  if (map.kind == IdKind::kRow || !scanner_) {
    for (size_t i = places.begin; i < places.end; ++i) {
      const std::span<char> text = room(i);
      std::to_chars(text.data(), text.data() + text.size(), map.first + begins_[i]);
    }
    return;
  }
  GatherExtents(*scanner_, map.text.file(), places.size(), [&](size_t i) {
    return Extent{begins_[places.begin + i], std::as_writable_bytes(room(places.begin + i))};
  });
}

}  // namespace sluice
