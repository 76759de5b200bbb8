#include "storage/import/topology.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "storage/base/keyed_random.h"
#include "storage/format/block_stream.h"
#include "storage/format/checksum.h"
#include "storage/verify/verify.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

std::vector<uint64_t> ReadAll(const Sandbox& box, const Manifest& manifest, std::string_view name,
                              uint32_t width) {
  const auto file =
      BlockFile::Open(box.resources, box.folder / name, manifest.columns.at(std::string(name)));
  std::vector<uint64_t> values(file->bytes() / width);
  ReadIds(*StreamOf(box.resources.memory, *file, kLeastStreamBuffer), width, values);
  return values;
}

void Rewrite(const Sandbox& box, Manifest manifest, std::string_view name, uint32_t width,
             const std::vector<uint64_t>& values) {
  BlockFileWriter writer(box.resources, box.folder / name, kLeastStreamBuffer);
  AppendIds(writer, width, values);
  manifest.columns[std::string(name)] = writer.Finish();
  WriteManifest(box.resources.fs, box.folder.path(), manifest);
}

TEST(Topology, MatchesAPlainSortWithAHubLargerThanTheBudgetAndIdsOfEitherWidth) {
  constexpr uint64_t kNodes = 900'000;
  std::vector<Edge> edges;
  RandomStream random(RandomKey(1));
  for (NodeId node = 5; node < kNodes - 5; ++node) edges.push_back({node, 77});
  for (int i = 0; i < 100'000; ++i) edges.push_back({random.Below(500) + 1, random.Below(500) + 1});
  std::vector<std::pair<NodeId, NodeId>> sorted;
  for (const Edge& edge : edges) {
    if (edge.src == edge.dst) continue;
    sorted.emplace_back(edge.dst, edge.src);
    sorted.emplace_back(edge.src, edge.dst);
  }
  const uint64_t with_repeats = sorted.size();
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  std::vector<uint64_t> offsets(kNodes + 1);
  std::vector<uint64_t> neighbours;
  for (const auto& [dst, src] : sorted) {
    neighbours.push_back(src);
    offsets[dst + 1] = neighbours.size();
  }
  for (NodeId node = 0; node < kNodes; ++node)
    offsets[node + 1] = std::max(offsets[node + 1], offsets[node]);

  for (const uint32_t width : {4, 8}) {
    const Sandbox box({.memory = MiB(3)});
    Manifest manifest{.info = {.nodes = kNodes}, .id_bytes = width};
    const DroppedEdges dropped = BuildTopology(box.resources, box.folder.path(),
                                               {.rows = edges.size(),
                                                .add_reverse = true,
                                                .produce = [&](const auto& sink) { sink(edges); }},
                                               manifest);
    EXPECT_EQ(dropped.self_loops, edges.size() - (with_repeats / 2));
    EXPECT_EQ(dropped.duplicates, with_repeats - sorted.size());
    EXPECT_GT(manifest.info.max_degree * width, box.memory.limit());
    EXPECT_TRUE(ReadAll(box, manifest, column::kOffsets, 8) == offsets);
    EXPECT_TRUE(ReadAll(box, manifest, column::kNeighbours, width) == neighbours);
    WriteManifest(box.resources.fs, box.folder.path(), manifest);
    EXPECT_EQ(VerifyDataset(box.resources, box.folder.path()).files, 2);
  }
}

TEST(Topology, KeepsRelationsApartAndSkipsLongGapsOnAnyThreads) {
  constexpr uint64_t kNodes = 400'000;
  std::vector<Edge> edges;
  std::set<std::tuple<NodeId, NodeId, uint32_t>> distinct;
  RandomStream random(RandomKey(2));
  for (int i = 0; i < 300'000; ++i) {
    const NodeId dst = (random.Below(3) * 130'000) + random.Below(i % 2 == 0 ? 3 : 20'000);
    edges.push_back({random.Below(4), dst, static_cast<uint32_t>(random.Below(3))});
    distinct.emplace(dst, edges.back().src, edges.back().value);
  }
  std::vector<uint64_t> offsets(kNodes + 1);
  std::vector<uint64_t> neighbours;
  std::vector<uint64_t> relations;
  for (const auto& [dst, src, relation] : distinct) {
    ++offsets[dst + 1];
    neighbours.push_back(src);
    relations.push_back(relation);
  }
  for (NodeId node = 0; node < kNodes; ++node) offsets[node + 1] += offsets[node];

  for (const auto& [memory, threads] : {std::pair(MiB(3), 1), {MiB(32), 3}, {MiB(256), 16}}) {
    const Sandbox box({.memory = memory, .threads = threads});
    Manifest manifest{.info = {.nodes = kNodes}};
    const DroppedEdges dropped = BuildTopology(box.resources, box.folder.path(),
                                               {.rows = edges.size(),
                                                .value = EdgeValue::kRelation,
                                                .produce = [&](const auto& sink) { sink(edges); }},
                                               manifest);
    EXPECT_EQ(dropped.duplicates, edges.size() - distinct.size());
    EXPECT_EQ(manifest.info.max_degree, 12);
    EXPECT_TRUE(ReadAll(box, manifest, column::kOffsets, 8) == offsets);
    EXPECT_TRUE(ReadAll(box, manifest, column::kNeighbours, 4) == neighbours);
    EXPECT_TRUE(ReadAll(box, manifest, column::kRelations, 4) == relations);
  }
}

// Three nodes: 0 <- 1, 2 and 2 <- 0, with labels and a training split.
class SmallDataset : public testing::Test {
 protected:
  SmallDataset() {
    const std::vector<Edge> edges = {{1, 0}, {2, 0}, {0, 2}};
    BuildTopology(box.resources, box.folder.path(),
                  {.rows = 3, .produce = [&](const auto& sink) { sink(edges); }}, manifest);
    for (const std::string name : {"labels", "train"}) {
      BlockFileWriter writer(box.resources, box.folder / name, kLeastStreamBuffer);
      AppendIds(writer, 4, std::vector<uint64_t>{0, 1, 2});
      manifest.columns[name] = writer.Finish();
    }
    WriteManifest(box.resources.fs, box.folder.path(), manifest);
  }

  auto Verifying() const {
    return [this] { VerifyDataset(box.resources, box.folder.path()); };
  }

  Sandbox box;
  Manifest manifest{
      .info = {.nodes = 3, .label_kind = LabelKind::kClass, .classes = 3, .train = 3}};
};

TEST_F(SmallDataset, FailsVerificationForEachBrokenRuleThoughItsChecksumsHold) {
  struct Fault {
    std::string file;
    std::vector<uint64_t> values;
    std::string message;
  };
  for (const Fault& fault : std::vector<Fault>{{"offsets", {0, 2, 1, 3}, "out of order"},
                                               {"offsets", {0, 1, 2, 3}, "degrees"},
                                               {"neighbours", {1, 1, 0}, "does not ascend"},
                                               {"neighbours", {1, 3, 0}, "outside the graph"},
                                               {"labels", {0, 3, 1}, "out of range"},
                                               {"train", {0, 2, 1}, "does not ascend"}}) {
    const uint32_t width = fault.file == "offsets" ? 8 : 4;
    const std::vector<uint64_t> good = ReadAll(box, manifest, fault.file, width);
    Rewrite(box, manifest, fault.file, width, fault.values);
    EXPECT_THAT(Verifying(), FailsWith(ErrorKind::kDamaged, fault.message));
    Rewrite(box, manifest, fault.file, width, good);
    EXPECT_NO_THROW(Verifying()());
  }
}

TEST_F(SmallDataset, IsRefusedIfAnyByteOfItsManifestChanges) {
  const Path path = box.folder / kManifestName;
  for (uint64_t at = 0; at < std::filesystem::file_size(path); at += 7) {
    FlipBit(path, at);
    ASSERT_THAT(Verifying(), FailsWith(ErrorKind::kDamaged, "manifest.json")) << at;
    FlipBit(path, at);
  }
}

TEST_F(SmallDataset, IsRefusedIfItsCountsDisagreeOrAFileIsMissing) {
  std::filesystem::remove(box.folder / "train.sum");
  EXPECT_THAT(Verifying(), FailsWith(ErrorKind::kInput, "train.sum"));
  manifest.info.edges = 4;
  WriteManifest(box.resources.fs, box.folder.path(), manifest);
  EXPECT_THAT(Verifying(), FailsWith(ErrorKind::kDamaged, "its counts disagree"));
}

TEST_F(SmallDataset, OfANewerVersionAsksForAnUpgrade) {
  std::string text = ReadBytes(box.folder / kManifestName);
  text.replace(text.find("\"version\": 1"), 12, "\"version\": 9");
  const size_t seal = text.find("  \"checksum\"");
  text.replace(seal + 15, 16, HexDigest(Hash(BytesOf(text.substr(0, seal)))));
  WriteBytes(box.folder / kManifestName, text);
  EXPECT_THAT(Verifying(), FailsWith(ErrorKind::kInput, "has format version 9"));
}

}  // namespace
}  // namespace sluice::test
