// Each foreign key of a table's new rows becomes an edge to the row that it names, and one back.
#include <algorithm>

#include "storage/relational/key_times.h"
#include "storage/relational/node_order.h"
#include "storage/segments/edge_writer.h"

namespace sluice {
namespace {

// The column `keys` of `table`, with a row for each of the `fresh` nodes.
SpooledKeys KeysByNode(const TablesJob& job, const SpooledTable& table, const SpooledKeys& keys,
                       Range fresh) {
  if (table.keys[0].mapping == SpooledKeys::Mapping::kCounted) return keys;
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 4);
  NodeCursor named(job.spool, keys, buffer_bytes);
  SpoolFileWriter file(job.spool, buffer_bytes);
  NodeListWriter list(file);
  ForEachFreshNode(
      job, table, fresh, sizeof(NodeId), 0, [&](std::byte* out) { StoreValue(out, named.Next()); },
      [&](const std::byte* row) { list.Add(row == nullptr ? kNoNode : LoadValue<NodeId>(row)); });
  list.Flush();
  return {.nodes = file.Close()};
}

void WriteEdgesToNamed(const TablesJob& job, EdgeSetId set, const SpooledKeys& keys,
                       const NodeSegment& rows) {
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 4);
  NodeCursor named(job.spool, keys, buffer_bytes);
  ValueCursor times(job.memory(), rows[column::kTimes].stored.get(), sizeof(Time), buffer_bytes);
  const uint64_t count = rows.nodes.size();
  job.resources.scratch.Require(
      EdgeSegmentWriter::ScratchBytes(job.sets().edges[set], count, job.SortMemory()));
  EdgeSegmentWriter writer(job.draft, set, job.SortMemory(), count, {.keep = true});
  job.ForEachRow(count, "sorting edges", [&](uint64_t row) {
    const TypedEdge edge{named.Next(), times.NextOr(kAlways), rows.nodes.begin + row};
    if (edge.dst != kNoNode) writer.Add(edge);
  });
  writer.Finish();
}

void WriteEdgesFromNamed(const TablesJob& job, const PlannedKey& key, EdgeSetId set,
                         const SpooledKeys& keys, Range fresh) {
  KeyTimes times(job, keys, fresh.size(), key.set);
  const uint64_t buffer_bytes = BufferBytesForEach(job.memory(), 4);
  NodeCursor named(job.spool, keys, buffer_bytes);
  SingleSegmentWriter writer(job.draft, set, buffer_bytes);
  job.ForEachRow(fresh.size(), "writing edges", [&](uint64_t row) {
    const NodeId src = named.Next();
    const Time time = times.Next(src);
    if (src != kNoNode) writer.Add(fresh.begin + row, time, src);
  });
  writer.Finish();
}

}  // namespace

void WriteForeignKeys(const TablesJob& job, size_t table) {
  const std::vector<PlannedKey>& keys = job.plan.tables[table].keys;
  const NodeSet& set = job.sets().nodes[keys[0].set];
  const Range fresh{job.plan.StoredNodes(keys[0].set), set.count};
  if (fresh.size() == 0) return;
  const NodeSegment& rows = *std::ranges::find_if(
      set.segments, [&](const NodeSegment& segment) { return segment.nodes.end == fresh.end; });
  const SpooledTable& spooled = job.spooled(table);
  for (size_t i = 1; i < keys.size(); ++i) {
    const PlannedKey& key = keys[i];
    const SpooledKeys by_node = KeysByNode(job, spooled, spooled.keys[i], fresh);
    if (key.edges) WriteEdgesToNamed(job, *key.edges, by_node, rows);
    if (key.reverse) WriteEdgesFromNamed(job, key, *key.reverse, by_node, fresh);
  }
}

}  // namespace sluice
