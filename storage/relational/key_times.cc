#include "storage/relational/key_times.h"

#include <algorithm>

#include "storage/relational/stored_rows.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

// With more nodes than this for each key, most blocks of their times need not be read.
constexpr uint64_t kMostNodesPerKey = 4096;

Array<Time> LoadTimes(BufferManager& memory, const NodeSet& set) {
  auto times = memory.AllocateArray<Time>(set.count, "the times of nodes");
  for (const NodeSegment& segment : set.segments) {
    if (segment.nodes.size() == 0) continue;
    StreamOf(memory, segment[column::kTimes].file(), BufferBytesForEach(memory, 1))
        ->Read(std::as_writable_bytes(
            times.span().subspan(segment.nodes.begin, segment.nodes.size())));
  }
  return times;
}

std::unique_ptr<BlockFile> JoinTimes(const TablesJob& job, const SpooledKeys& keys, uint64_t rows,
                                     const NodeSet& set) {
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 4);
  BlockFileWriter out(job.resources, buffer_bytes);
  NodeCursor nodes(job.spool, keys, buffer_bytes);
  PiecewiseReader times(job.memory(), set, column::kTimes);
  const uint64_t memory = (job.SortMemory() - PiecewiseReader::Footprint()) / 2;
  ExternalSorter<WideKey> by_node(job.resources, memory, rows);
  job.ForEachRow(rows, "joining times", [&](uint64_t row) {
    if (const NodeId node = nodes.Next(); node != kNoNode) by_node.Add(PairKey(node, row));
  });
  const auto produce = [&](const ScatterJob::Sink& sink) {
    by_node.Finish([&](std::span<const WideKey> pairs) {
      for (const WideKey pair : pairs) {
        sink({.cell = SecondOf(pair), .tag = static_cast<uint64_t>(times.TimeOf(FirstOf(pair)))});
      }
    });
  };
  Scatter(
      job.resources, memory,
      {.cells = rows,
       .cell_bytes = sizeof(Time),
       .produce = produce,
       .apply = [](const ScatterRecord& record, std::byte* cell) { StoreValue(cell, record.tag); },
       .emit = [&](uint64_t, std::span<std::byte> cells) { out.Append(cells); }});
  return out.FinishAndOpen();
}

}  // namespace

KeyTimes::KeyTimes(const TablesJob& job, const SpooledKeys& keys, uint64_t rows, NodeSetId set) {
  const NodeSet& nodes = job.sets().nodes[set];
  if (nodes.time_column.empty() || rows == 0) return;
  if (ChargeFor<Time>(nodes.count) <= job.memory().available() / 4 &&
      nodes.count / kMostNodesPerKey <= rows) {
    times_ = LoadTimes(job.memory(), nodes);
    return;
  }
  file_ = JoinTimes(job, keys, rows, nodes);
  joined_.emplace(job.memory(), file_.get(), sizeof(Time), BufferBytesForEach(job.memory(), 8));
}

}  // namespace sluice
