#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "storage/base/keyed_random.h"
#include "storage/open/open_table.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// Rows of an id, a number and a word, with an odd line in place of one in `odd_every`.
std::string TextWithOddLines(uint64_t seed, uint64_t odd_every) {
  const std::array<std::string, 13> odd = {
      "\n", ",,\n", "# a comment, with a \" quote\n", "id,score,word\n", "7,8\n", "7,8,too,many\n",
      "7,8,spare,,\r\n", "007,NA,\"a \"\"doubled\"\" quote\"\n", "\"12\", 1e3 ,\"a, b\"\n",
      "18446744073709551616,,\r", "1,2,\"two\nlines\"\n",
      // Inside the quotes are lines that look like rows, and enough that runs start among them.
      fmt::format("1,2,\"\n{}\"\n", fmt::join(std::vector<std::string>(3000, "3,4,five\n"), "")),
      "1,2,\"\n3,4,\"\n5,6,\"\n\"\n"};
  RandomStream random(RandomKey{seed});
  std::string text = "id,score,word\n";
  for (uint64_t row = 0; text.size() < MiB(2); ++row) {
    text += row > 5000 && random.Below(odd_every) == 0
                ? odd.at(random.Below(odd.size()))
                : fmt::format("{},{:.3f},{}\n", random.Below(100'000), random.Unit(), row % 7);
  }
  return text;
}

struct TextAsRead {
  std::vector<std::string> rows;  // Each row as its reader would take it, and then how it ended.
  size_t converted_rows = 0;
};

std::unique_ptr<Table> OpenToParseAhead(const Sandbox& sandbox, const Path& path,
                                        DataCheck& check) {
  auto table = OpenTable(sandbox.resources, ListSources(LocalFileSystem(), {&path, 1}).at(0),
                         {.role = InputRole::kFeatures, .options = {.comments = "#"}}, check);
  table->ParseAhead(sandbox.resources, std::array{CellUse::kId, CellUse::kNumber, CellUse::kOther});
  return table;
}

// Each row has the count of ragged rows at the time that it comes.
TextAsRead ReadWithThreads(const Path& path, int threads) {
  const Sandbox sandbox({.threads = threads});
  DataCheck check({.ragged_rows = Remedy::kDrop});
  const auto table = OpenToParseAhead(sandbox, path, check);
  TextAsRead read;
  try {
    for (CellBatch batch; (batch = table->Next()).rows() > 0;) {
      for (size_t i = 0; i < batch.rows(); ++i) {
        const std::span<const Cell> row = batch.row(i);
        Digits spare;
        read.rows.push_back(
            fmt::format("{}, {}: {}|{}|{}", batch.lines[i], check.tally(Problem::kRaggedRow).count,
                        TextOf(row[0], spare), NumberOf(row[1], '.').value_or(-1), row[2].text()));
        read.converted_rows += row[1].kind == Cell::Kind::kReal ? 1 : 0;
      }
    }
  } catch (const Error& error) {
    read.rows.emplace_back(error.what());
  }
  read.rows.push_back(fmt::format("{} {} {}", table->info().blank_line, table->info().ragged_line,
                                  check.tally(Problem::kRaggedRow).count));
  return read;
}

TEST(ParallelParser, GivesTheRowsAndLinesOfOneThreadWhateverLiesAmongThem) {
  const TempFolder folder;
  for (const uint64_t odd_every : {40, 700, 5000, 1'000'000}) {
    WriteBytes(folder / "nodes.csv", TextWithOddLines(odd_every, odd_every));
    const TextAsRead one = ReadWithThreads(folder / "nodes.csv", 1);
    ASSERT_GT(one.rows.size(), 5000) << one.rows[0];
    EXPECT_EQ(one.converted_rows, 0);
    for (const int threads : {2, 7}) {
      const TextAsRead many = ReadWithThreads(folder / "nodes.csv", threads);
      EXPECT_TRUE(many.rows == one.rows) << odd_every;
      EXPECT_GT(many.converted_rows, odd_every > 5000 ? one.rows.size() / 2 : 0);
    }
  }
}

TEST(ParallelParser, ABadLineIsRefusedAfterAllTheRowsAboveIt) {
  const TempFolder folder;
  for (const std::string bad : {"1,2,\"closed\"stray\n", "1,2,\"never closed\n"}) {
    std::string text = TextWithOddLines(0, UINT32_MAX);
    text.insert(text.find('\n', MiB(1)) + 1, bad);
    WriteBytes(folder / "nodes.csv", text);
    const TextAsRead one = ReadWithThreads(folder / "nodes.csv", 1);
    const size_t rows_above = std::count(text.data(), text.data() + text.find(bad), '\n') - 1;
    EXPECT_THAT(one.rows.at(rows_above), testing::HasSubstr("quote"));
    EXPECT_TRUE(ReadWithThreads(folder / "nodes.csv", 4).rows == one.rows);
  }
}

// Every 64 KiB of the file ends in a carriage return, and so does every buffer that it is read in.
TEST(ParallelParser, ACarriageReturnAtTheEndOfABufferEndsOneLine) {
  const TempFolder folder;
  for (const std::string ending : {"\r", "\r\n", "\r\r\n"}) {
    std::string text = "id,score,word\n";
    uint64_t rows = 0;
    for (; text.size() < MiB(2); ++rows) {
      const size_t room = KiB(64) - (text.size() % KiB(64));
      text += room < 100 ? "1,2," + std::string(room - 5, 'x') + ending : "1,2,a word or two\n";
    }
    WriteBytes(folder / "nodes.csv", text + "1,2,last\n");
    for (const auto& [memory, threads] : {std::pair(MiB(4), 1), {MiB(256), 1}, {MiB(256), 5}}) {
      const Sandbox sandbox({.memory = memory, .threads = threads});
      DataCheck check;
      const auto table = OpenToParseAhead(sandbox, folder / "nodes.csv", check);
      uint64_t next_line = 2;
      for (CellBatch batch; (batch = table->Next()).rows() > 0;) {
        for (const uint64_t line : batch.lines) next_line += line == next_line ? 1 : 0;
      }
      EXPECT_EQ(next_line, rows + 3) << ending.size() << " on " << threads;
    }
  }
}

TEST(ParallelParser, RaggedRowsThatAreKeptComeManyToABatch) {
  constexpr uint64_t kRagged = 200'000;
  const TempFolder folder;
  std::string text = TextWithOddLines(0, UINT32_MAX);
  for (uint64_t row = 0; row < kRagged; ++row) text += fmt::format("{},1\n", row);
  WriteBytes(folder / "nodes.csv", text);
  for (const int threads : {1, 4}) {
    const Sandbox sandbox({.threads = threads});
    DataCheck check({.ragged_rows = Remedy::kKeep});
    const auto table = OpenToParseAhead(sandbox, folder / "nodes.csv", check);
    uint64_t rows = 0;
    uint64_t batches = 0;
    for (CellBatch batch; (batch = table->Next()).rows() > 0; ++batches) rows += batch.rows();
    EXPECT_EQ(rows, std::ranges::count(text, '\n') - 1);
    EXPECT_EQ(check.tally(Problem::kRaggedRow).count, kRagged);
    EXPECT_LT(batches, rows / 100);
  }
}

TEST(ParallelParser, ALongLineTakesNoLargerBufferOnManyThreads) {
  const TempFolder folder;
  WriteBytes(folder / "nodes.csv",
             TextWithOddLines(0, UINT32_MAX) + "1,2," + std::string(MiB(13), 'x') + "\n");
  uint64_t peak_of_one = 0;
  for (const int threads : {1, 2, 3}) {
    const Sandbox sandbox({.memory = MiB(256), .threads = threads});
    DataCheck check;
    const auto table = OpenToParseAhead(sandbox, folder / "nodes.csv", check);
    size_t last = 0;
    for (CellBatch batch; (batch = table->Next()).rows() > 0;)
      last = batch.row(batch.rows() - 1)[2].text().size();
    EXPECT_EQ(last, MiB(13));
    const uint64_t peak = sandbox.memory.stats().peak;
    if (threads == 1) peak_of_one = peak;
    EXPECT_LT(peak, peak_of_one + MiB(4)) << threads;  // The margin is for the threads' batches.
  }
}

}  // namespace
}  // namespace sluice::test
