#include "engine/rows/typed_rows.h"

#include <algorithm>
#include <vector>

#include "engine/batch/typed_spec.h"
#include "engine/sample/typed_seeds.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

void ReadNodeAges(Scanner& scanner, const NodeSet& nodes, NodeSetId set, Time new_time,
                  std::span<Batch> batches) {
  const auto nodes_of = [&](size_t b) {
    return batches[b].typed.hops.back().frontiers[set].nodes.span();
  };
  GatherNodeTimes(scanner, nodes, new_time, batches.size(), nodes_of, [&](size_t b) {
    return [rows = nodes_of(b).data(), ages = batches[b].typed.inputs[set].ages.data()](uint64_t i,
                                                                                        Time time) {
      ages[i] = time > rows[i].time ? 0 : AgeInDays(rows[i].time, time);
    };
  });
}

// Reads the cells that the nodes came with.
void ReadFirstCells(Scanner& scanner, const NodeSet& nodes, NodeSetId set,
                    const AppendedRow* new_row, std::span<Batch> batches) {
  const uint64_t width = CellsOf(nodes.fields);
  for (const NodeSegment& segment : nodes.segments) {
    GatherBytes(scanner, segment[column::kCells], 1, batches.size(), [&](size_t b) {
      const TypedInput& input = batches[b].typed.inputs[set];
      return RowReads{
          ItemsWithin(input.nodes, segment.nodes),
          [rows = input.nodes.data(), first = segment.nodes.begin](uint64_t i) {
            return rows[i] - first;
          },
          [cells = input.cells.data(), width](uint64_t i) { return cells + (i * width); }};
    });
  }
  if (new_row == nullptr) return;
  for (const Batch& batch : batches) {
    const TypedInput& input = batch.typed.inputs[set];
    if (!input.nodes.empty() && input.nodes[input.nodes.size() - 1] == nodes.count)
      std::ranges::copy(new_row->cells, input.cells.end() - width);
  }
}

// Writes the cells of the rows that have changed over those that they came with.
void ReadChangedCells(Scanner& scanner, const NodeSet& nodes, NodeSetId set, IndexedRows words,
                      std::span<Batch> batches) {
  scanner.resources().pool.ParallelFor(batches.size(), [&](size_t b, int) {
    BatchArray<uint64_t>& versions = batches[b].typed.inputs[set].versions;
    size_t changed = 0;
    for (size_t row = 0; row < versions.size(); ++row) {
      if (versions[row] > 0) versions[changed++] = words.Pack(versions[row] - 1, row);
    }
    versions.Truncate(changed);
    SortKeys(versions.span());
  });
  const uint64_t width = CellsOf(nodes.fields);
  std::vector<Range> items(batches.size());
  uint64_t first = 0;
  for (const NodeSegment& segment : nodes.segments) {
    const uint64_t end = first + segment.changes.keys.rows;
    GatherBytes(scanner, segment.changes.cells, 1, batches.size(), [&](size_t b) {
      const TypedInput& input = batches[b].typed.inputs[set];
      const uint64_t* const all = input.versions.data();
      items[b] = WordsBelow(words, input.versions.span(), items[b].end, end);
      return RowReads{items[b], [=](uint64_t i) { return words.Row(all[i]) - first; },
                      [=, cells = input.cells.data()](uint64_t i) {
                        return cells + (words.Index(all[i]) * width);
                      }};
    });
    first = end;
  }
}

}  // namespace

void ReadTypedRows(Scanner& scanner, const Graph& graph, std::span<Batch> batches,
                   const AppendedRow* new_row) {
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
    const NodeSet& nodes = graph.nodes(set);
    if (nodes.time_column.empty()) continue;
    for (Batch& batch : batches) {
      batch.typed.inputs[set].ages = scanner.resources().memory.AllocateArray<float>(
          batch.typed.hops.back().frontiers[set].nodes.size(), "a batch's input");
    }
    ReadNodeAges(scanner, nodes, set, new_row == nullptr ? kAlways : new_row->time, batches);
  }
  ReadTypedCells(scanner, graph, batches, new_row);
}

void ReadTypedCells(Scanner& scanner, const Graph& graph, std::span<Batch> batches,
                    const AppendedRow* new_row) {
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
    const NodeSet& nodes = graph.nodes(set);
    for (Batch& batch : batches) {
      TypedInput& input = batch.typed.inputs[set];
      input.cells = scanner.resources().memory.AllocateArray<uint32_t>(
          input.nodes.size() * CellsOf(nodes.fields), "a batch's input");
    }
    if (!nodes.fields.empty()) {
      ReadFirstCells(scanner, nodes, set, new_row, batches);
      if (ChangeCount(nodes) > 0)
        ReadChangedCells(scanner, nodes, set, IndexedRows(IndexBits(graph)), batches);
    }
    for (Batch& batch : batches) batch.typed.inputs[set].versions = {};
  }
}

}  // namespace sluice
