#include "storage/parts/rewrite.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"
#include "storage/format/publish.h"
#include "storage/ids/ordinals.h"
#include "storage/import/space.h"
#include "storage/import/topology.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

constexpr size_t kEdgesAtOnce = 4096;

template <typename T>
T Next(ByteStream& stream) {
  T value{};
  stream.ReadValue(value);
  return value;
}

uint64_t WidestRow(const DatasetInfo& info) {
  return std::max(FeatureRowBytes(info), LabelBytes(info));
}

class Rewriter {
 public:
  Rewriter(const Resources& resources, const Graph& dataset, const Path& folder,
           const RewriteOptions& options)
      : resources_(resources),
        memory_(resources.memory),
        old_(dataset),
        folder_(folder),
        manifest_(dataset.manifest()),
        info_(manifest_.info),
        starts_(options.parts + 1),
        halo_starts_(options.parts + 1),
        numbers_(memory_.AllocateArray<uint32_t>(info_.nodes, "the nodes' new numbers")),
        buffer_bytes_(StreamBufferBytes(memory_)) {
    manifest_.columns.clear();
    info_.parts = options.parts;
    info_.halo_rows = options.halo_rows;
  }

  void Run(std::span<const uint16_t> parts) {
    Number(parts);
    WriteEdges();
    WriteHalos();
    if (info_.halo_rows) {
      RequireDiskSpace(resources_.fs, folder_,
                       (info_.nodes + info_.halo_nodes) * FeatureRowBytes(info_));
    }
    WriteOrdinals();
    if (Has(column::kFeatures)) MoveRows(column::kFeatures, FeatureRowBytes(info_));
    if (Has(column::kLabels)) MoveRows(column::kLabels, LabelBytes(info_));
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      if (Has(Name(split))) WriteSplit(split);
    }
    if (Has(column::kValidTriples)) WriteTriples(column::kValidTriples, info_.valid_triples);
    if (Has(column::kTestTriples)) WriteTriples(column::kTestTriples, info_.test_triples);
    for (const std::string_view name : {column::kIds, column::kIdOffsets, column::kSchema}) {
      if (Has(name)) Copy(name);
    }
    if (info_.halo_rows && info_.halo_nodes > 0) CopyHaloRows();
    WriteManifest(resources_.fs, folder_, manifest_);
  }

 private:
  bool Has(std::string_view name) const { return old_.manifest().columns.contains(name); }
  std::unique_ptr<ByteStream> Stream(const BlockFile& file) const {
    return StreamOf(memory_, file, buffer_bytes_);
  }
  std::unique_ptr<BlockFile> OpenNew(std::string_view name) const {
    return OpenColumn(resources_, folder_, manifest_, name);
  }

  template <typename Fill>
  void Write(std::string_view name, const Fill& fill) {
    resources_.monitor.CheckStop();
    BlockFileWriter writer(resources_, ColumnPath(folder_, name), buffer_bytes_);
    fill(writer);
    manifest_.columns[std::string(name)] = writer.Finish();
  }

  // The new number of the next node in `stream`, which reads the old file `name`.
  uint32_t Renumber(ByteStream& stream, std::string_view name) const {
    const auto node = Next<uint32_t>(stream);
    if (node >= numbers_.size()) FailOutOfRange(old_.column(name).file());
    return numbers_[node];
  }

  void Number(std::span<const uint16_t> parts) {
    for (const uint16_t part : parts) ++starts_[part + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    Write(column::kPartOffsets,
          [&](BlockFileWriter& out) { out.AppendValues(std::span(starts_)); });
    std::vector<uint64_t> next = starts_;
    for (size_t node = 0; node < parts.size(); ++node) numbers_[node] = next[parts[node]]++;
  }

  void WriteEdges() {
    TopologyJob job{.rows = info_.edges, .value = EdgeValueOf(info_)};
    job.combine = [&](const Edge&, float, float) -> float {
      FailOutOfRange(old_.adjacency().neighbours.file());
    };
    job.produce = [&](const TopologyJob::Sink& sink) {
      const auto offsets = Stream(old_.adjacency().offsets.file());
      const auto neighbours = Stream(old_.adjacency().neighbours.file());
      const auto values = job.value == EdgeValue::kNone
                              ? nullptr
                              : Stream((info_.weighted ? old_.weights() : old_.relations()).file());
      std::vector<Edge> edges;
      auto edge = Next<uint64_t>(*offsets);
      for (const uint32_t node : numbers_) {
        for (const auto end = std::min(Next<uint64_t>(*offsets), job.rows); edge < end; ++edge) {
          edges.push_back({Renumber(*neighbours, column::kNeighbours), node,
                           values ? Next<uint32_t>(*values) : 0});
          if (edges.size() < kEdgesAtOnce) continue;
          sink(edges);
          edges.clear();
        }
      }
      sink(edges);
    };
    BuildTopology(resources_, folder_, job, manifest_);
  }

  void WriteHalos() {
    const auto offsets_file = OpenNew(column::kOffsets);
    const auto neighbours_file = OpenNew(column::kNeighbours);
    const auto offsets = Stream(*offsets_file);
    const auto neighbours = Stream(*neighbours_file);
    const auto seen = memory_.AllocateArray<uint64_t>(CeilDiv(info_.nodes, 64), "a halo");
    std::ranges::fill(seen, 0);
    Write(column::kHalo, [&](BlockFileWriter& out) {
      uint64_t end = Next<uint64_t>(*offsets);
      for (uint32_t part = 0; part < info_.parts; ++part) {
        resources_.monitor.CheckStop();
        resources_.monitor.Report({"listing halos", "parts", part, info_.parts});
        const Range own{starts_[part], starts_[part + 1]};
        const uint64_t begin = end;
        for (NodeId node = own.begin; node < own.end; ++node) end = Next<uint64_t>(*offsets);
        for (uint64_t edge = begin; edge < end; ++edge) {
          const auto source = Next<uint32_t>(*neighbours);
          seen[source / 64] |= uint64_t{source - own.begin >= own.size()} << (source % 64);
        }
        for (size_t i = 0; i < seen.size(); ++i) {
          for (; seen[i] != 0; seen[i] &= seen[i] - 1) {
            out.AppendValue(static_cast<uint32_t>((i * 64) + std::countr_zero(seen[i])));
          }
        }
        halo_starts_[part + 1] = out.bytes() / sizeof(uint32_t);
      }
    });
    info_.halo_nodes = halo_starts_.back();
    Write(column::kHaloOffsets,
          [&](BlockFileWriter& out) { out.AppendValues(std::span(halo_starts_)); });
  }

  // Writes `rows` rows, which `produce` gives in any order. It may take a third of the free memory.
  void WriteRows(std::string_view name, uint64_t rows, size_t row_bytes,
                 const std::function<void(const ScatterJob::Sink&)>& produce) {
    const std::string stage = "writing " + std::string(name);
    Write(name, [&](BlockFileWriter& out) {
      const auto place = [&](const ScatterRecord& record, std::byte* cell) {
        std::memcpy(cell, record.payload, row_bytes);
      };
      const auto emit = [&](uint64_t first, std::span<std::byte> cells) {
        out.Append(cells);
        resources_.monitor.Report({stage, "rows", first + (cells.size() / row_bytes), rows});
      };
      Scatter(resources_, memory_.available() / 2,
              {rows, row_bytes, row_bytes, produce, place, emit});
    });
  }

  void MoveRows(std::string_view name, size_t row_bytes) {
    const auto rows = Stream(old_.column(name).file());
    const Buffer spare = memory_.Allocate(row_bytes, "a row");
    WriteRows(name, info_.nodes, row_bytes, [&](const ScatterJob::Sink& sink) {
      for (const uint32_t node : numbers_) {
        resources_.monitor.CheckStop();
        sink({.cell = node, .payload = rows->Take(spare.span()).data()});
      }
    });
  }

  void WriteOrdinals() {
    Write(column::kNodesInIdOrder, [&](BlockFileWriter& out) {
      NodesInIdOrder nodes(memory_, old_);
      for (uint64_t ordinal = 0; ordinal < info_.nodes; ++ordinal)
        out.AppendValue(numbers_[nodes.Next()]);
    });
    NodesInIdOrder nodes(memory_, old_);
    WriteRows(column::kOrdinals, info_.nodes, sizeof(uint32_t), [&](const ScatterJob::Sink& sink) {
      for (uint32_t ordinal = 0; ordinal < info_.nodes; ++ordinal) {
        sink({.cell = numbers_[nodes.Next()], .payload = reinterpret_cast<std::byte*>(&ordinal)});
      }
    });
  }

  void WriteSplit(Split split) {
    const auto nodes = Stream(old_.split(split).file());
    Write(Name(split), [&](BlockFileWriter& out) {
      const uint64_t count = SplitSize(info_, split);
      ExternalSorter<uint64_t> sorter(resources_, memory_.available() / 2, count);
      for (uint64_t i = 0; i < count; ++i) sorter.Add(Renumber(*nodes, Name(split)));
      sorter.Finish([&](std::span<const uint64_t> ids) { AppendIds(out, sizeof(uint32_t), ids); });
    });
  }

  void WriteTriples(std::string_view name, uint64_t count) {
    const auto triples = Stream(old_.column(name).file());
    Write(name, [&](BlockFileWriter& out) {
      for (uint64_t i = 0; i < count; ++i) {
        out.AppendValue(Renumber(*triples, name));
        out.AppendValue(Next<uint32_t>(*triples));
        out.AppendValue(Renumber(*triples, name));
      }
    });
  }

  void Copy(std::string_view name) {
    const auto stream = Stream(old_.column(name).file());
    Write(name, [&](BlockFileWriter& out) {
      for (auto bytes = stream->Peek(); !bytes.empty(); bytes = stream->Peek()) {
        out.Append(bytes);
        stream->Consume(bytes.size());
      }
    });
  }

  // One pass over the features deals each row to every halo that lists it.
  void CopyHaloRows() {
    const size_t row_bytes = FeatureRowBytes(info_);
    const auto halo_file = OpenNew(column::kHalo);
    const auto features = OpenNew(column::kFeatures);
    const auto rows = Stream(*features);
    const Buffer spare = memory_.Allocate(row_bytes, "a row");
    ExternalSorter<uint64_t> copies(resources_, memory_.available() / 4, info_.halo_nodes);
    const auto halo = Stream(*halo_file);
    for (uint32_t part = 0; part < info_.parts; ++part) {
      for (uint64_t i = halo_starts_[part]; i < halo_starts_[part + 1]; ++i) {
        copies.Add((uint64_t{Next<uint32_t>(*halo)} << 16) | part);
      }
    }
    std::vector<uint64_t> next = halo_starts_;
    WriteRows(
        column::kHaloFeatures, info_.halo_nodes, row_bytes, [&](const ScatterJob::Sink& sink) {
          const std::byte* row = nullptr;
          copies.Finish([&](std::span<const uint64_t> keys) {
            for (const uint64_t key : keys) {
              if (const uint64_t offset = (key >> 16) * row_bytes; offset >= rows->position()) {
                rows->Skip(offset - rows->position());
                row = rows->Take(spare.span()).data();
              }
              sink({.cell = next[static_cast<uint16_t>(key)]++, .payload = row});
            }
          });
        });
  }

  const Resources& resources_;
  BufferManager& memory_;
  const Graph& old_;
  const Path& folder_;
  Manifest manifest_;
  DatasetInfo& info_;
  std::vector<uint64_t> starts_;  // Where each part starts, among the new numbers.
  std::vector<uint64_t> halo_starts_;
  Array<uint32_t> numbers_;
  uint64_t buffer_bytes_;
};

}  // namespace

uint64_t LeastRewriteMemory(const Graph& dataset) {
  const uint64_t nodes = dataset.info().nodes;
  return ChargeFor<uint32_t>(nodes) + ChargeFor<uint64_t>(CeilDiv(nodes, 64)) + MiB(8) +
         (4 * LeastScatterMemory(WidestRow(dataset.info())));
}

uint64_t RewriteScratchBytes(const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const uint64_t key_bytes = EdgeValueOf(info) == EdgeValue::kNone ? 8 : 16;
  return std::max(info.edges * key_bytes, info.nodes * (WidestRow(info) + 16));
}

void Rewrite(const Resources& resources, const Graph& dataset, std::span<const uint16_t> parts,
             const RewriteOptions& options) {
  StagedFolder folder(resources.fs, options.out, FolderKind::kDataset, options.force);
  Rewriter(resources, dataset, folder.staged(), options).Run(parts);
  folder.Commit();
}

}  // namespace sluice
