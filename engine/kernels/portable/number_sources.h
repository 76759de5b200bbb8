// Numbering the sources that one hop of typed batches has in one node set, with the results of
// engine/sample/source_rows.cc. The set's *uses* are its destinations and the edges that come from
// it. Their words are put in one list and sorted, and each use then searches for its own.
#pragma once

#include "engine/kernels/portable/lists.h"
#include "engine/kernels/portable/timed_list.h"

namespace sluice::portable {

// Copies `some` to the end of `all`. It takes at least one item.
struct AppendUses {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    const uint32_t first = counts_before == nullptr ? 0 : counts_before[batch];
    if (i == 0) counts_after[batch] = first + some.counts[batch];
    if (some.Has(batch, i)) all[batch][first + i] = some.words[batch][i];
  }

  TimedList some;
  const uint32_t* counts_before = nullptr;  // The lengths of `all`, or null if it is empty.
  uint32_t* counts_after = nullptr;
  PerBatch<uint64_t> all;
};

// Gives each node its last change in this slab that is known at its time, if it has one. The
// slab's rows are numbered as TypedInput::versions are, and the first slab gives the others 0.
struct FindVersions {
  static constexpr uint64_t kFirst = 1;

  struct Change {
    uint64_t node;
    Time time;
  };

  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (!nodes.Has(batch, i)) return;
    const uint64_t node = nodes.NodeAt(batch, i);
    const Time now = nodes.TimeAt(batch, i);
    const uint64_t end = PartitionPoint(changes.rows, [&](size_t row) {
      const auto change = changes.At<Change>(row);
      return change.node != node ? change.node < node : change.time <= now;
    });
    if (changes.Has(end - 1) && changes.At<Change>(end - 1).node == node) {
      versions[batch][i] = end - 1;
    } else if (changes.rows.begin == kFirst) {
      versions[batch][i] = 0;
    }
  }

  TimedList nodes;
  PerBatch<uint64_t> versions;
  Slab changes;
};

// The uses in ascending order. A node's versions ascend with time, so equal ones are together.
struct SortedUses {
  constexpr uint64_t SourceAt(size_t batch, size_t i) const {
    return timed ? uses.words[batch][i] : uses.NodeAt(batch, i);
  }
  constexpr bool StartsRow(size_t batch, size_t i) const {
    return i == 0 || SourceAt(batch, i) != SourceAt(batch, i - 1) ||
           (versions && versions[batch][i] != versions[batch][i - 1]);
  }

  TimedList uses;
  bool timed = false;                 // Whether a source is a node at a time, or only a node.
  PerBatch<const uint64_t> versions;  // Optional: a node has a row for each of these.
};

// Sets `marks` to 1 for the first use of each row, and to 0 for the others.
struct MarkRows {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (sorted.uses.Has(batch, i)) marks[batch][i] = sorted.StartsRow(batch, i) ? 1 : 0;
  }

  SortedUses sorted;
  PerBatch<uint32_t> marks;
};

// Writes the source of each row, and its version if the uses have those.
struct ListRows {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (!sorted.uses.Has(batch, i) || ranks[batch][i + 1] == ranks[batch][i]) return;
    sources[batch][ranks[batch][i]] = sorted.SourceAt(batch, i);
    if (versions) versions[batch][ranks[batch][i]] = sorted.versions[batch][i];
  }

  SortedUses sorted;
  PerBatch<const uint32_t> ranks;  // The running sum of MarkRows::marks.
  PerBatch<uint64_t> sources;
  PerBatch<uint64_t> versions;
};

// Sets `rows` to the row of each of `some`, which are among the sorted uses.
struct FindRows {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (!some.Has(batch, i)) return;
    const size_t use =
        LowerBound(sorted.words[batch], {0, sorted.counts[batch]}, some.words[batch][i]);
    rows[batch][i] = ranks[batch][use + 1] - 1;
  }

  TimedList some;
  TimedList sorted;
  PerBatch<const uint32_t> ranks;  // The running sum of MarkRows::marks.
  PerBatch<uint32_t> rows;
};

}  // namespace sluice::portable
