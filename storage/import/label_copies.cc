// Withholds the columns of node tables that repeat the labels.
#include <fmt/format.h>

#include <algorithm>

#include "storage/import/copy_finder.h"
#include "storage/import/writing.h"

namespace sluice {
namespace {

constexpr uint64_t kRowsPerSlice = 65'536;

void SampleLabels(const ImportJob& job, LabelSample& sample) {
  BufferManager& memory = job.resources.memory;
  const auto file = OpenColumn(job.resources, job.folder, job.state.manifest, column::kLabels);
  const auto labels = StreamOf(memory, *file, kLeastStreamBuffer);
  const Buffer spare = memory.Allocate(LabelBytes(job.info()), "a label");
  for (NodeId node = 0; node < job.info().nodes; ++node)
    sample.Add(node, labels->Take(spare.span()));
}

std::vector<size_t> FindCopies(const ImportJob& job, const SpoolReader& spool,
                               const NodeTable& table, std::span<const LabelledNode> sample) {
  std::vector<size_t> suspects;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const RawColumn& column = table.columns[i];
    if (column.scalar && !column.asked && !column.withheld) suspects.push_back(i);
  }
  CopyFinder finder(job.resources.memory, job.info().label_kind, table.columns.size(),
                    std::move(suspects));
  const Section& whole = table.section;
  for (uint64_t start = 0; start < whole.rows && !finder.done(); start += kRowsPerSlice) {
    spool.Replay(whole.Slice(start, kRowsPerSlice), "", [&](const SpoolReader::Rows& rows) {
      for (size_t i = 0; i < rows.count && !finder.done(); ++i) {
        const NodeId node =
            whole.ids_per_row > 0 ? rows.nodes[i] : rows.first + i - whole.first_row;
        const auto found = std::ranges::lower_bound(sample, node, {}, &LabelledNode::node);
        if (found == sample.end() || found->node != node) continue;
        finder.Add(found->label,
                   reinterpret_cast<const float*>(rows.values + (i * whole.value_bytes)));
      }
    });
  }
  return finder.copies();
}

}  // namespace

void WithholdCopiesOfLabels(const ImportJob& job, const SpoolReader& spool) {
  const DatasetInfo& info = job.info();
  const bool several_reals = info.label_kind == LabelKind::kReal && info.classes > 1;
  if (info.label_kind == LabelKind::kNone || several_reals || job.state.node_tables.empty()) return;
  LabelSample labels(job.resources.memory, info.label_kind);
  SampleLabels(job, labels);
  const std::span<const LabelledNode> sample = labels.Finish();
  for (NodeTable& table : job.state.node_tables) {
    for (const size_t index : FindCopies(job, spool, table, sample)) {
      RawColumn& column = table.columns[index];
      column.withheld = true;
      job.resources.monitor.Notice(
          fmt::format("{} follows from the labels, so it is left out unless in --feature-columns",
                      column.name.empty() ? fmt::format("feature {}", index + 1)
                                          : "column " + Quote(column.name)));
    }
  }
}

}  // namespace sluice
