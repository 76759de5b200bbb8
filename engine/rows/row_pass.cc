#include "engine/rows/row_pass.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/kernels/aggregate.h"
#include "engine/rows/scan_profile.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

void AddPiece(const Piece& piece, const Column& column, EdgeKeys edge_keys, RowRequest& rest,
              RowAdder& adder) {
  const uint64_t row_bytes = column.row_bytes();
  const Range whole{CeilDiv(piece.offset, row_bytes), piece.end() / row_bytes};
  size_t next = 0;
  const auto wants_below = [&](NodeId end) {
    return next < rest.keys.size() && edge_keys.SourceOf(rest.keys[next]) < end;
  };
  const auto weights = [&] { return rest.edge_weights + (next * rest.groups); };
  // The row crosses an edge of the piece. Columns are independent, so add those that are here.
  const auto add_part = [&] {
    const uint64_t offset = edge_keys.SourceOf(rest.keys[next]) * row_bytes;
    const Range bytes{std::max(offset, piece.offset), std::min(offset + row_bytes, piece.end())};
    const uint32_t element = column.element_bytes();
    adder.AddColumns(&piece.bytes[bytes.begin - piece.offset],
                     {(bytes.begin - offset) / element, (bytes.end - offset) / element},
                     edge_keys.TargetOf(rest.keys[next]), weights());
  };
  for (; wants_below(std::min(whole.begin, whole.end)); ++next) add_part();
  if (whole.begin < whole.end) {
    const std::byte* const table = &piece.bytes[(whole.begin * row_bytes) - piece.offset];
    next += adder.AddSorted(rest.keys.subspan(next), edge_keys, table, row_bytes, whole, weights());
  }
  rest.edge_weights = weights();
  rest.keys = rest.keys.subspan(std::exchange(next, 0));
  for (; wants_below(CeilDiv(piece.end(), row_bytes)); ++next) add_part();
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
      for (const Piece& piece : pieces) AddPiece(piece, column, edge_keys, shares[i].rest, adder);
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
