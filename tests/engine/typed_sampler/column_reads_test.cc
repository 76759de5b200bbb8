#include "engine/sample/column_reads.h"

#include <vector>

#include "storage/base/keyed_random.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// A column of three chunks, in which row i holds 2 * i, and lists of rows that want it: one dense,
// one scattered, and one at the edges of the chunks.
class ColumnReads : public testing::Test {
 protected:
  static constexpr uint64_t kChunkRows = kChunkBytes / sizeof(uint64_t);
  static constexpr uint64_t kRows = (2 * kChunkRows) + 1000;

  ColumnReads() {
    std::vector<uint64_t> values(kRows);
    for (uint64_t row = 0; row < kRows; ++row) values[row] = 2 * row;
    BlockFileWriter writer(box_.resources, KiB(64));
    writer.AppendValues(std::span<const uint64_t>(values));
    column_.stored = writer.FinishAndOpen();
    RandomStream random{RandomKey(1)};
    for (uint64_t row = 0; row < 20'000; row += random.Below(20)) lists_[0].push_back(row);
    for (uint64_t row = 0; row + 5 < kRows; row += random.Below(30'000)) lists_[1].push_back(row);
    for (const uint64_t edge : {kChunkRows, 2 * kChunkRows}) {
      for (uint64_t row = edge - 4; row < edge + 2; ++row)
        lists_[2].insert(lists_[2].end(), 2, row);
    }
  }

  auto RowOf(size_t batch) const {
    return [rows = lists_[batch].data()](uint64_t i) { return rows[i]; };
  }

  Sandbox box_;
  Column column_{.type = ElementType::kUint64, .rows = kRows, .width = 1};
  Scanner scanner_{box_.resources, ScanShape::Smallest(column_.bytes(), IoBackend::kAuto),
                   Caching::kNever};
  std::vector<std::vector<uint64_t>> lists_{3};
};

TEST_F(ColumnReads, GatherValuesAndRowsThatSpanPieces) {
  std::vector<std::vector<uint64_t>> values(lists_.size());
  GatherValues<uint64_t>(scanner_, column_, lists_.size(), [&](size_t b) {
    return RowReads{Range{0, lists_[b].size()}, RowOf(b),
                    [&values, b](uint64_t, uint64_t value) { values[b].push_back(value / 2); }};
  });
  EXPECT_EQ(values, lists_);

  for (size_t b = 0; b < lists_.size(); ++b) values[b].assign(3 * lists_[b].size(), 0);
  GatherBytes(scanner_, column_, 3, lists_.size(), [&](size_t b) {
    return RowReads{Range{0, lists_[b].size()}, RowOf(b),
                    [&values, b](uint64_t i) { return &values[b][3 * i]; }};
  });
  for (size_t b = 0; b < lists_.size(); ++b) {
    for (size_t i = 0; i < values[b].size(); ++i)
      ASSERT_EQ(values[b][i], 2 * (lists_[b][i / 3] + (i % 3)));
  }
}

TEST_F(ColumnReads, SearchRangesThatSpanPieces) {
  for (const uint64_t reach : {uint64_t{3}, uint64_t{700}, kRows}) {
    std::vector<std::vector<uint64_t>> found(lists_.size());
    SearchValues<uint64_t>(scanner_, column_, lists_.size(), [&](size_t b) {
      const auto row = RowOf(b);
      return RowSearches{Range{0, lists_[b].size()},
                         [=](uint64_t i) {
                           return Range{row(i) - std::min(row(i), reach),
                                        std::min(row(i) + reach, kRows)};
                         },
                         [=](uint64_t i, uint64_t value) { return value < 2 * row(i); },
                         [&found, b](uint64_t, uint64_t at, const uint64_t* value) {
                           found[b].push_back(value != nullptr && *value == 2 * at ? at : kRows);
                         }};
    });
    EXPECT_EQ(found, lists_);
  }
}

TEST_F(ColumnReads, RefuseARowPastTheEnd) {
  lists_[0] = {kRows};
  const auto gather = [&] {
    GatherValues<uint64_t>(scanner_, column_, 1, [&](size_t b) {
      return RowReads{Range{0, 1}, RowOf(b), [](uint64_t, uint64_t) {}};
    });
  };
  EXPECT_THAT(gather, FailsWith(ErrorKind::kDamaged, "out of range"));
}

}  // namespace
}  // namespace sluice::test
