#include "engine/embed/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/embed/pair_trainer.h"
#include "engine/embed/walker.h"
#include "engine/link/fingerprints.h"
#include "engine/link/link_splits.h"
#include "engine/table/run_table.h"
#include "engine/table/warm_start.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint64_t kTileTasks = 128;
constexpr uint64_t kMostTiles = 8;  // The tiles that are read as one, when there is room.
// More walkers gain nothing once the adjacency is in memory.
constexpr uint64_t kCachedWave = 1 << 18;
constexpr double kLeastWavePairs =
    16;  // Walkers for each node, since each wave also goes over all the nodes.
// The most nodes of walks in a stretch, for each node of the graph.
constexpr uint64_t kMostStretchNodes = 1024;

constexpr uint64_t kLeastBufferRows = 16;
// The most blocks, unless --table-memory asks for more. More would take too long.
constexpr uint64_t kMostBlocks = 64;
constexpr uint64_t kCachedPageBytes = MiB(8);
constexpr uint64_t kStripeBytes = KiB(512);
constexpr uint64_t kLeastChunkPairs = kBlockBytes / sizeof(Pair);
constexpr uint64_t kMostChunkPairs = KiB(128) / sizeof(Pair);
constexpr uint64_t kMostSliceBytes = MiB(8);

// With fewer pairs than this for each node, a sweep waits mostly for the table. More sweeps than
// that allows are made only while the table is small enough for them to cost little.
constexpr double kSweepPairsPerNode = 384;
constexpr uint64_t kWantedSweeps = 32;
constexpr uint64_t kCheapSweepsBytes = GiB(8);

// The paging for a buffer of `rows` and sweeps of `walks`, with `room` bytes in all.
Paging PagingFor(const Recipe& recipe, uint64_t rows, uint64_t walks, uint64_t room, int threads) {
  const uint64_t row_bytes = recipe.shape.row_bytes();
  const uint64_t most_pages = std::max<uint64_t>(room / 4 / threads / kBlockBytes, 1);
  const uint64_t page = std::min(
      {rows / 8, recipe.nodes, std::max(kCachedPageBytes / row_bytes, recipe.nodes / most_pages)});
  Paging paging;
  paging.stripe_bits =
      std::bit_width(std::clamp<uint64_t>(page / 16, 1, kStripeBytes / row_bytes)) - 1;
  paging.page_rows = RoundDown(page, uint64_t{1} << paging.stripe_bits);
  paging.pages = CeilDiv(recipe.nodes, paging.page_rows);
  const uint64_t blocks =
      CeilDiv(recipe.nodes, std::min<uint64_t>(rows - (2 * paging.page_rows), kSecondArray));
  paging.block_rows = CeilDiv(recipe.nodes, blocks);

  const uint64_t buckets = uint64_t{paging.pages} * threads;
  const auto in_bucket = static_cast<uint64_t>(static_cast<double>(walks) * recipe.MeanPairs() /
                                               static_cast<double>(blocks * buckets));
  paging.chunk_pairs =
      std::bit_floor(std::clamp(std::min(in_bucket / 8, room / 2 / buckets / sizeof(Pair)),
                                kLeastChunkPairs, kMostChunkPairs));
  paging.slice_chunks = std::max<uint64_t>(
      std::min(kMostSliceBytes, room / 64) / (paging.chunk_pairs * sizeof(Pair)), threads);
  paging.most_chunks = (walks * recipe.MostPairs() / paging.chunk_pairs) + buckets;
  return paging;
}

class Planner {
 public:
  Planner(const Resources& resources, const Recipe& recipe, const Graph& dataset, uint32_t ranks,
          uint64_t fixed_bytes, EmbedShapes& plan)
      : resources_(resources),
        memory_(resources.memory),
        recipe_(recipe),
        shape_(recipe.shape),
        dataset_(dataset),
        ranks_(ranks),
        threads_(resources.pool.threads()),
        fixed_bytes_(fixed_bytes),
        walk_bytes_(uint64_t{recipe.length} * Walks::IdBytes(recipe)),
        most_stretch_(std::min(recipe.walks, kMostStretchNodes * recipe.nodes / recipe.length)),
        most_rows_(std::min(recipe.options.table.memory.value_or(UINT64_MAX) / shape_.row_bytes(),
                            (2 * recipe.nodes) + kLeastBufferRows)),
        least_rows_(std::min(most_rows_, std::max(recipe.nodes / kMostBlocks, kLeastBufferRows))),
        plan_(plan) {}

  void Run() {
    if (most_rows_ < kLeastBufferRows) {
      Fail(ErrorKind::kBudget,
           "--table-memory must have room for {} rows, which is {}; raise it to {}MiB",
           kLeastBufferRows, FormatBytes(kLeastBufferRows * shape_.row_bytes()),
           CeilDiv(kLeastBufferRows * shape_.row_bytes(), MiB(1)));
    }
    // The ranks must agree on the tile, whatever their threads.
    plan_.tile = recipe_.task_walks * std::max<uint64_t>(kTileTasks, ranks_ > 1 ? 0 : 4 * threads_);
    const uint64_t longest = std::max(dataset_.info().edges, recipe_.nodes + 1);
    plan_.graph_scan = ScanShape::Smallest(longest * sizeof(uint64_t), resources_.io);
    plan_.scratch_scan = ScanShape::Smallest(
        most_stretch_ * std::max(walk_bytes_, recipe_.MostPairs() * sizeof(Pair)), resources_.io);
    ChooseTheHome();
    Grow();
    plan_.table = {.home = plan_.home, .bytes = shape_.bytes()};
    if (plan_.home == TableHome::kMemory) plan_.table.buffer_bytes = shape_.bytes();
    if (plan_.home == TableHome::kDisk) Page();
    plan_.summary.walks = recipe_.walks;
    plan_.summary.scratch_bytes =
        WalkGraph::ScratchBytes(recipe_, dataset_) +
        std::max(std::min(plan_.stretch, recipe_.walks) * WalkScratch(),
                 Fingerprints::ScratchBytes(dataset_, LinkSplits::MostTraining(dataset_.info()),
                                            SpareMemory(resources_.memory)));
  }

 private:
  uint64_t Walking(uint64_t wave) const {
    return plan_.graph_scan.Footprint() + WalkerFootprint(recipe_, wave);
  }
  uint64_t Reading() const {
    return plan_.scratch_scan.Footprint() + WalkTile::Footprint(recipe_, plan_.tile);
  }
  uint64_t WalkScratch() const {
    const double pairs = plan_.home == TableHome::kDisk ? recipe_.MeanPairs() : 0;
    return walk_bytes_ + static_cast<uint64_t>(pairs * sizeof(Pair));
  }
  Paging LeastPaging() const { return PagingFor(recipe_, least_rows_, plan_.tile, 0, threads_); }

  // The least memory for work, beside the table.
  uint64_t Least(TableHome home) const {
    const uint64_t training = home == TableHome::kDisk
                                  ? SweepFootprint(recipe_, LeastPaging(), threads_)
                                  : InOrderFootprint(recipe_, home, threads_);
    return fixed_bytes_ +
           std::max({WalkGraph::LeastMemory(recipe_, dataset_.info()), Walking(plan_.tile),
                     training + Reading(), WarmStart::kFootprint, kVectorsBytes});
  }
  uint64_t Whole(TableHome home) const { return TableFootprint(shape_, home) + Least(home); }

  void ChooseTheHome() {
    const TableOptions& options = recipe_.options.table;
    const auto home_within = [&](uint64_t bytes) {
      const bool has_slots = shape_.rows <= UINT32_MAX;
      return ChooseHome(shape_, options,
                        has_slots ? bytes - std::min(bytes, Least(TableHome::kMemory)) : 0);
    };
    const uint64_t least = Whole(home_within(Whole(TableHome::kDisk)));
    memory_.Require(least, "embedding");
    plan_.summary.minimum_memory = memory_.BudgetFor(least);
    plan_.home = home_within(memory_.available());
    room_ = memory_.available() - fixed_bytes_ - TableFootprint(shape_, plan_.home);
  }

  // Reads and tiles take small shares of what is spare. Then the adjacency is kept if it fits
  // beside a fair wave; and otherwise the wave takes the rest, so that each scan serves more walks.
  void Grow() {
    const uint64_t least = Whole(plan_.home);
    const uint64_t spare = memory_.available() - least;
    const uint64_t lists =
        (recipe_.nodes * 2 * sizeof(uint64_t)) +
        (dataset_.info().edges * (dataset_.id_bytes() + (recipe_.weighted ? sizeof(uint64_t) : 0)));
    plan_.graph_scan = plan_.graph_scan.Grown(spare, lists);
    plan_.scratch_scan = plan_.scratch_scan.Grown(spare / 4, UINT32_MAX);
    const uint64_t one_tile = Walking(plan_.tile) + Reading();
    if (ranks_ == 1) plan_.tile *= std::clamp<uint64_t>(spare / 4 / one_tile, 1, kMostTiles);

    const uint64_t scratch = resources_.scratch.Room();
    const uint64_t for_walks =
        scratch - std::min(scratch, WalkGraph::ScratchBytes(recipe_, dataset_));
    most_stretch_ =
        std::max(std::min(most_stretch_, for_walks / 4 * 3 / WalkScratch()), recipe_.task_walks);

    const uint64_t cache =
        memory_.available() - memory_.AvailableBesideCache(lists + (2 * kChunkBytes));
    const uint64_t enough = std::max(
        kCachedWave, static_cast<uint64_t>(kLeastWavePairs * static_cast<double>(recipe_.nodes) /
                                           recipe_.MeanPairs()));
    const bool cached = plan_.home != TableHome::kDisk &&
                        cache + Whole(plan_.home) + Walking(enough) <= memory_.available();
    plan_.caching = cached ? Caching::kAll : Caching::kNever;
    const uint64_t most = std::min(CeilDiv(most_stretch_, ranks_), cached ? enough : UINT64_MAX);
    const uint64_t tiles = MostWithin(CeilDiv(most, plan_.tile), room_,
                                      [&](uint64_t count) { return Walking(count * plan_.tile); });
    plan_.wave = plan_.tile * std::max<uint64_t>(tiles, 1);
    plan_.stretch = plan_.wave;
  }

  uint64_t Sweeps() const {
    if (recipe_.options.sweeps > 0) return recipe_.options.sweeps;
    const double pairs = static_cast<double>(recipe_.walks) * recipe_.MeanPairs();
    const uint64_t paid_for =
        std::llround(pairs / static_cast<double>(recipe_.nodes) / kSweepPairsPerNode);
    const uint64_t buffer = std::min(room_, most_rows_ * shape_.row_bytes());
    const uint64_t cheap = kCheapSweepsBytes / shape_.bytes() / CeilDiv(shape_.bytes(), buffer);
    return std::max(
        {paid_for, CeilDiv(std::min(cheap, kWantedSweeps), recipe_.options.epochs), uint64_t{1}});
  }

  // The paging with the largest buffer that fits `bytes`.
  std::optional<Paging> PagingWithin(uint64_t bytes, uint64_t walks) const {
    for (uint64_t rows = std::min(most_rows_, bytes / shape_.row_bytes()); rows >= least_rows_;
         rows -= CeilDiv(rows, 128)) {
      const Paging paging = PagingFor(recipe_, rows, walks, bytes, threads_);
      if (SweepFootprint(recipe_, paging, threads_) <= bytes) return paging;
    }
    return std::nullopt;
  }

  // A long sweep's list of chunks may itself be too large.
  void Page() {
    const uint64_t wanted =
        RoundUp(std::min(CeilDiv(recipe_.walks, Sweeps()), most_stretch_), recipe_.task_walks);
    std::optional<Paging> found;
    for (plan_.stretch = wanted;
         !(found = PagingWithin(room_ - Reading(), plan_.stretch)) && plan_.stretch > plan_.tile;)
      plan_.stretch = std::max(RoundUp(plan_.stretch / 2, recipe_.task_walks), plan_.tile);
    const Paging& paging = plan_.paging = found.value_or(LeastPaging());
    plan_.summary.blocks = CeilDiv(recipe_.nodes, paging.block_rows);
    plan_.summary.pages = paging.pages;
    plan_.summary.sweeps = CeilDiv(recipe_.walks, plan_.stretch);
    plan_.table.buffer_bytes = (paging.block_rows + (2 * paging.page_rows)) * shape_.row_bytes();
  }

  const Resources& resources_;
  const BufferManager& memory_;
  const Recipe& recipe_;
  const TableShape& shape_;
  const Graph& dataset_;
  uint32_t ranks_;
  int threads_;
  uint64_t fixed_bytes_;
  uint64_t walk_bytes_;
  uint64_t most_stretch_;
  uint64_t most_rows_;  // The most rows in the buffer.
  uint64_t least_rows_;
  uint64_t room_ = 0;  // The bytes for walking, or for training.
  EmbedShapes& plan_;
};

}  // namespace

EmbedShapes::EmbedShapes(const Resources& resources, const Recipe& recipe, const Graph& dataset,
                         uint32_t ranks, uint64_t fixed_bytes) {
  Planner(resources, recipe, dataset, ranks, fixed_bytes, *this).Run();
}

}  // namespace sluice
