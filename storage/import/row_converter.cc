#include "storage/import/row_converter.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

constexpr size_t kMostKeptStretches = 128;

// Each thread parses two batches at a time, and the slots are to hold them all.
size_t SlotsFor(const Resources& resources, const Section& shape) {
  const uint64_t bytes = std::max(
      std::min(KiB(512) * resources.pool.threads(), resources.memory.available() / 64), KiB(128));
  return CeilDiv(bytes, (shape.ids_per_row * sizeof(Cell)) + shape.value_bytes + sizeof(uint32_t));
}

}  // namespace

RowConverter::RowConverter(const Resources& resources, SpoolWriter& spool, const TableInfo& table,
                           Rules rules)
    : pool_(resources.pool),
      spool_(spool),
      table_(table),
      rules_(std::move(rules)),
      shape_(spool.section()),
      unusual_(resources.memory.AllocateArray<uint32_t>(SlotsFor(resources, shape_), "rows")),
      ids_(resources.memory.AllocateArray<Cell>(unusual_.size() * shape_.ids_per_row, "rows")),
      values_(resources.memory.Allocate(unusual_.size() * shape_.value_bytes, "rows")) {}

uint64_t RowConverter::ReadTable(Shards& shards, const CellBatch& first) {
  uint64_t rows = 0;
  for (CellBatch batch = first; batch.rows() > 0; batch = shards.NextBatch()) {
    for (; batch.rows() > 0; batch = shards.NextParsedBatch()) {
      rows += batch.rows();
      Add(batch);
    }
    Flush();
  }
  return rows;
}

void RowConverter::Add(CellBatch batch) {
  while (batch.rows() > 0) {
    const size_t count = std::min(batch.rows(), unusual_.size() - used_slots_);
    slices_.push_back({{batch.cells, batch.columns, batch.lines.first(count)}, used_slots_});
    batch.cells += count * batch.columns;
    batch.lines = batch.lines.subspan(count);
    used_slots_ += count;
    if (used_slots_ == unusual_.size()) Flush();
  }
}

void RowConverter::Flush() {
  pool_.ParallelFor(slices_.size(), [&](size_t i, int) { ReadPlainRows(slices_[i]); });
  for (const Slice& slice : slices_) ReadUnusualRows(slice);
  Spool();
  slices_.clear();
  used_slots_ = 0;
}

void RowConverter::ReadPlainRows(Slice& slice) const {
  const CellBatch rows = slice.rows;
  const std::span<const size_t> columns = rules_.id_columns;
  size_t unusual = 0;
  uint64_t smallest = UINT64_MAX;
  for (size_t i = 0; i < rows.rows(); ++i) {
    const std::span<const Cell> row = rows.row(i);
    Cell* id = IdsAt(slice.first_slot + i);
    uint64_t least = smallest;
    bool plain = true;
    for (const size_t column : columns) {
      plain = plain && rules_.ids->ReadPlain(row[column], *id);
      if (plain && id->kind == Cell::Kind::kUnsigned) least = std::min(least, id->bits);
      ++id;
    }
    if (plain && rules_.read_plain_values(row, ValuesAt(slice.first_slot + i))) {
      smallest = least;
    } else {
      unusual_[slice.first_slot + unusual++] = i;
    }
  }
  slice.unusual = unusual;
  slice.smallest_id = smallest;
  const auto skips = [](uint64_t line, uint64_t next) { return next != line + 1; };
  slice.consecutive = std::ranges::adjacent_find(rows.lines, skips) == rows.lines.end();
}

void RowConverter::ReadUnusualRows(const Slice& slice) {
  const CellBatch& rows = slice.rows;
  size_t begin = 0;
  for (const size_t i : unusual_.span().subspan(slice.first_slot, slice.unusual)) {
    const size_t slot = slice.first_slot + i;
    if (rules_.read_row(rows.row(i), rows.lines[i], IdsAt(slot), ValuesAt(slot))) continue;
    Keep(slice, {std::exchange(begin, i + 1), i});
  }
  Keep(slice, {begin, rows.rows()});
  if (rules_.ids != nullptr) rules_.ids->TakePlain(rows.lines.back(), slice.smallest_id);
}

void RowConverter::Keep(const Slice& slice, Range rows) {
  if (rows.size() == 0) return;
  const size_t slot = slice.first_slot + rows.begin;
  kept_.push_back({.lines = slice.rows.lines.subspan(rows.begin, rows.size()),
                   .ids = {IdsAt(slot), IdsAt(slot + rows.size())},
                   .values = {ValuesAt(slot), ValuesAt(slot + rows.size())},
                   .consecutive = slice.consecutive});
  if (kept_.size() == kMostKeptStretches) Spool();
}

void RowConverter::Spool() {
  spool_.Add(table_, kept_);
  kept_.clear();
}

}  // namespace sluice
