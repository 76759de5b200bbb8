#include "storage/ids/id_finder.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "storage/base/search.h"
#include "storage/format/random_reader.h"
#include "storage/ids/stored_ids.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

// The columns that turn ordinals into rows and back are read at scattered places.
constexpr uint64_t kOrdinalWindow = KiB(16);

}  // namespace

// The ids of one segment that has nodes.
class IdFinder::Segment {
 public:
  Segment(BufferManager& memory, const NodeSegment& segment)
      : nodes_(segment.nodes), ids_(segment.ids) {
    if (ids_.kind != IdKind::kRow) {
      text_.emplace(memory, ids_.text.file());
      offsets_.emplace(memory, ids_.offsets.file());
    }
    if (ids_.nodes.readable()) {
      rows_.emplace(memory, ids_.nodes.file(), kOrdinalWindow);
      ordinals_.emplace(memory, ids_.ordinals.file(), kOrdinalWindow);
    }
  }

  Range nodes() const { return nodes_; }

  NodeId Find(std::string_view id) {
    const uint64_t ordinal = text_ ? Search(id) : RowOf(id, ids_.first, ids_.count);
    return ordinal == kNoNode ? kNoNode : nodes_.begin + Translate(rows_, ids_.nodes, ordinal);
  }

  std::string_view IdOf(NodeId node) {
    return IdAt(Translate(ordinals_, ids_.ordinals, node - nodes_.begin));
  }

 private:
  uint64_t Translate(std::optional<RandomReader>& reader, const Column& map, uint64_t index) const {
    if (!reader) return index;
    const uint64_t value = reader->IdAt(index, map.element_bytes());
    if (value >= ids_.count) FailOutOfRange(map.file());
    return value;
  }

  std::string_view IdAt(uint64_t ordinal) {
    if (ordinal == ordinal_of_id_) return id_;
    ordinal_of_id_ = kNoNode;
    if (text_ && offsets_) {
      std::array<uint64_t, 2> extent{};
      offsets_->Read(ordinal * sizeof(uint64_t), std::as_writable_bytes(std::span(extent)));
      if (extent[1] - extent[0] - 1 >= ids_.longest) FailIdOffsets(ids_.offsets.file());
      id_.resize(extent[1] - extent[0]);
      text_->Read(extent[0], std::as_writable_bytes(std::span(id_)));
    } else {
      id_ = std::to_string(ids_.first + ordinal);
    }
    ordinal_of_id_ = ordinal;
    return id_;
  }

  uint64_t Search(std::string_view id) {
    if (last_.empty()) last_ = IdAt(ids_.count - 1);
    if (IdLess(last_, id)) return kNoNode;
    const bool ascends = !sought_.empty() && !IdLess(id, sought_);
    sought_.clear();
    const auto is_less = [&](uint64_t ordinal) { return IdLess(IdAt(ordinal), id); };
    low_ = ascends ? Gallop({low_, ids_.count - 1}, is_less) : Bisect({0, ids_.count - 1}, is_less);
    sought_ = id;
    return IdAt(low_) == id ? low_ : kNoNode;
  }

  Range nodes_;
  IdMap ids_;
  std::optional<RandomReader> text_;
  std::optional<RandomReader> offsets_;
  std::optional<RandomReader> rows_;
  std::optional<RandomReader> ordinals_;
  std::string last_;    // The segment's last id, once it has been read.
  std::string sought_;  // The id of the last search.
  uint64_t low_ = 0;    // The first ordinal whose id is not less than `sought_`.
  std::string id_;
  uint64_t ordinal_of_id_ = kNoNode;
};

uint64_t IdFinder::Footprint(const NodeSet& set) {
  uint64_t bytes = 0;
  for (const NodeSegment& segment : set.segments) {
    const IdMap& ids = segment.ids;
    bytes += RandomReader::Footprint(ids.text.bytes()) +
             RandomReader::Footprint(ids.offsets.bytes()) +
             (2 * RandomReader::Footprint(ids.nodes.bytes(), kOrdinalWindow));
  }
  return bytes;
}

IdFinder::IdFinder(BufferManager& memory, const NodeSet& set) {
  for (const NodeSegment& segment : set.segments) {
    if (segment.nodes.size() > 0) segments_.push_back(std::make_unique<Segment>(memory, segment));
  }
}

IdFinder::~IdFinder() = default;

NodeId IdFinder::Find(std::string_view id) {
  for (const auto& segment : segments_) {
    if (const NodeId node = segment->Find(id); node != kNoNode) return node;
  }
  return kNoNode;
}

std::string_view IdFinder::IdOf(NodeId node) {
  const auto holds = [&](const auto& segment) { return node < segment->nodes().end; };
  return (*std::ranges::find_if(segments_, holds))->IdOf(node);
}

IdKind IdKindOf(const NodeSet& set) {
  IdKind kind = IdKind::kRow;
  for (const NodeSegment& segment : set.segments) {
    if (segment.nodes.size() == 0) continue;
    const IdMap& ids = segment.ids;
    const bool goes_on =
        !ids.nodes.readable() && ids.first == set.segments.front().ids.first + segment.nodes.begin;
    kind = std::max({kind, ids.kind, goes_on ? IdKind::kRow : IdKind::kInteger});
  }
  return kind;
}

uint32_t LongestId(const NodeSet& set) {
  size_t longest = 0;
  for (const NodeSegment& segment : set.segments) {
    const IdMap& ids = segment.ids;
    if (ids.count == 0) continue;
    longest = std::max<size_t>(longest, ids.kind == IdKind::kRow
                                            ? std::to_string(ids.first + ids.count - 1).size()
                                            : ids.longest);
  }
  return longest;
}

}  // namespace sluice
