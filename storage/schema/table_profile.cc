#include "storage/schema/table_profile.h"

#include <algorithm>

#include "storage/format/checksum.h"
#include "storage/schema/table_reader.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

constexpr uint64_t kBytesPerSampledValue = 128;  // In its sample, and in the search for keys.
constexpr size_t kMostSampledColumns = 256;      // Keys are sought among a table's first columns.

void ProfileDate(const Cell& cell, ColumnProfile& column) {
  if (const std::optional<Time> time = ParseTime(cell, {})) {
    column.sum += static_cast<double>(*time);
    return;
  }
  if (cell.kind != Cell::Kind::kText || !LooksLikeLocalDate(cell.text())) return;
  column.local_dates = true;
  for (size_t i = 0; i < kLocalDateFormats.size(); ++i) {
    if ((column.misfit_formats >> i & 1) != 0) continue;
    const std::optional<Time> time = ParseTime(cell, {.format = kLocalDateFormats[i]});
    column.misfit_formats |= time ? 0 : 1U << i;
    column.local_sums[i] += static_cast<double>(time.value_or(0));
  }
}

void ProfileCell(const Cell& cell, char decimal, bool dates, ColumnProfile& column) {
  const std::optional<double> number = NumberOf(cell, decimal);
  if (number && std::isnan(*number)) {
    ++column.missing;
    return;
  }
  column.whole &= number && *number == std::floor(*number);
  if (dates) {
    ProfileDate(cell, column);
  } else if (number) {
    column.least = std::min(column.least, *number);
    column.most = std::max(column.most, *number);
    column.sum += *number;
    column.sum_of_logs += std::log1p(std::max(*number, 0.0));
  }
  column.may_be_key &=
      !dates && cell.kind != Cell::Kind::kList && (!number || *number == std::floor(*number));
  if (column.may_be_key) column.sample.Add(KeyHashOf(cell));
}

}  // namespace

void DistinctSample::Add(uint64_t hash) {
  if (counts_.size() == kSize && hash > counts_.rbegin()->first) return;
  ++counts_[hash];
  if (counts_.size() > kSize) counts_.erase(std::prev(counts_.end()));
}

double DistinctSample::Distinct() const {
  if (counts_.size() < kSize) return static_cast<double>(counts_.size());
  return (kSize - 1) * 0x1p64 / static_cast<double>(counts_.rbegin()->first);
}

bool DistinctSample::HasRepeats() const {
  return std::ranges::any_of(counts_, [](const auto& entry) { return entry.second > 1; });
}

uint64_t KeyHashOf(const Cell& cell) {
  if (cell.null() || cell.kind == Cell::Kind::kList) return 0;
  Digits spare;
  std::string_view text = TextOf(cell, spare);
  if (text.ends_with(".0") && IntegerOf(text.substr(0, text.size() - 2))) text.remove_suffix(2);
  return Hash(BytesOf(text));
}

void ProfileTable(const Resources& resources, TableProfile& table) {
  DataCheck uncounted;
  TableReader reader(resources, table.file, uncounted, table.name);
  const TableInfo& info = reader.info();
  table.memory =
      resources.memory.Reserve((info.columns * (sizeof(ColumnProfile) + sizeof(ValueTally))) +
                                   (std::min(info.columns, kMostSampledColumns) *
                                    DistinctSample::kSize * kBytesPerSampledValue),
                               "samples of the tables' columns");
  table.columns.resize(info.columns);
  std::vector<ValueTally> tallies(info.columns);
  for (size_t i = 0; i < info.columns; ++i) {
    table.columns[i].name = info.headers[i];
    table.columns[i].may_be_key = i < kMostSampledColumns;
  }
  for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
    const char decimal = reader.shard().decimal;
    for (size_t row = 0; row < batch.rows(); ++row, ++table.rows) {
      for (size_t i = 0; i < info.columns; ++i) {
        const Cell& cell = batch.row(row)[i];
        ValueTally& tally = tallies[i];
        if (tally.values < kTalliedRows) tally.Add(cell, decimal, {});
        ProfileCell(cell, decimal, 2 * tally.dates > tally.values, table.columns[i]);
      }
    }
  }
  for (size_t i = 0; i < info.columns; ++i) {
    if (!info.Is(ColumnType::kNested, i)) table.columns[i].encoding = tallies[i].Encoding(info, i);
    table.columns[i].may_be_key &= table.columns[i].encoding.has_value();
  }
}

}  // namespace sluice
