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

bool HasMap(const Graph& dataset) { return dataset.info().id_kind != IdKind::kRow; }

bool ReadsFiles(const Graph& dataset) { return HasMap(dataset) || dataset.info().parts > 0; }

size_t TextBytes(size_t batch) { return std::max<size_t>(batch * kUsualIdBytes, kMaxIdBytes); }

ScanShape ShapeOf(const Graph& dataset, IoBackend io) {
  const uint64_t text_bytes = HasMap(dataset) ? dataset.ids().text.file().bytes() : 0;
  return ScanShape::Smallest(std::max(text_bytes, (dataset.info().nodes + 1) * sizeof(uint64_t)),
                             io);
}

}  // namespace

uint64_t IdLookup::Footprint(const Graph& dataset, IoBackend io, size_t batch) {
  const uint64_t always =
      BufferManager::Charge(TextBytes(batch)) + ChargeFor<std::string_view>(batch);
  if (!ReadsFiles(dataset)) return always;
  return always + ShapeOf(dataset, io).Footprint() + (3 * ChargeFor<uint64_t>(batch));
}

IdLookup::IdLookup(const Resources& resources, const Graph& dataset, size_t batch)
    : dataset_(dataset),
      text_(resources.memory.AllocateArray<char>(TextBytes(batch), "ids")),
      ids_(resources.memory.AllocateArray<std::string_view>(batch, "ids")) {
  if (!ReadsFiles(dataset)) return;
  scanner_.emplace(resources, ShapeOf(dataset, resources.io), Caching::kNever);
  for (Array<uint64_t>* array : {&order_, &begins_, &ends_}) {
    *array = resources.memory.AllocateArray<uint64_t>(batch, "ids");
  }
}

void IdLookup::Lookup(std::span<const NodeId> nodes, const Visitor& visit) {
  if (!scanner_ || dataset_.info().parts == 0) {
    LookupOrdinals(nodes, visit);
    return;
  }
  // FindExtents has read these by the time that it fills ends_.
  const std::span<uint64_t> ordinals = ends_.span().first(nodes.size());
  std::ranges::copy(nodes, ordinals.begin());
  GatherShuffled(*scanner_, dataset_.ids().ordinals.file(), dataset_.id_bytes(),
                 dataset_.info().nodes, ordinals, order_.span(), begins_.span());
  LookupOrdinals(ordinals, visit);
}

void IdLookup::LookupOrdinals(std::span<const uint64_t> ordinals, const Visitor& visit) {
  char* end = text_.data();
  if (!HasMap(dataset_)) {
    for (size_t row = 0; row < ordinals.size(); ++row) {
      char* const begin = end;
      end = std::to_chars(begin, text_.end(), dataset_.ids().first + ordinals[row]).ptr;
      ids_[row] = {begin, end};
    }
    visit(0, ids_.span().first(ordinals.size()));
    return;
  }
  FindExtents(ordinals);
  // Long ids may take several turns.
  for (Range rows; rows.end < ordinals.size(); rows.begin = rows.end, end = text_.data()) {
    for (; rows.end < ordinals.size() && end + ids_[rows.end].size() <= text_.end(); ++rows.end) {
      ids_[rows.end] = {end, ids_[rows.end].size()};
      end += ids_[rows.end].size();
    }
    ReadText(ordinals.size(), rows);
    visit(rows.begin, ids_.span().subspan(rows.begin, rows.size()));
  }
}

// Finds where each id is in the text, and gives each of ids_ its size.
void IdLookup::FindExtents(std::span<const uint64_t> ordinals) {
  const size_t count = ordinals.size();
  for (size_t row = 0; row < count; ++row) order_[row] = (ordinals[row] << kRowBits) | row;
  SortKeys(order_.span().first(count));
  for (size_t i = 0; i < count; ++i) {
    begins_[i] = order_[i] >> kRowBits;
    ends_[i] = begins_[i] + 1;
  }
  const BlockFile& offsets = dataset_.ids().offsets.file();
  const std::array lists = {begins_.span().first(count), ends_.span().first(count)};
  if (scanner_) {
    GatherInPlace(*scanner_, offsets, sizeof(uint64_t), dataset_.ids().text.file().bytes() + 1,
                  lists);
  }
  for (size_t i = 0; i < count; ++i) {
    const uint64_t size = ends_[i] - begins_[i];
    if (size == 0 || size > dataset_.ids().longest) FailIdOffsets(offsets);
    ids_[RowOfKey(order_[i])] = {text_.data(), size};
  }
}

void IdLookup::ReadText(size_t count, Range rows) {
  if (!scanner_) return;
  GatherExtents(*scanner_, dataset_.ids().text.file(), count, [&](size_t i) {
    const size_t row = RowOfKey(order_[i]);
    if (row - rows.begin >= rows.size()) return Extent{begins_[i], {}};
    const auto text = text_.span().subspan(ids_[row].data() - text_.data(), ids_[row].size());
    return Extent{begins_[i], std::as_writable_bytes(text)};
  });
}

}  // namespace sluice
