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

bool HasMap(const StoredDataset& dataset) { return dataset.info().id_kind != IdKind::kRow; }

size_t TextBytes(size_t batch) { return std::max<size_t>(batch * kUsualIdBytes, kMaxIdBytes); }

ScanShape ShapeOf(const StoredDataset& dataset, IoBackend io) {
  return ScanShape::Smallest(
      std::max(dataset.file(kIdsFile).bytes(), dataset.file(kIdOffsetsFile).bytes()), io);
}

}  // namespace

uint64_t IdLookup::Footprint(const StoredDataset& dataset, IoBackend io, size_t batch) {
  const uint64_t always = BufferManager::Charge(TextBytes(batch)) +
                          BufferManager::Charge(batch * sizeof(std::string_view));
  if (!HasMap(dataset)) return always;
  return always + ShapeOf(dataset, io).Footprint() +
         (3 * BufferManager::Charge(batch * sizeof(uint64_t)));
}

IdLookup::IdLookup(const Resources& resources, const StoredDataset& dataset, size_t batch)
    : dataset_(dataset),
      text_(resources.memory.AllocateArray<char>(TextBytes(batch), "ids")),
      ids_(resources.memory.AllocateArray<std::string_view>(batch, "ids")) {
  if (!HasMap(dataset)) return;
  scanner_.emplace(resources, ShapeOf(dataset, resources.io), Caching::kNever);
  for (Array<uint64_t>* array : {&order_, &begins_, &ends_}) {
    *array = resources.memory.AllocateArray<uint64_t>(batch, "ids");
  }
}

void IdLookup::Lookup(std::span<const NodeId> nodes, const Visitor& visit) {
  char* end = text_.data();
  if (!scanner_) {
    for (size_t row = 0; row < nodes.size(); ++row) {
      char* const begin = end;
      end = std::to_chars(begin, text_.end(), dataset_.manifest().first_id + nodes[row]).ptr;
      ids_[row] = {begin, end};
    }
    visit(0, ids_.span().first(nodes.size()));
    return;
  }
  FindExtents(nodes);
  // Long ids may take several turns.
  for (Range rows; rows.end < nodes.size(); rows.begin = rows.end, end = text_.data()) {
    for (; rows.end < nodes.size() && end + ids_[rows.end].size() <= text_.end(); ++rows.end) {
      ids_[rows.end] = {end, ids_[rows.end].size()};
      end += ids_[rows.end].size();
    }
    ReadText(nodes.size(), rows);
    visit(rows.begin, ids_.span().subspan(rows.begin, rows.size()));
  }
}

// Also gives each of ids_ its size.
void IdLookup::FindExtents(std::span<const NodeId> nodes) {
  const size_t count = nodes.size();
  for (size_t row = 0; row < count; ++row) order_[row] = (nodes[row] << kRowBits) | row;
  SortKeys(order_.span().first(count));
  for (size_t i = 0; i < count; ++i) {
    begins_[i] = order_[i] >> kRowBits;
    ends_[i] = begins_[i] + 1;
  }
  const BlockFile& offsets = dataset_.file(kIdOffsetsFile);
  const std::array lists = {begins_.span().first(count), ends_.span().first(count)};
  if (scanner_) {
    GatherInPlace(*scanner_, offsets, sizeof(uint64_t), dataset_.file(kIdsFile).bytes() + 1, lists);
  }
  for (size_t i = 0; i < count; ++i) {
    const uint64_t size = ends_[i] - begins_[i];
    if (size == 0 || size > dataset_.manifest().longest_id) FailIdOffsets(offsets);
    ids_[RowOfKey(order_[i])] = {text_.data(), size};
  }
}

void IdLookup::ReadText(size_t count, Range rows) {
  if (!scanner_) return;
  const auto chosen = [&](size_t i) { return RowOfKey(order_[i]) - rows.begin < rows.size(); };
  const BlockFile& file = dataset_.file(kIdsFile);
  BlockSet wanted(scanner_->resources().memory, file.bytes());
  for (size_t i = 0; i < count; ++i) {
    if (chosen(i)) wanted.Add(begins_[i], ends_[i] - begins_[i]);
  }
  size_t next = 0;
  scanner_->Scan(file, wanted, [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      while (next < count && ends_[next] <= piece.offset) ++next;
      for (size_t i = next; i < count && begins_[i] < piece.end(); ++i) {
        if (!chosen(i)) continue;
        const uint64_t from = std::max(begins_[i], piece.offset);
        const size_t at = ids_[RowOfKey(order_[i])].data() - text_.data() + (from - begins_[i]);
        std::memcpy(&text_[at], &piece.bytes[from - piece.offset],
                    std::min(ends_[i], piece.end()) - from);
      }
    }
  });
}

}  // namespace sluice
