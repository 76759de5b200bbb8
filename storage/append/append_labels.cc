// A node's new label replaces the one that it had, and its new split likewise. A row with no label
// or no split changes nothing.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/ids/id_finder.h"
#include "storage/ids/id_key.h"
#include "storage/import/split_files.h"
#include "storage/import/vocabulary.h"
#include "storage/import/writing.h"

namespace sluice {
namespace {

constexpr uint64_t kLabelsBetweenStops = 1 << 16;

// Where a node's label is from. A file of these serves as WriteSplits' `labelled`.
enum class LabelOrigin : uint8_t { kNone, kParent, kNewRow };

// Gives the classes of the new rows the parent's numbers, or the next that are free.
void NumberClasses(const AppendJob& job) {
  const DatasetInfo& old = job.parent.info();
  DatasetInfo& info = job.info();
  std::vector<std::string>& labels = job.schema.labels;
  const std::vector<std::string>& met = job.state.schema.labels;
  if (old.label_kind == LabelKind::kNone) {
    labels = met;
    return;
  }
  if (old.label_kind == LabelKind::kReal) {
    if (info.classes == old.classes && (met.empty() || labels.empty() || met == labels)) return;
    Fail(ErrorKind::kInput,
         "{}: has {} real labels for each node{}; choose the same, in that order, with "
         "--label-column",
         job.parent_name(), old.classes,
         labels.empty() ? "" : fmt::format(" ({})", fmt::join(labels, ", ")));
  }
  labels = NamesOrNumbers(std::move(labels), old.classes);
  const std::vector<uint32_t> places =
      PlaceNames(job, labels, NamesOrNumbers(met, info.classes), "classes", /*spelled=*/true);
  for (int32_t& label : job.state.class_of_code) {
    if (label != kUnlabelled) label = static_cast<int32_t>(places.at(label));
  }
  info.classes = labels.size();
  if (info.classes > old.classes) {
    job.resources.monitor.Notice(fmt::format("added {} classes to the {} of {}, such as {}",
                                             info.classes - old.classes, old.classes,
                                             job.parent_name(), Quote(labels.back())));
  }
  if (AreOwnNumbers(labels)) labels.clear();
}

// The stored bytes of a node that has no label.
std::vector<std::byte> NoLabelRow(const DatasetInfo& info) {
  std::vector<std::byte> row(LabelBytes(info));
  const float missing = std::numeric_limits<float>::quiet_NaN();
  if (info.label_kind == LabelKind::kClass) std::memcpy(row.data(), &kUnlabelled, row.size());
  for (size_t at = 0; info.label_kind == LabelKind::kReal && at < row.size(); at += sizeof missing)
    std::memcpy(&row[at], &missing, sizeof missing);
  return row;
}

// Returns a scratch file with each node's LabelOrigin, or null if the child has no labels.
std::unique_ptr<BlockFile> MergeLabels(const AppendJob& job, const SpoolReader& spool) {
  const DatasetInfo& old = job.parent.info();
  DatasetInfo& info = job.info();
  std::unique_ptr<BlockFile> marks;
  if (info.classes > 0) {
    NumberClasses(job);
    marks = WriteLabels(job, spool);
  } else {
    info.label_kind = old.label_kind;
    info.classes = old.classes;
  }
  if (info.label_kind == LabelKind::kNone) return nullptr;
  const Column added = job.Take(column::kLabels);
  const Column& stored = job.parent.labels();

  BufferManager& memory = job.resources.memory;
  const uint64_t buffer_bytes = StreamBufferBytes(memory);
  const auto from_parent = StreamOfColumn(memory, stored, buffer_bytes);
  const auto from_rows = StreamOfColumn(memory, added, buffer_bytes);
  const auto is_new = marks ? StreamOf(memory, *marks, kLeastStreamBuffer) : nullptr;
  std::optional<BlockFileWriter> out;
  if (marks || info.nodes > old.nodes)
    out.emplace(job.resources, ColumnPath(job.folder, column::kLabels), buffer_bytes);
  BlockFileWriter origins(job.resources, kLeastStreamBuffer);
  const std::vector<std::byte> none = NoLabelRow(info);
  std::vector<std::byte> row;
  for (NodeId node = 0; node < info.nodes; ++node) {
    if (node % kLabelsBetweenStops == 0) job.resources.monitor.CheckStop();
    row = none;
    if (from_parent && node < old.nodes)
      from_parent->Read(std::span(row).first(stored.row_bytes()));
    LabelOrigin origin = row == none ? LabelOrigin::kNone : LabelOrigin::kParent;
    if (uint8_t mark = 0; is_new && is_new->ReadValue(mark)) {
      mark != 0 ? from_rows->Read(row) : from_rows->Skip(row.size());
      if (mark != 0) origin = LabelOrigin::kNewRow;
    }
    if (out) out->Append(row);
    origins.AppendValue(origin);
  }
  out ? job.Finish(column::kLabels, *out) : job.Share(column::kLabels);
  return origins.FinishAndOpen();
}

// Gives the split of each node in turn, from three ascending lists.
class SplitWalk {
 public:
  SplitWalk(BufferManager& memory, std::array<Column, kNoSplit> lists) : lists_(std::move(lists)) {
    for (size_t split = 0; split < kNoSplit; ++split) {
      streams_.at(split) = StreamOfColumn(memory, lists_.at(split), kLeastStreamBuffer);
      Advance(split);
    }
  }

  // The split of `node`, or kNoSplit. Call it for every node, in order.
  size_t Of(NodeId node) {
    const size_t split = std::ranges::find(next_, node) - next_.begin();
    if (split < kNoSplit) Advance(split);
    return split;
  }

 private:
  void Advance(size_t split) {
    ByteStream* const stream = streams_.at(split).get();
    const bool more = stream != nullptr && !stream->Peek().empty();
    next_.at(split) = more ? ReadId(*stream, lists_.at(split)) : kNoNode;
  }

  std::array<Column, kNoSplit> lists_;
  std::array<std::unique_ptr<ByteStream>, kNoSplit> streams_;
  std::array<NodeId, kNoSplit> next_{};
};

// --split-ratio draws for the nodes that the new rows label, unless they have a split already.
void MergeSplits(const AppendJob& job, const BlockFile* origins) {
  BufferManager& memory = job.resources.memory;
  const DatasetInfo& old = job.parent.info();
  DatasetInfo& info = job.info();
  SplitWalk listed(memory, {job.Take(Name(Split::kTrain)), job.Take(Name(Split::kValid)),
                            job.Take(Name(Split::kTest))});
  SplitWalk stored(memory, job.parent.nodes().splits);
  const auto from = origins != nullptr ? StreamOf(memory, *origins, kLeastStreamBuffer) : nullptr;
  IdFinder ids(memory,
               {.segments = {{.nodes = {0, info.nodes},
                              .ids = OpenIdMap(job.resources, job.folder, job.state.manifest)}}});
  const SplitDraw draw(job.options().split_ratio, job.options().seed);
  SplitFiles files(job);
  uint64_t moved = 0;
  for (NodeId node = 0; node < info.nodes; ++node) {
    if (node % kLabelsBetweenStops == 0) job.resources.monitor.CheckStop();
    LabelOrigin origin = node < old.nodes ? LabelOrigin::kParent : LabelOrigin::kNewRow;
    if (from) from->ReadValue(origin);
    const size_t before = stored.Of(node);
    size_t split = listed.Of(node);
    moved += before != kNoSplit && split != kNoSplit && split != before ? 1 : 0;
    if (split == kNoSplit) split = before;
    if (split == kNoSplit && origin == LabelOrigin::kNewRow && !job.options().split_ratio.empty())
      split = draw.SplitOf(IdKey(ids.IdOf(node)));
    files.Add(node, split);
  }
  info.train = info.valid = info.test = 0;
  files.Finish();
  if (moved > 0)
    job.resources.monitor.Notice(fmt::format("moved {} nodes to another split", moved));
}

}  // namespace

void AppendLabelsAndSplits(const AppendJob& job, const SpoolReader& spool) {
  const std::unique_ptr<BlockFile> origins = MergeLabels(job, spool);
  WriteSplits(job, spool, origins.get());
  if (origins && job.state.splits.rows == 0 && job.options().split_ratio.empty())
    job.resources.monitor.Notice(
        "newly labelled nodes are in no split, without --split or --split-ratio");
  if (job.state.splits.rows > 0 || !job.options().split_ratio.empty() || !job.same_id_width())
    return MergeSplits(job, origins.get());
  const DatasetInfo& old = job.parent.info();
  job.info().train = old.train;
  job.info().valid = old.valid;
  job.info().test = old.test;
  for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) job.Share(Name(split));
}

}  // namespace sluice
