#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "storage/base/fail.h"
#include "storage/import/writing.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

template <typename T>
T Load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

class LabelWriter {
 public:
  LabelWriter(const ImportJob& job, const SpoolReader& spool)
      : job_(job), spool_(spool), info_(job.info()) {}

  std::unique_ptr<BlockFile> Write() {
    if (info_.label_kind == LabelKind::kReal) WriteReals();
    if (info_.label_kind == LabelKind::kClass) WriteClasses();
    if (info_.label_kind == LabelKind::kMultiLabel) WriteSets();
    return std::move(labelled_);
  }

 private:
  using Apply = std::function<void(const ScatterRecord&, std::byte*)>;
  // Appends a node's cell to the file, and returns whether the node has a label.
  using Emit = std::function<bool(std::span<std::byte>, BlockFileWriter&)>;

  // A cell is the class plus one, negated once the node has had two.
  void WriteClasses() {
    const bool decided =
        job_.options().label_kind || job_.check.remedy(Problem::kDuplicateNode) != Remedy::kFail;
    uint64_t several = 0;
    ScatterRecord example{.cell = kNoNode};
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      int32_t label = ClassOf(record) + 1;
      const auto held = Load<int32_t>(cell);
      if (label == 0 || label == held || held < 0) return;
      if (held != 0 && decided && !NoteDuplicate(job_, spool_, record.tag, record.cell)) return;
      if (held != 0 && !decided) {
        if (record.cell < example.cell) example = record;
        ++several;
        label = -held;
      }
      std::memcpy(cell, &label, sizeof label);
    };
    const uint64_t labelled =
        Build(sizeof(int32_t), apply, [](std::span<std::byte> cell, BlockFileWriter& writer) {
          const int32_t label = std::abs(Load<int32_t>(cell.data())) - 1;
          writer.AppendValue(label);
          return label != kUnlabelled;
        });
    if (several == 0) return;
    // A few such nodes are more likely mistakes. Two classes mostly exclude each other, and 0 and 1
    // always do.
    const bool exclusive =
        info_.classes == 2 && (job_.state.schema.labels.empty() || 2 * several <= labelled);
    if (!job_.state.label_sets && (exclusive || several < 3 || 5 * several < labelled)) {
      Fail(ErrorKind::kInput,
           "{}: node {} already has another label ({} of {} nodes do); pass --label-kind "
           "multi-label if a node may have several, or --duplicate-nodes first or last to keep one",
           spool_.Where(example.tag), spool_.NameOf(example.cell), several, labelled);
    }
    info_.label_kind = LabelKind::kMultiLabel;
    job_.resources.monitor.Notice(fmt::format(
        "{} of {} nodes have several labels, so the labels are multi-label", several, labelled));
  }

  // A cell is the bits, and then a byte that says whether a row gave them.
  void WriteSets() {
    const size_t bytes = LabelBytes(info_);
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      const int32_t label = ClassOf(record);
      if (label != kUnlabelled) cell[label / 8] |= std::byte{1} << (label % 8);
      if (label != kUnlabelled || Load<uint32_t>(record.payload) == kEmptySetCode) {
        cell[bytes] = std::byte{1};
      }
    };
    Build(bytes + 1, apply, [&](std::span<std::byte> cell, BlockFileWriter& writer) {
      writer.Append(cell.first(bytes));
      return cell[bytes] != std::byte{0};
    });
  }

  // A cell is the values, and then a byte that says whether they are there.
  void WriteReals() {
    const size_t bytes = LabelBytes(info_);
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      if (cell[bytes] != std::byte{0} && !NoteDuplicate(job_, spool_, record.tag, record.cell))
        return;
      std::memcpy(cell, record.payload, bytes);
      cell[bytes] = std::byte{1};
    };
    Build(bytes + 1, apply, [&](std::span<std::byte> cell, BlockFileWriter& writer) {
      bool labelled = false;
      for (size_t at = 0; at < bytes; at += sizeof(float)) {
        const float value = cell[bytes] != std::byte{0} ? Load<float>(&cell[at])
                                                        : std::numeric_limits<float>::quiet_NaN();
        writer.AppendValue(value);
        labelled |= !std::isnan(value);
      }
      return labelled;
    });
  }

  int32_t ClassOf(const ScatterRecord& record) const {
    const auto code = Load<uint32_t>(record.payload);
    return code < job_.state.class_of_code.size() ? job_.state.class_of_code[code] : kUnlabelled;
  }

  // Returns how many nodes have a label.
  uint64_t Build(size_t cell_bytes, const Apply& apply, const Emit& emit) {
    const Resources& resources = job_.resources;
    ImportState& state = job_.state;
    BlockFileWriter writer(resources, ColumnPath(job_.folder, column::kLabels),
                           StreamBufferBytes(resources.memory));
    BlockFileWriter marks(resources, kLeastStreamBuffer);
    uint64_t count = 0;
    const auto produce = [&](const ScatterJob::Sink& sink) {
      spool_.ForEachNode(
          state.labels, "placing labels",
          [&](uint64_t row, NodeId node, const std::byte* value) { sink({node, row, value}); });
    };
    const auto emit_all = [&](NodeId, std::span<std::byte> cells) {
      for (; !cells.empty(); cells = cells.subspan(cell_bytes)) {
        const uint8_t mark = emit(cells.first(cell_bytes), writer) ? 1 : 0;
        marks.AppendValue(mark);
        count += mark;
      }
    };
    Scatter(resources, resources.memory.available() - spool_.Footprint(state.labels),
            {info_.nodes, cell_bytes, state.labels.value_bytes, produce, apply, emit_all});
    state.manifest.columns[std::string(column::kLabels)] = writer.Finish();
    labelled_ = marks.FinishAndOpen();
    return count;
  }

  const ImportJob& job_;
  const SpoolReader& spool_;
  DatasetInfo& info_;
  std::unique_ptr<BlockFile> labelled_;
};

}  // namespace

std::unique_ptr<BlockFile> WriteLabels(const ImportJob& job, const SpoolReader& spool) {
  return LabelWriter(job, spool).Write();
}

}  // namespace sluice
