#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "storage/base/fail.h"
#include "storage/base/shares.h"
#include "storage/format/parallel_stream.h"
#include "storage/import/topology.h"
#include "storage/import/writing.h"

namespace sluice {
namespace {

// Gives `sink` the edges of `section` whose ends are both known.
void ReplayEdges(const ImportJob& job, const SpoolReader& spool, const Section& section,
                 const TopologyJob::Sink& sink) {
  const std::vector<uint32_t>& relations = job.state.relation_of_code;
  const auto edges = job.resources.memory.AllocateArray<Edge>(
      std::min(ParallelBatchBytes(job.resources) / sizeof(Edge), section.rows), "a batch of edges");
  const auto give = [&](const NodeId* ends, const std::byte* values, size_t count) {
    const auto is_known = [ends](size_t row) {
      return ends[2 * row] != kNoNode && ends[(2 * row) + 1] != kNoNode;
    };
    const CountedShares known(job.resources.pool, count, sizeof(Edge), [&](Range share) {
      return std::ranges::count_if(std::views::iota(share.begin, share.end), is_known);
    });
    known.InParallel([&](Range share, Range output) {
      Edge* next = edges.data() + output.begin;
      for (size_t row = share.begin; row < share.end; ++row) {
        if (!is_known(row)) continue;
        Edge& edge = *next++ = {ends[2 * row], ends[(2 * row) + 1]};
        if (section.value_bytes == 0) continue;
        std::memcpy(&edge.value, values + (row * sizeof edge.value), sizeof edge.value);
        if (!relations.empty()) edge.value = relations[edge.value];
      }
    });
    sink(edges.span().first(known.total()));
  };
  spool.Replay(section, "", [&](const SpoolReader::Rows& rows) {
    for (size_t row = 0; row < rows.count; row += edges.size()) {
      give(rows.nodes + (2 * row), rows.values + (row * section.value_bytes),
           std::min(edges.size(), rows.count - row));
    }
  });
}

// The sort has forgotten where an edge came from, so this looks for its second row again.
std::string WhereRepeated(const ImportJob& job, const SpoolReader& spool, const Edge& edge) {
  std::vector<uint64_t> found;
  spool.Replay(job.state.edges, "", [&](const SpoolReader::Rows& rows) {
    for (size_t row = 0; row < rows.count && found.size() < 2; ++row) {
      const std::pair ends(rows.nodes[2 * row], rows.nodes[(2 * row) + 1]);
      if (ends == std::pair(edge.src, edge.dst) ||
          (job.state.add_reverse && ends == std::pair(edge.dst, edge.src))) {
        found.push_back(rows.first + row);
      }
    }
  });
  return spool.Where(found.back());
}

uint64_t WriteTriples(const ImportJob& job, const SpoolReader& spool, const Section& section,
                      std::string_view name) {
  Manifest& manifest = job.state.manifest;
  std::optional<BlockFileWriter> writer;
  ReplayEdges(job, spool, section, [&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (!writer) writer.emplace(job.resources, ColumnPath(job.folder, name), kLeastStreamBuffer);
      AppendIds(*writer, manifest.id_bytes,
                std::array<uint64_t, 3>{edge.src, edge.value, edge.dst});
    }
  });
  if (!writer) return 0;
  return (manifest.columns[std::string(name)] = writer->Finish()).bytes / manifest.id_bytes / 3;
}

}  // namespace

float CombineWeights(const ImportJob& job, const SpoolReader& spool, const Edge& edge, float kept,
                     float next) {
  const Remedy remedy = job.check.remedy(Problem::kDuplicateWeight);
  if (kept == next && remedy != Remedy::kSum) return kept;
  if (!job.state.add_reverse || edge.src < edge.dst) {
    job.check.Note(Problem::kDuplicateWeight, [&] {
      return fmt::format("{}: the edge from {} to {} is repeated, with the weights {} and {}",
                         WhereRepeated(job, spool, edge), spool.NameOf(edge.src),
                         spool.NameOf(edge.dst), kept, next);
    });
  }
  if (remedy != Remedy::kSum) return remedy == Remedy::kMax ? next : kept;
  if (!std::isfinite(kept + next)) {
    Fail(ErrorKind::kInput, "{}: this edge's weights add up to more than a float holds; scale them",
         WhereRepeated(job, spool, edge));
  }
  return kept + next;
}

void WriteEdges(const ImportJob& job, const SpoolReader& spool) {
  ImportState& state = job.state;
  DatasetInfo& info = job.info();
  TopologyJob topology{
      .rows = state.edges.rows,
      .add_reverse = state.add_reverse,
      .value = EdgeValueOf(info),
      .produce = [&](const TopologyJob::Sink& sink) { ReplayEdges(job, spool, state.edges, sink); },
      .combine = [&](const Edge& edge, float kept,
                     float next) { return CombineWeights(job, spool, edge, kept, next); }};
  job.resources.scratch.Require(
      SortBytes(topology, state.manifest.id_bytes, job.resources.memory.available()));
  const DroppedEdges dropped = BuildTopology(job.resources, job.folder, topology, state.manifest);
  state.duplicate_edges = dropped.duplicates;
  state.self_loops = dropped.self_loops - std::min(dropped.self_loops, state.lone_nodes);
  info.valid_triples = WriteTriples(job, spool, state.held_out[0], column::kValidTriples);
  info.test_triples = WriteTriples(job, spool, state.held_out[1], column::kTestTriples);
}

}  // namespace sluice
