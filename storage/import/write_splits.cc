#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "storage/ids/id_key.h"
#include "storage/import/class_names.h"
#include "storage/import/split_files.h"
#include "storage/import/writing.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

// Says whether each node has a label, for nodes in ascending order.
class LabelMarks {
 public:
  LabelMarks(BufferManager& memory, const BlockFile* file)
      : marks_(file == nullptr ? nullptr : StreamOf(memory, *file, kLeastStreamBuffer)) {}

  // In a graph with no labels, every node counts as labelled.
  bool Has(NodeId node) {
    uint8_t mark = 1;
    if (marks_) {
      marks_->Skip(node - marks_->position());
      marks_->ReadValue(mark);
    }
    return mark != 0;
  }

 private:
  std::unique_ptr<ByteStream> marks_;
};

// Whether a listed node that has no label stays in its split. A class or a real value can be stored
// as missing, which no loss or score counts, but a set of labels cannot.
bool KeepsUnlabelled(const ImportJob& job, const SpoolReader& spool, NodeId node, Split split) {
  if (job.state.minus_one_in_doubt) FailMayBeUnlabelled("-1");
  if (job.info().label_kind != LabelKind::kMultiLabel) return true;
  job.check.Note(Problem::kUnlabelledNode, [&] {
    return fmt::format("node {} is in {} but has no label", spool.NameOf(node), Name(split));
  });
  return job.check.remedy(Problem::kUnlabelledNode) != Remedy::kDrop;
}

// A cell is its node's split plus one.
void PlaceListed(const ImportJob& job, const SpoolReader& spool, LabelMarks& labelled,
                 SplitFiles& files) {
  const Section& section = job.state.splits;
  const auto produce = [&](const ScatterJob::Sink& sink) {
    spool.ForEachNode(section, "placing splits",
                      [&](uint64_t row, NodeId node, const std::byte* split) {
                        if (*split != std::byte{kNoSplit}) sink({node, row, split});
                      });
  };
  const bool prefer_last = job.check.remedy(Problem::kOverlappingSplit) == Remedy::kLast;
  const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
    const int held = static_cast<int>(*cell) - 1;
    int split = static_cast<int>(*record.payload);
    if (held >= 0 && held != split) {
      job.check.Note(Problem::kOverlappingSplit, [&] {
        return fmt::format("{}: node {} is in both {} and {}", spool.Where(record.tag),
                           spool.NameOf(record.cell), Name(static_cast<Split>(held)),
                           Name(static_cast<Split>(split)));
      });
      split = prefer_last ? std::max(held, split) : std::min(held, split);
    }
    *cell = static_cast<std::byte>(split + 1);
  };
  const auto emit = [&](NodeId first, std::span<std::byte> cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] == std::byte{0}) continue;
      const size_t split = static_cast<size_t>(cells[i]) - 1;
      if (labelled.Has(first + i) ||
          KeepsUnlabelled(job, spool, first + i, static_cast<Split>(split))) {
        files.Add(first + i, split);
      }
    }
  };
  Scatter(job.resources,
          job.resources.memory.available() - spool.Footprint(section) - SplitFiles::Footprint(),
          {job.info().nodes, 1, 1, produce, apply, emit});
}

void Draw(const ImportJob& job, LabelMarks& labelled, SplitFiles& files) {
  const SplitDraw draw(job.options().split_ratio, job.options().seed);
  IdCursor ids(job.resources.memory, OpenIdMap(job.resources, job.folder, job.state.manifest));
  for (NodeId node = 0; node < job.info().nodes; ++node) {
    if (node % 65'536 == 0) job.resources.monitor.CheckStop();
    if (!labelled.Has(node)) continue;
    files.Add(node, draw.SplitOf(IdKey(ids.IdOf(node))));
  }
}

}  // namespace

void WriteSplits(const ImportJob& job, const SpoolReader& spool, const BlockFile* labelled) {
  const bool listed = job.state.splits.rows > 0;
  if (job.state.minus_one_in_doubt && !listed) FailMayBeUnlabelled("-1");
  LabelMarks marks(job.resources.memory, labelled);
  SplitFiles files(job);
  if (listed) PlaceListed(job, spool, marks, files);
  if (!job.options().split_ratio.empty() && !job.plan.appends) Draw(job, marks, files);
  files.Finish();
}

}  // namespace sluice
