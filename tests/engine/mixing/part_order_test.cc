// The order of `--sync mixed`, against what its examples show one by one.
#include "engine/batch/part_order.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

namespace sluice::test {
namespace {

// Each part has 10 nodes.
PartLayout LayoutOf(const std::vector<uint64_t>& examples) {
  std::vector<uint64_t> first_node = {0};
  std::vector<uint64_t> first_example = {0};
  for (const uint64_t count : examples) {
    first_node.push_back(first_node.back() + 10);
    first_example.push_back(first_example.back() + count);
  }
  return {first_node, first_example};
}

uint32_t PartOfExample(const PartLayout& layout, uint64_t example) {
  return std::ranges::upper_bound(layout.first_example, example) - layout.first_example.begin() - 1;
}

TEST(PartOrder, TakesEachExampleOnceAndKnowsWhichPartsEachStepAndColumnMeets) {
  RandomStream random(RandomKey(1));
  for (uint64_t trial = 0; trial < 300; ++trial) {
    std::vector<uint64_t> sizes(1 + random.Below(40));
    for (uint64_t& size : sizes) size = random.Below(4) == 0 ? 0 : random.Below(60);
    ++sizes.back();
    const PartLayout layout = LayoutOf(sizes);
    const uint64_t examples = layout.first_example.back();
    const auto batch_size = static_cast<uint32_t>(1 + random.Below(50));
    const PartOrder order(layout, batch_size, 1 + random.Below(12), RandomKey(trial));
    const Range columns = ShareOf(batch_size, std::min(batch_size, 3U), 0);
    const uint64_t gap = 1 + random.Below(3);
    const std::vector<Stay> stays = order.StaysOf(columns, gap);

    std::set<uint64_t> taken;
    for (uint64_t first = 0; first < examples; first += batch_size) {
      const Range step{first, std::min(first + batch_size, examples)};
      std::set<uint64_t> first_nodes;
      for (uint64_t position = step.begin; position < step.end; ++position) {
        const uint64_t example = order.ExampleAt(position);
        taken.insert(example);
        const uint32_t part = PartOfExample(layout, example);
        first_nodes.insert(layout.nodes(part).begin);
        const auto covers = [&](const Stay& stay) {
          return stay.part == part && first / batch_size - stay.steps.begin < stay.steps.size();
        };
        ASSERT_TRUE(position - first >= columns.end || std::ranges::count_if(stays, covers) == 1);
      }
      std::vector<uint64_t> listed;
      for (const Range nodes : order.NodesOf(step)) listed.push_back(nodes.begin);
      ASSERT_THAT(listed, testing::ElementsAreArray(first_nodes));
    }
    ASSERT_EQ(taken.size(), examples);
    ASSERT_EQ(*taken.rbegin(), examples - 1);
    ASSERT_TRUE(std::ranges::is_sorted(stays, {}, [](Stay stay) { return stay.steps.begin; }));
  }
}

TEST(PartOrder, EqualPartsComeOneAtATimeAndAboutOnceEach) {
  const PartLayout layout = LayoutOf(std::vector<uint64_t>(64, 400));
  const PartOrder order(layout, 64, 8, RandomKey(0));
  EXPECT_LE(order.StaysOf({0, 64}, 1).size(), 64 + 8);
  EXPECT_LE(order.StaysOf({0, 16}, 1).size(), 16 + 2);
  for (uint64_t first = 0; first < uint64_t{64} * 400; first += 64)
    ASSERT_THAT(order.NodesOf({first, first + 64}).size(), testing::AnyOf(8, 9));
}

TEST(PartOrder, ManyPartsComeInRunsOfNeighbours) {
  const PartLayout layout = LayoutOf(std::vector<uint64_t>(130, 10));
  const std::vector<Stay> stays = PartOrder(layout, 5, 1, RandomKey(0)).StaysOf({0, 5}, 1);
  ASSERT_EQ(stays.size(), 130);
  size_t in_order = 0;
  for (size_t i = 1; i < stays.size(); ++i) {
    const bool follows = stays[i].part == stays[i - 1].part + 1;
    EXPECT_TRUE(follows || stays[i].part % 4 == 0);
    in_order += follows ? 1 : 0;
  }
  EXPECT_LT(in_order, 110);
}

TEST(PartOrder, AnotherKeyGroupsThePartsAnew) {
  const PartLayout layout = LayoutOf(std::vector<uint64_t>(64, 100));
  std::set<uint64_t> met;
  for (uint64_t key = 0; key < 64; ++key) {
    for (const Range nodes : PartOrder(layout, 64, 8, RandomKey(key)).NodesOf({0, 64}))
      met.insert(nodes.begin);
  }
  EXPECT_EQ(met.size(), 64);
}

}  // namespace
}  // namespace sluice::test
