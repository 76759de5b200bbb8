#include "storage/ids/id_runs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "storage/base/limits.h"

namespace sluice {
namespace {

struct [[gnu::packed]] RecordHeader {
  uint16_t size;
  uint32_t run_and_flag;
};

constexpr uint64_t kEnded = UINT64_MAX;

class Cursor {
 public:
  // Returns the next record's length and first six bytes, which decide most comparisons.
  uint64_t Advance(ByteStream& run) {
    RecordHeader header{};
    if (!run.ReadValue(header)) return kEnded;
    const auto bytes = run.Take(std::span(spare_).first(header.size));
    record_ = {.id = {reinterpret_cast<const char*>(bytes.data()), bytes.size()},
               .run = header.run_and_flag >> 1,
               .declared = (header.run_and_flag & 1) != 0};
    uint64_t start = 0;
    if (bytes.size() >= sizeof start) {
      std::memcpy(&start, bytes.data(), sizeof start);
    } else {
      std::memcpy(&start, bytes.data(), bytes.size());
    }
    return (uint64_t{header.size} << 48) | (__builtin_bswap64(start) >> 16);
  }

  const IdRecord& record() const { return record_; }

 private:
  IdRecord record_;
  std::array<std::byte, kMaxIdBytes> spare_;
};

}  // namespace

void AppendRecord(BlockFileWriter& writer, const IdRecord& record) {
  writer.AppendValue(RecordHeader{static_cast<uint16_t>(record.id.size()),
                                  (record.run << 1) | static_cast<uint32_t>(record.declared)});
  writer.Append(BytesOf(record.id));
}

// A tournament (Knuth, section 5.4.1): each inner node remembers who lost there, so a winner's
// successor plays one match on each level.
void MergeRecords(Streams runs, const std::function<void(const IdRecord&)>& visit) {
  struct Player {
    uint64_t key;
    size_t run;
  };
  const size_t count = runs.size();
  if (count == 0) return;
  std::vector<Cursor> cursors(count);
  const auto beats = [&](const Player& a, const Player& b) {
    if (a.key != b.key) [[likely]] {
      return a.key < b.key;
    }
    return a.key != kEnded && cursors[a.run].record().id < cursors[b.run].record().id;
  };

  std::vector<Player> winners(2 * count);
  std::vector<Player> losers(count);
  for (size_t i = 0; i < count; ++i) winners[count + i] = {cursors[i].Advance(*runs[i]), i};
  for (size_t node = count - 1; node > 0; --node) {
    std::tie(winners[node], losers[node]) =
        std::minmax(winners[2 * node], winners[(2 * node) + 1], beats);
  }
  for (Player winner = winners[1]; winner.key != kEnded;) {
    visit(cursors[winner.run].record());
    winner.key = cursors[winner.run].Advance(*runs[winner.run]);
    for (size_t node = (count + winner.run) / 2; node > 0; node /= 2) {
      const Player rival = losers[node];
      const bool lost = beats(rival, winner);
      losers[node] = lost ? winner : rival;
      winner = lost ? rival : winner;
    }
  }
}

}  // namespace sluice
