#include "engine/rows/row_pass.h"

#include <algorithm>
#include <vector>

#include "engine/kernels/aggregate.h"
#include "engine/rows/scan_profile.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

void AddPiece(const Piece& piece, const Column& column, EdgeKeys edge_keys, RowShare& share,
              RowAdder& adder) {
  const uint64_t row_bytes = column.row_bytes();
  const Range whole{CeilDiv(piece.offset, row_bytes), piece.end() / row_bytes};
  const uint64_t touched_end = CeilDiv(piece.end(), row_bytes);
  size_t finished = 0;
  const float* edge_weights = share.rest.edge_weights;
  for (const uint64_t key : share.rest.keys) {
    const NodeId node = edge_keys.SourceOf(key);
    if (node >= touched_end) break;
    const uint64_t offset = node * row_bytes;
    if (node >= whole.begin && node < whole.end) [[likely]] {
      adder.Add(&piece.bytes[offset - piece.offset], edge_keys.TargetOf(key), edge_weights);
    } else {
      // The row crosses an edge of the piece. Columns are independent, so add those that are here.
      const Range bytes{std::max(offset, piece.offset), std::min(offset + row_bytes, piece.end())};
      const uint32_t element = column.element_bytes();
      adder.AddColumns(&piece.bytes[bytes.begin - piece.offset],
                       {(bytes.begin - offset) / element, (bytes.end - offset) / element},
                       edge_keys.TargetOf(key), edge_weights);
    }
    edge_weights += share.rest.groups;
    finished += static_cast<size_t>(node < whole.end);
  }
  share.rest.keys = share.rest.keys.subspan(finished);
  share.rest.edge_weights += finished * share.rest.groups;
}

}  // namespace

std::vector<RowShare> SharesFor(std::span<const RowRequest> requests, size_t threads) {
  const size_t splits = std::min(threads, CeilDiv(2 * threads, requests.size()));
  std::vector<RowShare> shares;
  for (const RowRequest& request : requests) {
    for (size_t split = 0; split < splits; ++split) {
      shares.push_back({request, ShareOf(request.into.rows, splits, split)});
    }
  }
  return shares;
}

void AggregateRows(Scanner& scanner, const Column& column, EdgeKeys edge_keys,
                   std::span<const RowRequest> requests, Profile& profile,
                   const PassOptions& options) {
  const ScanTimer timer(scanner);
  const uint64_t read_before = scanner.stats().bytes_read;
  ThreadPool& pool = scanner.resources().pool;
  BlockSet wanted = options.whole ? BlockSet({0, column.file().bytes()})
                                  : BlockSet(scanner.resources().memory, column.file().bytes());
  if (!options.whole) {
    std::vector<RowList> lists;
    for (const RowRequest& request : requests)
      lists.push_back({.keys = request.keys, .shift = edge_keys.shift()});
    MarkRows(pool, lists, column.row_bytes(), column.row_bytes(), wanted);
  }

  std::vector<RowShare> shares = SharesFor(requests, pool.threads());
  const auto add = [&](std::span<const Piece> pieces) {
    pool.ParallelFor(shares.size(), [&](size_t i, int) {
      RowAdder adder(column.float_type(), shares[i].rest.into, shares[i].destinations,
                     shares[i].rest.groups);
      for (const Piece& piece : pieces) AddPiece(piece, column, edge_keys, shares[i], adder);
      adder.Flush();
    });
    if (options.also) options.also(pieces);
  };
  options.whole ? scanner.Scan(column.file(), wanted, add, Caching::kNever)
                : scanner.Scan(column.file(), wanted, add);

  timer.AddTo(profile, kGatherStage);
  const uint64_t bytes_read = scanner.stats().bytes_read - read_before;
  if (options.whole) return;
  ++profile.windows;
  if (bytes_read == 0) {
    ++profile.cached_windows;
  } else {
    ++(2 * bytes_read >= column.file().bytes() ? profile.sequential_windows
                                               : profile.scattered_windows);
  }
}

}  // namespace sluice
