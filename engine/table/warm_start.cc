// Both lists of ids are in one order, so matching them is a merge. The rows move in bounded
// batches, which are sequential at both ends unless a data set is partitioned.
#include "engine/table/warm_start.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_order.h"
#include "storage/ids/ordinals.h"
#include "storage/ids/stored_ids.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

struct Match {
  NodeId now;
  uint64_t before;  // The earlier node and, once its row is fetched, where that row is.
};

// Maps users' ids, in order, to the nodes of an earlier run.
class EarlierNodes {
 public:
  EarlierNodes(const Resources& resources, const Path& run)
      : map_(OpenSavedIdMap(resources, run / kIdsFolder)), ids_(resources.memory, map_) {
    if (map_.nodes.readable())
      nodes_ = StreamOf(resources.memory, map_.nodes.file(), kLeastStreamBuffer);
  }

  NodeId Find(std::string_view id) {
    NodeId node = ids_.Find(id);
    if (node == kNoNode || !nodes_) return node;
    nodes_->Skip((node * map_.nodes.element_bytes()) - nodes_->position());
    ReadIds(*nodes_, map_.nodes.element_bytes(), {&node, 1});
    return node;
  }

 private:
  IdMap map_;
  IdCursor ids_;
  std::unique_ptr<ByteStream> nodes_;
};

// Calls visit(match) for each node of `dataset` whose id the earlier `run` has.
template <typename Visit>
void MatchByIds(const Resources& resources, const Path& run, const Graph& dataset,
                const Visit& visit) {
  EarlierNodes earlier(resources, run);
  IdCursor ids(resources.memory, dataset.ids());
  NodesInIdOrder nodes(resources.memory, dataset);
  for (uint64_t rank = 0; rank < dataset.info().nodes; ++rank) {
    const Match match{nodes.Next(), earlier.Find(ids.IdOf(rank))};
    if (match.before != kNoNode) visit(match);
  }
}

}  // namespace

WarmStart::WarmStart(const Resources& resources, Path run, const RunVectors& vectors, uint32_t dim,
                     const Path& out, std::vector<RowMove> moves)
    : resources_(resources), run_(std::move(run)), moves_(std::move(moves)) {
  if (std::error_code unknown; std::filesystem::equivalent(run_, out, unknown)) {
    Fail(ErrorKind::kUsage, "--init-from and --out are the same run; choose a new --out");
  }
  const auto found = vectors.find(vectors.contains(kInputVectors) ? kInputVectors : kOutputVectors);
  if (found == vectors.end() ||
      (moves_.empty() && resources.fs.KindOf(run_ / kIdsFolder) == PathKind::kMissing)) {
    Fail(ErrorKind::kInput,
         "{}: has no learned vectors for --init-from; name a finished run of `embed`, or one with "
         "learned inputs on a data set of the same kind",
         run_.string());
  }
  file_ = found->second;
  if (file_.dim != dim) {
    Fail(ErrorKind::kUsage, "{}: its vectors have {} values, not {}; pass --dim {}", run_.string(),
         file_.dim, dim, file_.dim);
  }
}

uint64_t WarmStart::Fill(const Graph& dataset, LearnedTable& table,
                         const VectorLayout& layout) const {
  BufferManager& memory = resources_.memory;
  const auto file = file_.Open(resources_, run_);
  Scanner scanner(resources_, ScanShape::Smallest(0, resources_.io), Caching::kNever);
  const size_t dim = table.shape().dim;
  const uint64_t most = MiB(2) / table.shape().row_bytes() / layout.parts;
  const auto matches = memory.AllocateArray<Match>(most, "a warm start");
  const auto vectors = memory.AllocateArray<float>(most * file_.dim, "a warm start");
  Lease lease(memory, table, most);

  uint64_t untrained = 0;  // Matches whose earlier vector is zero, so that they start afresh.
  const auto copy = [&](std::span<Match> some) {
    std::ranges::sort(some, {}, &Match::before);
    for (size_t i = 0; i < some.size(); ++i) lease.id_space()[i] = std::exchange(some[i].before, i);
    const uint64_t row_bytes = file_.dim * sizeof(float);
    GatherRows(scanner, *file, row_bytes, row_bytes,
               std::array{RowList{lease.id_space().first(some.size()), vectors.data()}});
    for (size_t i = 0; i < some.size(); ++i)
      untrained += IsZero(vectors.span().subspan(i * file_.dim, file_.dim)) ? 1 : 0;
    std::ranges::sort(some, {}, &Match::now);
    for (uint32_t part = 0; part < layout.parts; ++part) {
      for (size_t i = 0; i < some.size(); ++i)
        lease.id_space()[i] = layout.RowOf(part, some[i].now);
      lease.Borrow(some.size());
      for (size_t i = 0; i < some.size(); ++i) {
        const auto values =
            vectors.span().subspan((some[i].before * file_.dim) + (part * dim), dim);
        if (!IsZero(values)) std::ranges::copy(values, lease[i]);
      }
      lease.Return();
    }
  };

  uint64_t found = 0;
  const auto add = [&](const Match& match) {
    matches[found++ % most] = match;
    if (found % most != 0) return;
    copy(matches.span());
    resources_.monitor.Report({"warm start", "nodes", found, layout.nodes});
  };
  if (moves_.empty()) MatchByIds(resources_, run_, dataset, add);
  for (const auto& [from, to] : moves_) {
    for (uint64_t i = 0; i < from.size(); ++i) add({to + i, from.begin + i});
  }
  if (found % most != 0) copy(matches.span().first(found % most));
  found -= untrained;
  resources_.monitor.Notice(
      fmt::format("{} of {} nodes start from {}", found, layout.nodes, run_.string()));
  return found;
}

}  // namespace sluice
