#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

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

  void Write() {
    if (info_.label_kind == LabelKind::kReal) WriteReals();
    if (info_.label_kind == LabelKind::kClass) WriteClasses();
    if (info_.label_kind == LabelKind::kMultiLabel) WriteSets();
  }

 private:
  using Apply = std::function<void(const ScatterRecord&, std::byte*)>;
  // Appends a node's cell to the file, and returns whether the node has a label.
  using Emit = std::function<bool(std::span<std::byte>, BlockFileWriter&)>;

  // A cell is the class plus one. Unless the user has said otherwise, a node with two makes the
  // labels multi-label.
  void WriteClasses() {
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      const int32_t label = ClassOf(record) + 1;
      const auto held = Load<int32_t>(cell);
      if (label == 0 || label == held) return;
      if (held != 0 && job_.options().label_kind) {
        if (!NoteDuplicate(job_, spool_, record.tag, record.cell)) return;
      } else if (held != 0) {
        info_.label_kind = LabelKind::kMultiLabel;
      }
      std::memcpy(cell, &label, sizeof label);
    };
    Build(sizeof(int32_t), apply, [](std::span<std::byte> cell, BlockFileWriter& writer) {
      const int32_t label = Load<int32_t>(cell.data()) - 1;
      writer.AppendValue(label);
      return label != kUnlabelled;
    });
    if (info_.label_kind == LabelKind::kMultiLabel) {
      job_.resources.monitor.Notice(
          "some nodes have several labels, so the labels are multi-label; --label-kind class lists "
          "them");
    }
  }

  void WriteSets() {
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      const int32_t label = ClassOf(record);
      if (label != kUnlabelled) cell[label / 8] |= std::byte{1} << (label % 8);
    };
    Build(LabelBytes(info_), apply, [](std::span<std::byte> cell, BlockFileWriter& writer) {
      writer.Append(cell);
      return std::ranges::any_of(cell, [](std::byte bits) { return bits != std::byte{0}; });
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

  void Build(size_t cell_bytes, const Apply& apply, const Emit& emit) {
    const Resources& resources = job_.resources;
    ImportState& state = job_.state;
    BlockFileWriter writer(resources, job_.folder / kLabelsFile,
                           StreamBufferBytes(resources.memory));
    state.labelled_nodes = 0;
    const auto produce = [&](const ScatterJob::Sink& sink) {
      spool_.ForEachNode(
          state.labels, "placing labels",
          [&](uint64_t row, NodeId node, const std::byte* value) { sink({node, row, value}); });
    };
    const auto emit_all = [&](NodeId, std::span<std::byte> cells) {
      for (; !cells.empty(); cells = cells.subspan(cell_bytes)) {
        state.labelled_nodes += emit(cells.first(cell_bytes), writer) ? 1 : 0;
      }
    };
    Scatter(resources, resources.memory.available() - spool_.Footprint(state.labels),
            {info_.nodes, cell_bytes, state.labels.value_bytes, produce, apply, emit_all});
    state.manifest.files[std::string(kLabelsFile)] = writer.Finish();
  }

  const ImportJob& job_;
  const SpoolReader& spool_;
  DatasetInfo& info_;
};

}  // namespace

void WriteLabels(const ImportJob& job, const SpoolReader& spool) {
  LabelWriter(job, spool).Write();
}

}  // namespace sluice
