#include "storage/import/import.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/block_stream.h"
#include "storage/format/float_codec.h"
#include "storage/import/space.h"
#include "storage/import/topology.h"
#include "storage/input/npy_array.h"
#include "storage/input/table.h"
#include "storage/io/publish.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

class Importer {
 public:
  Importer(const Resources& resources, Path folder, const ImportOptions& options)
      : resources_(resources),
        folder_(std::move(folder)),
        options_(options),
        buffer_bytes_(StreamBufferBytes(resources.memory)) {}

  DroppedEdges Run() {
    if (!options_.features.empty()) CopyFeatures();
    const auto edges = SpoolEdges();
    const auto labels = SpoolLabels();
    const auto splits = SpoolSplits();
    check_.ThrowIfFailed();
    if (info_.nodes == 0) Fail(ErrorKind::kInput, "the graph has no nodes");
    manifest_.id_bytes = IdBytesFor(info_.nodes);
    info_.undirected = options_.undirected;
    if (labels->bytes() > 0) WriteLabels(*labels);
    WriteSplits(*splits);
    const auto produce = [&](const TopologyJob::Sink& sink) {
      std::vector<Edge> batch;
      Replay(*edges, [&](uint64_t src, uint64_t dst) {
        batch.push_back({src, dst});
        if (batch.size() < 4096) return;
        sink(batch);
        batch.clear();
      });
      sink(batch);
    };
    const DroppedEdges dropped = BuildTopology(resources_, folder_,
                                               {.rows = edges->bytes() / sizeof(Pair),
                                                .add_reverse = options_.undirected,
                                                .produce = produce},
                                               manifest_);
    WriteManifest(resources_.fs, folder_, manifest_);
    return dropped;
  }

 private:
  using Pair = std::array<uint64_t, 2>;

  template <typename Visit>
  void ForEachRow(std::span<const Path> paths, Role role, size_t columns, const Visit& visit) {
    for (const Source& source : ListSources(resources_.fs, paths)) {
      const auto table = OpenTable(resources_, source, {.role = role}, check_);
      table_ = &table->info();
      for (Batch batch; (batch = table->Next()).rows() > 0;) {
        resources_.monitor.CheckStop();
        if (batch.columns < columns) {
          Fail(ErrorKind::kInput, "{}: needs {} columns", table_->name, columns);
        }
        for (size_t row = 0; row < batch.rows(); ++row) {
          line_ = batch.lines[row];
          visit(batch.row(row));
        }
      }
    }
  }

  template <typename Visit>
  void Replay(const BlockFile& file, const Visit& visit) {
    const auto stream = StreamOf(resources_.memory, file, buffer_bytes_);
    for (Pair pair; stream->ReadValue(pair);) visit(pair[0], pair[1]);
  }

  NodeId NodeOf(const Cell& cell) {
    Digits spare;
    const auto node =
        cell.kind == Cell::Kind::kUnsigned ? cell.bits : ParseCanonical(TextOf(cell, spare));
    const uint64_t limit = info_.feature_dim > 0 ? info_.nodes : kMaxNodes;
    if (!node || *node >= limit) {
      Fail(ErrorKind::kInput, "{}: node {} is not an integer below {}", table_->Where(line_),
           Quote(cell), limit);
    }
    info_.nodes = std::max(info_.nodes, *node + 1);
    return *node;
  }

  void CopyFeatures() {
    BlockFileWriter writer(resources_, folder_ / kFeaturesFile, buffer_bytes_);
    info_.feature_type = options_.feature_type;
    const float largest = LargestValue(info_.feature_type);
    for (const Source& source : ListSources(resources_.fs, options_.features)) {
      NpyArray array(resources_, std::make_unique<Input>(resources_, source), 0);
      if (array.columns() == 0 ||
          (info_.feature_dim != 0 && info_.feature_dim != array.columns())) {
        Fail(ErrorKind::kInput, "{}: has {} columns", source.name(), array.columns());
      }
      info_.feature_dim = array.columns();
      const size_t most = CeilDiv(16'384, array.columns());
      std::vector<float> values;
      std::vector<std::byte> bytes;
      for (std::span<const std::byte> rows; !(rows = array.Next(most)).empty();) {
        resources_.monitor.CheckStop();
        values.resize(rows.size() / array.header().item_bytes);
        array.ToFloats(rows.data(), values);
        int bad = 0;
        for (const float value : values) bad += static_cast<int>(!(std::abs(value) <= largest));
        if (bad > 0) {
          Fail(ErrorKind::kInput, "{}: a value before row {} is not finite, or is too large for {}",
               source.name(), array.next_row(), Name(info_.feature_type));
        }
        bytes.resize(values.size() * ElementBytes(info_.feature_type));
        EncodeFloats(values, info_.feature_type, bytes.data());
        writer.Append(bytes);
      }
      info_.nodes += array.rows();
    }
    manifest_.files[std::string(kFeaturesFile)] = writer.Finish();
  }

  std::unique_ptr<BlockFile> SpoolEdges() {
    BlockFileWriter writer(resources_, buffer_bytes_);
    ForEachRow(options_.edges, Role::kEdges, 2, [&](std::span<const Cell> row) {
      writer.AppendValue(Pair{NodeOf(row[0]), NodeOf(row[1])});
    });
    return writer.FinishAndOpen();
  }

  std::unique_ptr<BlockFile> SpoolLabels() {
    BlockFileWriter writer(resources_, buffer_bytes_);
    if (options_.labels.empty()) return writer.FinishAndOpen();
    uint64_t rows = 0;
    ForEachRow({&options_.labels, 1}, Role::kLabels, 1, [&](std::span<const Cell> row) {
      const NodeId node = NodeOf(row.size() == 1 ? Cell::Unsigned(rows++) : row[0]);
      const auto label = NumberOf(row.back(), '.');
      if (!label || *label >= kMaxClasses) {
        Fail(ErrorKind::kInput, "{}: the label {} is not an integer below {}", table_->Where(line_),
             Quote(row.back()), kMaxClasses);
      }
      if (!(*label >= 0)) return;
      info_.classes = std::max(info_.classes, static_cast<uint32_t>(*label) + 1);
      writer.AppendValue(Pair{node, static_cast<uint64_t>(*label)});
    });
    return writer.FinishAndOpen();
  }

  std::unique_ptr<BlockFile> SpoolSplits() {
    BlockFileWriter writer(resources_, buffer_bytes_);
    const std::array lists = {options_.train, options_.valid, options_.test};
    for (uint64_t split = 0; split < lists.size(); ++split) {
      if (lists[split].empty()) continue;
      ForEachRow({&lists[split], 1}, Role::kNodeList, 1, [&](std::span<const Cell> row) {
        writer.AppendValue(Pair{NodeOf(row[0]), split});
      });
    }
    if (options_.split.empty()) return writer.FinishAndOpen();
    ForEachRow({&options_.split, 1}, Role::kSplit, 2, [&](std::span<const Cell> row) {
      Digits spare;
      uint64_t split = 0;
      while (split < 3 && Name(static_cast<Split>(split)) != TextOf(row[1], spare)) ++split;
      if (split == 3) {
        Fail(ErrorKind::kInput, "{}: {} is not train, valid or test", table_->Where(line_),
             Quote(row[1]));
      }
      writer.AppendValue(Pair{NodeOf(row[0]), split});
    });
    return writer.FinishAndOpen();
  }

  void ScatterPairs(const BlockFile& pairs, ScatterJob job) {
    job.cells = info_.nodes;
    job.produce = [&](const ScatterJob::Sink& sink) {
      Replay(pairs, [&](uint64_t node, uint64_t value) { sink({.cell = node, .tag = value}); });
    };
    Scatter(resources_, resources_.memory.available() / 2, job);
  }

  void WriteLabels(const BlockFile& pairs) {
    info_.label_kind = LabelKind::kClass;
    std::optional<BlockFileWriter> writer(std::in_place, resources_, folder_ / kLabelsFile,
                                          buffer_bytes_);
    ScatterPairs(pairs, {.cell_bytes = sizeof(int32_t),
                         .apply =
                             [&](const ScatterRecord& record, std::byte* cell) {
                               uint32_t& label = *reinterpret_cast<uint32_t*>(cell);
                               if (label != 0 && label != record.tag + 1)
                                 info_.label_kind = LabelKind::kMultiLabel;
                               label = record.tag + 1;
                             },
                         .emit =
                             [&](uint64_t, std::span<std::byte> cells) {
                               for (size_t i = 0; i < cells.size(); i += sizeof(int32_t)) {
                                 writer->AppendValue(*reinterpret_cast<int32_t*>(&cells[i]) - 1);
                               }
                             }});
    if (info_.label_kind == LabelKind::kMultiLabel) {
      writer.emplace(resources_, folder_ / kLabelsFile, buffer_bytes_);
      ScatterPairs(pairs,
                   {.cell_bytes = CeilDiv(info_.classes, 8),
                    .apply =
                        [](const ScatterRecord& record, std::byte* cell) {
                          cell[record.tag / 8] |= std::byte{1} << (record.tag % 8);
                        },
                    .emit = [&](uint64_t, std::span<std::byte> cells) { writer->Append(cells); }});
    }
    manifest_.files[std::string(kLabelsFile)] = writer->Finish();
  }

  void WriteSplits(const BlockFile& pairs) {
    std::array<std::optional<BlockFileWriter>, 3> writers;
    const std::array counts = {&info_.train, &info_.valid, &info_.test};
    const auto name = [](size_t split) { return std::string(Name(static_cast<Split>(split))); };
    ScatterPairs(pairs, {.cell_bytes = 1,
                         .apply =
                             [](const ScatterRecord& record, std::byte* cell) {
                               const auto mark = static_cast<std::byte>(record.tag + 1);
                               if (*cell != std::byte{0} && *cell != mark) {
                                 Fail(ErrorKind::kInput, "node {} is in two splits", record.cell);
                               }
                               *cell = mark;
                             },
                         .emit =
                             [&](NodeId first, std::span<std::byte> cells) {
                               for (NodeId node = first; node < first + cells.size(); ++node) {
                                 const size_t split = static_cast<size_t>(cells[node - first]) - 1;
                                 if (split >= writers.size()) continue;
                                 auto& writer = writers[split];
                                 if (!writer)
                                   writer.emplace(resources_, folder_ / name(split), buffer_bytes_);
                                 AppendIds(*writer, manifest_.id_bytes, {&node, 1});
                                 ++*counts[split];
                               }
                             }});
    for (size_t split = 0; split < writers.size(); ++split) {
      if (auto& writer = writers[split]) manifest_.files[name(split)] = writer->Finish();
    }
  }

  const Resources& resources_;
  Path folder_;
  const ImportOptions& options_;
  uint64_t buffer_bytes_;
  DataCheck check_;
  Manifest manifest_;
  DatasetInfo& info_ = manifest_.info;
  const TableInfo* table_ = nullptr;
  uint64_t line_ = 0;
};

}  // namespace

ImportReport Import(const Resources& resources, const Path& dataset, const ImportOptions& options) {
  if (options.edges.empty()) Fail(ErrorKind::kUsage, "there are no edges to import; pass --edges");
  ImportReport report{.minimum_memory = resources.memory.BudgetFor(LeastImportMemory(0))};
  resources.memory.Require(LeastImportMemory(0), "importing");
  CheckFolderIsFree(resources.fs, dataset, kManifestName, options.force);
  if (options.dry_run) return report;
  StagedFolder folder(resources.fs, dataset, kManifestName, options.force);
  const DroppedEdges dropped = Importer(resources, folder.staged(), options).Run();
  report.info = ReadManifest(resources.fs, folder.staged()).info;
  folder.Commit();
  report.duplicate_edges = dropped.duplicates;
  report.self_loops = dropped.self_loops;
  report.scratch_bytes = resources.scratch.peak_bytes();
  return report;
}

}  // namespace sluice
