#include <map>
#include <set>

#include "storage/base/keyed_random.h"
#include "storage/ids/id_lookup.h"
#include "storage/ids/id_mapper.h"
#include "storage/ids/id_order.h"
#include "storage/import/import.h"
#include "storage/import/node_list.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Ids = std::vector<std::string>;
using Spelling = std::function<std::string(uint64_t)>;

Ids RandomSequence(size_t count, uint64_t distinct, const Spelling& spell) {
  RandomStream random{RandomKey(count)};
  Ids ids;
  // One in ten is the same hub.
  while (ids.size() < count)
    ids.push_back(spell(random.Below(10) == 0 ? 0 : random.Below(distinct)));
  return ids;
}

// Long common prefixes, many lengths, and now and then an id at the limit.
std::string Url(uint64_t n) {
  return "https://example.org/wiki/" + std::string(n % 5000 == 1 ? 4060 : n % 30, 'a') +
         std::to_string(n);
}

// The first half of `ids` declares. Returns the peak of scratch space.
uint64_t ExpectRanks(const Ids& ids, uint64_t memory, int threads) {
  const std::span declared = std::span(ids).first(ids.size() / 2);
  std::map<std::string_view, NodeId, decltype(&IdLess)> ranks(IdLess);
  for (const std::string& id : declared) ranks[id];
  NodeId next = 0;
  for (auto& [id, rank] : ranks) rank = next++;

  const Sandbox box({.memory = memory + MiB(2), .threads = threads});
  IdMapper mapper(box.resources, memory);
  std::vector<Cell> cells;
  for (const std::string& id : ids) {
    const auto value = ParseCanonical(id);
    cells.push_back(value ? Cell::Unsigned(*value) : Cell::Text(id));
    if (cells.size() < 1000) continue;
    mapper.Add(cells, &id < std::to_address(declared.end()));
    cells.clear();
  }
  IdWriter writer(box.resources, box.folder.path(), kLeastStreamBuffer);
  std::vector<NodeId> nodes;
  uint64_t unknown = 0;
  mapper.MapToOrdinals(
      writer, /*only_declared=*/true,
      {[&](std::span<const NodeId> some) { nodes.insert(nodes.end(), some.begin(), some.end()); },
       [&](uint64_t position, const std::function<std::string()>& id) {
         if (unknown++ % 20'000 != 0) return;
         EXPECT_EQ(id(), ids[position]);
       }});
  std::vector<NodeId> expected;
  for (const std::string& id : ids) expected.push_back(ranks.contains(id) ? ranks[id] : kNoNode);
  EXPECT_TRUE(nodes == expected);
  EXPECT_EQ(unknown, std::ranges::count(expected, kNoNode));

  Manifest manifest;
  writer.Finish(manifest);
  IdCursor cursor(box.resources.memory, OpenIdMap(box.resources, box.folder.path(), manifest));
  EXPECT_EQ(manifest.info.nodes, ranks.size());
  EXPECT_TRUE(std::ranges::all_of(
      ranks, [&](const auto& pair) { return cursor.IdOf(pair.second) == pair.first; }));
  return box.scratch.peak_bytes();
}

TEST(IdMapper, RanksTextAlikeInOneChunkAndInMoreThanOneMergeCanTake) {
  const Ids ids = RandomSequence(400'000, 150'000, Url);
  EXPECT_GT(ExpectRanks(ids, kLeastDictionaryMemory, 1), 2 * ExpectRanks(ids, MiB(128), 2));
  ExpectRanks(ids, MiB(28), 3);
}

TEST(IdMapper, RanksIntegersAlikeWhetherDenseSparseOrFollowedByText) {
  Ids dense = RandomSequence(100'000, 60'000, [](uint64_t n) { return std::to_string(3 * n); });
  const uint64_t by_bitmap = ExpectRanks(dense, kLeastDictionaryMemory, 2);
  dense.back() = "007";
  EXPECT_GT(ExpectRanks(dense, kLeastDictionaryMemory, 2), 2 * by_bitmap);
  ExpectRanks(RandomSequence(100'000, 60'000, [](uint64_t n) { return std::to_string(Mix64(n)); }),
              kLeastDictionaryMemory, 2);
}

TEST(IdMapper, MapsRowsOnAnyThreadsWhenWideIntegersFollowAnOddCountOfNarrowOnes) {
  constexpr uint64_t kFirst = UINT32_MAX - 100'000;
  constexpr uint64_t kRows = 150'000;
  std::vector<Cell> ids;
  std::vector<NodeId> expected;
  for (uint64_t row = 0; row < 200'000; ++row) {
    ids.push_back(Cell::Unsigned(kFirst + row));
    expected.push_back(row < kRows ? row : kNoNode);
  }
  for (const int threads : {1, 6}) {
    const Sandbox box({.threads = threads});
    IdMapper mapper(box.resources, MiB(64));
    mapper.Add(std::span(ids).first(70'001), /*declares=*/true);
    mapper.Add(std::span(ids).subspan(70'001), /*declares=*/false);
    std::vector<NodeId> nodes;
    uint64_t next_unknown = kRows;
    mapper.MapToRows(
        kFirst, kRows,
        {[&](std::span<const NodeId> some) { nodes.insert(nodes.end(), some.begin(), some.end()); },
         [&](uint64_t position, const std::function<std::string()>& id) {
           next_unknown += position == next_unknown && id() == std::to_string(kFirst + position);
         }});
    EXPECT_TRUE(nodes == expected);
    EXPECT_EQ(next_unknown, ids.size());
  }
}

TEST(IdLookup, UndoesANodeListWhenNeitherFitsInMemory) {
  const Sandbox box({.memory = MiB(8)});
  const auto spell = [](uint64_t n) { return Url(n % 50 == 0 ? (100 * n) + 1 : n); };
  std::string edges = "src,dst\n";
  for (uint64_t n = 0; n < 100'000; n += 2) edges += spell(n) + "," + spell(n + 1) + "\n";
  WriteBytes(box.folder / "edges.csv", edges);
  Import(box.resources, box.folder / "set", {.edges = {box.folder / "edges.csv"}});
  const Graph dataset(box.resources, box.folder / "set");
  ASSERT_GT(dataset.ids().text.file().bytes(), box.memory.limit());

  const Ids listed = RandomSequence(30'000, 100'000, spell);
  std::string text;
  for (const std::string& id : listed) text += id + "\n";
  WriteBytes(box.folder / "nodes.txt", text);
  const auto file = ReadNodeList(box.resources, dataset, box.folder / "nodes.txt");
  std::vector<NodeId> nodes(listed.size());
  ASSERT_EQ(ReadIds(*StreamOf(box.resources.memory, *file, kLeastStreamBuffer), 8, nodes).size(),
            nodes.size());

  Ids found;
  IdLookup(box.resources, dataset, nodes.size()).Lookup(nodes, [&](size_t first, auto ids) {
    EXPECT_EQ(first, found.size());
    found.insert(found.end(), ids.begin(), ids.end());
  });
  EXPECT_TRUE(found == listed);
}

}  // namespace
}  // namespace sluice::test
