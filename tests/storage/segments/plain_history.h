// A typed graph that grows by random appends, kept both by the writers of segments and in plain
// vectors.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "storage/segments/draft.h"

namespace sluice::test {

struct HistoryOptions {
  uint64_t seed = 0;
  uint64_t first_rows = 200;  // About how many rows the import gives each set.
  uint64_t later_rows = 30;   // The same for each append.
  int late_percent = 30;      // The appends in which some edges have earlier days' times.
  bool least_memory = false;  // Whether the writers and the merge get the least that they accept.
};

class PlainHistory {
 public:
  // The sets' numbers, which are in the order of their names.
  static constexpr NodeSetId kItems = 0;
  static constexpr NodeSetId kOrders = 1;
  static constexpr NodeSetId kUsers = 2;

  explicit PlainHistory(const HistoryOptions& options) : options_(options), random_(options.seed) {}

  // Writes the next day's data set in the new folder `folder`. `parent` is empty for the first.
  DatasetInfo WriteDay(const Resources& resources, const Path& parent, const Path& folder);
  // Checks every id, cell, edge and example of `graph` against the vectors.
  void ExpectSame(const Resources& resources, const Graph& graph) const;

 private:
  using Cells = std::vector<uint32_t>;
  struct Node {
    std::string id;
    Time time = kAlways;
    Cells cells;
    std::vector<std::pair<Time, Cells>> changes;  // In the order in which they were made.
  };
  // Its members are in the order by which a set is sorted.
  struct Edge {
    NodeId dst = 0;
    Time time = kAlways;
    int day = 0;
    NodeId src = 0;
    float weight = 1;
    Cells cells;

    auto operator<=>(const Edge&) const = default;
  };
  using Examples = std::map<std::pair<Time, NodeId>, std::pair<Split, int32_t>>;

  uint64_t Below(uint64_t limit) { return random_() % limit; }
  uint64_t DrawCount();
  Time DrawTime(bool late);
  Cells DrawCells(std::span<const Field> fields);
  void AddNodes(Draft& draft, NodeSetId id);
  void AddChanges(Draft& draft, NodeSetId id);
  void AddLists(Draft& draft, EdgeSetId id, bool late);
  void AddKeys(Draft& draft, EdgeSetId id, NodeId first);
  void AddExamples(Draft& draft);
  uint64_t MemoryFor(uint64_t least) const { return options_.least_memory ? least : MiB(64); }

  void ExpectSameIds(const Resources& resources, const NodeSet& set, NodeSetId id) const;
  void ExpectSameRows(const NodeSet& set, NodeSetId id) const;
  void ExpectSameEdges(const EdgeSet& set, EdgeSetId id) const;
  void ExpectSameExamples(const TaskTable& task) const;

  HistoryOptions options_;
  std::mt19937_64 random_;
  int day_ = -1;
  std::map<NodeSetId, std::vector<Node>> nodes_;
  std::map<EdgeSetId, std::vector<Edge>> edges_;
  Examples examples_;
};

}  // namespace sluice::test
