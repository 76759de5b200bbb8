#include "engine/pipeline/row_pass.h"

#include <algorithm>
#include <vector>

#include "engine/kernels/aggregate.h"
#include "engine/pipeline/scan_profile.h"

namespace sluice {
namespace {

void AddPiece(const Piece& piece, const RowTable& table, EdgeKeys edge_keys, RowLane& lane,
              RowAdder& adder) {
  const uint64_t row_bytes = table.row_bytes();
  const Range whole{CeilDiv(piece.offset, row_bytes), piece.end() / row_bytes};
  const uint64_t touched_end = CeilDiv(piece.end(), row_bytes);
  size_t finished = 0;
  const float* factors = lane.rest.factors;
  for (const uint64_t key : lane.rest.keys) {
    const NodeId node = edge_keys.SourceOf(key);
    if (node >= touched_end) break;
    const uint64_t offset = node * row_bytes;
    if (node >= whole.begin && node < whole.end) [[likely]] {
      adder.Add(&piece.bytes[offset - piece.offset], edge_keys.TargetOf(key), factors);
    } else {
      // The row crosses an edge of the piece. Columns are independent, so add those that are here.
      const Range bytes{std::max(offset, piece.offset), std::min(offset + row_bytes, piece.end())};
      const uint32_t element = ElementBytes(table.type);
      adder.AddColumns(&piece.bytes[bytes.begin - piece.offset],
                       {(bytes.begin - offset) / element, (bytes.end - offset) / element},
                       edge_keys.TargetOf(key), factors);
    }
    factors += lane.rest.groups;
    finished += static_cast<size_t>(node < whole.end);
  }
  lane.rest.keys = lane.rest.keys.subspan(finished);
  lane.rest.factors += finished * lane.rest.groups;
}

}  // namespace

RowTable RowTable::FeaturesOf(const StoredDataset& dataset) {
  const bool here = dataset.manifest().files.contains(kFeaturesFile);
  return {.file = here ? &dataset.file(kFeaturesFile) : nullptr,
          .dim = dataset.info().feature_dim,
          .type = dataset.info().feature_type};
}

std::vector<RowLane> LanesFor(std::span<const RowRequest> requests, size_t threads) {
  const size_t splits = std::min(threads, CeilDiv(2 * threads, requests.size()));
  std::vector<RowLane> lanes;
  for (const RowRequest& request : requests) {
    for (size_t split = 0; split < splits; ++split) {
      lanes.push_back({request, PartOf(request.into.rows, splits, split)});
    }
  }
  return lanes;
}

void AggregateRows(Scanner& scanner, const RowTable& table, EdgeKeys edge_keys,
                   std::span<const RowRequest> requests, Profile& profile,
                   const Scanner::Visitor& also) {
  const ScanTimer timer(scanner);
  const uint64_t read_before = scanner.stats().bytes_read;
  ThreadPool& pool = scanner.resources().pool;
  BlockSet wanted = table.once ? BlockSet({0, table.file->bytes()})
                               : BlockSet(scanner.resources().memory, table.file->bytes());
  pool.ParallelFor(table.once ? 0 : requests.size(), [&](size_t i, int) {
    const uint64_t row_bytes = table.row_bytes();
    for (const uint64_t key : requests[i].keys) {
      wanted.Add(edge_keys.SourceOf(key) * row_bytes, row_bytes);
    }
  });

  std::vector<RowLane> lanes = LanesFor(requests, pool.threads());
  const auto add = [&](std::span<const Piece> pieces) {
    pool.ParallelFor(lanes.size(), [&](size_t i, int) {
      RowAdder adder(table.type, lanes[i].rest.into, lanes[i].destinations, lanes[i].rest.groups);
      for (const Piece& piece : pieces) AddPiece(piece, table, edge_keys, lanes[i], adder);
      adder.Flush();
    });
    if (also) also(pieces);
  };
  table.once ? scanner.Scan(*table.file, wanted, add, Caching::kNever)
             : scanner.Scan(*table.file, wanted, add);

  timer.AddTo(profile, &Profile::gather_seconds);
  const uint64_t bytes_read = scanner.stats().bytes_read - read_before;
  ++profile.windows;
  if (table.once) return;
  if (bytes_read == 0) {
    ++profile.cached_windows;
  } else {
    ++(2 * bytes_read >= table.file->bytes() ? profile.sequential_windows
                                             : profile.scattered_windows);
  }
}

}  // namespace sluice
