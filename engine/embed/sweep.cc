// A table on disk is trained a bucket of pairs at a time, as in PyTorch-BigGraph and Marius.
//
// A pair needs one row of the centres and one of the contexts. With N nodes and room for R rows,
// no order that meets every bucket reads fewer than about N^2 / R. This one comes close: nearly all
// of the room holds a *block* of centres, and the contexts stream past it in small *pages*, one
// moving while another trains. So a sweep moves the centres once, and the contexts once for each
// block. The pairs of only one block are in scratch space at a time, and a page fits in cache.
//
// Negatives come from the page. Its stripes are spread over all the nodes, and dealt anew for each
// block, so that no pattern in the ids decides which nodes are each other's negatives.
#include <algorithm>
#include <future>

#include "engine/embed/alias.h"
#include "engine/embed/pair_buckets.h"
#include "engine/embed/pair_trainer.h"
#include "storage/base/stopwatch.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

uint64_t ChunkNegatives(const Recipe& recipe, const Paging& paging) {
  return paging.chunk_pairs / kGroupPairs * recipe.options.negatives;
}

uint64_t WorkerFloats(const Recipe& recipe) {
  return SkipGramJob::ScratchFloats(recipe.shape, recipe.options.negatives);
}

// The nodes are cut into bands that have a stripe for each page, and each band is rotated at
// random.
class PageMap {
 public:
  struct Place {
    uint32_t page;
    uint32_t row;
  };

  PageMap(const Paging& paging, RandomKey key)
      : pages_(paging.pages), bits_(paging.stripe_bits), turns_(paging.page_rows >> bits_) {
    RandomStream random(key);
    for (uint32_t& turn : turns_) turn = random.Below(pages_);
  }

  Place PlaceOf(NodeId node) const {
    const auto stripe = static_cast<uint32_t>(node >> bits_);
    const uint32_t band = stripe / pages_;
    const uint32_t page = (stripe % pages_) + turns_[band];
    return {page < pages_ ? page : page - pages_, (band << bits_) | InStripe(node)};
  }

  NodeId NodeAt(uint32_t page, uint64_t row) const {
    const uint64_t band = row >> bits_;
    return (((band * pages_) + ((page + pages_ - turns_[band]) % pages_)) << bits_) | InStripe(row);
  }

 private:
  uint32_t InStripe(uint64_t index) const { return index & ((1U << bits_) - 1); }

  uint32_t pages_;
  int bits_;
  std::vector<uint32_t> turns_;
};

struct Page {
  static uint64_t Footprint(const Recipe& recipe, const Paging& paging) {
    return Lease::Footprint(recipe.shape, TableHome::kDisk, paging.page_rows) +
           ChargeFor<Alias>(paging.page_rows) + ChargeFor<Slot>(paging.page_rows);
  }

  Page(const PairJob& job, uint64_t rows)
      : lease(job.resources.memory, job.table, rows),
        aliases(job.resources.memory.AllocateArray<Alias>(rows, "negatives")),
        slots(job.resources.memory.AllocateArray<Slot>(rows, "negatives")) {}

  Lease lease;
  Array<Alias> aliases;
  Array<Slot> slots;
};

// The pairs of some walks whose centres are in one block.
class BlockPass {
 public:
  BlockPass(const PairJob& job, const Walks& walks, size_t matrix_pair, Range centres)
      : job_(job),
        recipe_(job.recipe),
        paging_(job.plan.paging),
        walks_(walks),
        matrices_(recipe_.matrix_pairs[matrix_pair]),
        centres_(centres),
        key_(recipe_.NegativeKey(walks.stretch.epoch)
                 .With(walks.stretch.walks.begin)
                 .With((matrix_pair * recipe_.nodes) + centres.begin)),
        map_(paging_, key_.With(UINT64_MAX)),
        scanner_(job.resources, job.plan.scratch_scan, Caching::kNever),
        buckets_(job.resources, paging_) {}

  void Deal() {
    WalkTile tile(job_.resources.memory, recipe_, walks_.stretch.tile);
    for (uint64_t turn = 0; turn < walks_.stretch.turns(); ++turn) {
      tile.Read(scanner_, walks_, turn);
      job_.resources.pool.ParallelFor(
          tile.tasks(), [&](size_t task, int worker) { DealTask(tile, tile.Task(task), worker); });
    }
    slices_ = buckets_.Close(key_);
  }

  // Calls report(tally, the share that is done) after each slice.
  template <typename Report>
  void Train(const Report& report) {
    if (slices_.empty()) return;
    BufferManager& memory = job_.resources.memory;
    const size_t threads = job_.resources.pool.threads();
    Stopwatch watch;
    Lease block(memory, job_.table, paging_.block_rows);
    std::array<Page, 2> pages = {{{job_, paging_.page_rows}, {job_, paging_.page_rows}}};
    const uint64_t slice_pairs = paging_.slice_chunks * paging_.chunk_pairs;
    const auto pairs = memory.AllocateArray<Pair>(2 * slice_pairs, "pairs");
    negatives_ = memory.AllocateArray<Slot>(threads * ChunkNegatives(recipe_, paging_), "pairs");
    scratch_ = memory.AllocateArray<float>(threads * WorkerFloats(recipe_), "pairs");
    block.Borrow({recipe_.layout.RowOf(matrices_.centres, centres_.begin),
                  recipe_.layout.RowOf(matrices_.centres, centres_.end)});

    const auto fetch = [&](size_t i, Page* page) {
      if (i == 0 || slices_[i].page != slices_[i - 1].page) {
        page = page == pages.data() ? &pages[1] : pages.data();
        Turn(*page, slices_[i].page);
      }
      buckets_.Read(scanner_, slices_[i], &pairs[i % 2 * slice_pairs]);
      return page;
    };
    std::future<Page*> next = std::async(std::launch::deferred, fetch, 0, nullptr);
    for (size_t i = 0; i < slices_.size(); ++i) {
      Page* const page = next.get();
      job_.profile.paging_wait_seconds += watch.Lap();
      if (i + 1 < slices_.size()) next = std::async(std::launch::async, fetch, i + 1, page);
      report(TrainSlice(i, &pairs[i % 2 * slice_pairs], block, *page),
             static_cast<double>(i + 1) / static_cast<double>(slices_.size()));
      job_.profile.training_seconds += watch.Lap();
    }
    // The block comes last, since a page of the same matrix has stale copies of its rows.
    for (Page& page : pages) page.lease.Return();
    block.Return();
    job_.profile.paging_wait_seconds += watch.Lap();
  }

 private:
  bool InBlock(NodeId node) const { return node - centres_.begin < centres_.size(); }

  Slot ContextSlot(NodeId node, uint32_t row_in_page) const {
    return matrices_.centres == matrices_.contexts && InBlock(node) ? node - centres_.begin
                                                                    : kSecondArray + row_in_page;
  }

  void DealTask(const WalkTile& tile, Range walks, int worker) {
    std::vector<NodeId> room(recipe_.length);
    std::vector<uint32_t> reaches(recipe_.length);
    std::vector<uint32_t> centres(recipe_.length);
    std::vector<PageMap::Place> contexts(recipe_.length);
    const RandomKey window_key = recipe_.WindowKey(walks_.stretch.epoch);
    for (uint64_t walk = walks.begin; walk < walks.end; ++walk) {
      const std::span<const NodeId> nodes = tile.Get(walk, room);
      size_t count = 0;
      for (size_t i = 0; i < nodes.size(); ++i) {
        centres[count] = i;
        count += InBlock(nodes[i]) ? 1 : 0;
      }
      if (count == 0) continue;
      recipe_.DrawReaches(window_key, walk, reaches);
      for (size_t j = 0; j < nodes.size(); ++j) {
        contexts[j] = map_.PlaceOf(nodes[j]);
        contexts[j].row = ContextSlot(nodes[j], contexts[j].row);
      }
      for (const size_t i : std::span(centres).first(count)) {
        const auto centre = static_cast<Slot>(nodes[i] - centres_.begin);
        const size_t first = i - std::min<size_t>(i, reaches[i]);
        const size_t last = std::min(i + reaches[i], nodes.size() - 1);
        for (size_t other = first; other < last; ++other) {
          const PageMap::Place context = contexts[other + (other >= i ? 1 : 0)];
          buckets_.Add(worker, context.page, {centre, context.row});
        }
      }
    }
  }

  // Writes back what `page` has, and fills it with page `index`.
  void Turn(Page& page, uint32_t index) {
    page.lease.Return();
    const std::span<uint64_t> ids = page.lease.id_space();
    size_t count = 0;
    for (NodeId node = 0; count < ids.size() && (node = map_.NodeAt(index, count)) < recipe_.nodes;)
      ids[count++] = node;
    const std::span weights(reinterpret_cast<float*>(page.slots.data()), count);
    GatherRows(scanner_, *job_.graph.popularity, sizeof(float), sizeof(float),
               std::array{RowList{ids.first(count), weights.data()}});
    for (size_t i = 0; i < count; ++i) page.aliases[i].keep = weights[i];
    BuildAliases(page.aliases.span().first(count));
    for (size_t i = 0; i < count; ++i) {
      page.slots[i] = ContextSlot(ids[i], i);
      ids[i] = recipe_.layout.RowOf(matrices_.contexts, ids[i]);
    }
    page.lease.Borrow(count);
  }

  PairTally TrainSlice(size_t slice, const Pair* pairs, const Lease& block,
                       const Page& page) const {
    const Range walks = walks_.stretch.walks;
    const SkipGramJob job{recipe_.shape,
                          {block.rows(), page.lease.rows()},
                          recipe_.options.negatives,
                          recipe_.RateAt(walks_.stretch.epoch, walks.begin + (walks.size() / 2))};
    const std::span<const Alias> aliases = page.aliases.span().first(page.lease.ids().size());
    std::vector<PairTally> tallies(slices_[slice].chunks.size());
    job_.resources.pool.ParallelFor(tallies.size(), [&](size_t index, int worker) {
      const std::span<const Pair> chunk = buckets_.Chunk(pairs, index);
      Slot* const negatives = &negatives_[worker * ChunkNegatives(recipe_, paging_)];
      RandomStream random(key_.With(slice).With(index));
      std::generate_n(negatives, CeilDiv(chunk.size(), kGroupPairs) * job.negatives,
                      [&] { return page.slots[DrawAlias(aliases, random.Next())]; });
      tallies[index] = {
          TrainPairs(job, chunk, negatives, &scratch_[worker * WorkerFloats(recipe_)]),
          chunk.size()};
    });
    PairTally tally;
    for (const PairTally& more : tallies) tally.Add(more);
    return tally;
  }

  const PairJob& job_;
  const Recipe& recipe_;
  const Paging& paging_;
  const Walks& walks_;
  MatrixPair matrices_;
  Range centres_;
  RandomKey key_;
  PageMap map_;
  Scanner scanner_;
  PairBuckets buckets_;
  std::vector<PairBuckets::Slice> slices_;
  Array<Slot> negatives_;
  Array<float> scratch_;
};

}  // namespace

uint64_t SweepFootprint(const Recipe& recipe, const Paging& paging, int threads) {
  const uint64_t training = PairBuckets::ClosedFootprint(paging) +
                            Lease::Footprint(recipe.shape, TableHome::kDisk, paging.block_rows) +
                            (2 * Page::Footprint(recipe, paging)) +
                            ChargeFor<Pair>(2 * paging.slice_chunks * paging.chunk_pairs) +
                            ChargeFor<Slot>(threads * ChunkNegatives(recipe, paging)) +
                            ChargeFor<float>(threads * WorkerFloats(recipe));
  return std::max(training, PairBuckets::OpenFootprint(paging, threads));
}

void Sweep(const PairJob& job, const Walks& walks, const Cursor& from) {
  const uint64_t nodes = job.recipe.nodes;
  const uint64_t all = job.recipe.matrix_pairs.size() * nodes;
  const Range range = walks.stretch.walks;
  // A cursor describes one unfinished sweep, and a resumed job may take only some of that at once.
  const bool describable = from.FirstCentre() == 0 || range.end == from.sweep_end;
  const auto walks_at = [&](double centres) {
    return range.begin + static_cast<uint64_t>(static_cast<double>(range.size()) * centres /
                                               static_cast<double>(all));
  };
  for (uint64_t done = from.FirstCentre(); done < all;) {
    const Range centres{done % nodes, std::min((done % nodes) + job.plan.paging.block_rows, nodes)};
    {
      const Stopwatch watch;
      BlockPass block(job, walks, done / nodes, centres);
      block.Deal();
      job.profile.dealing_seconds += watch.Seconds();
      block.Train([&](const PairTally& tally, double share) {
        job.progress(
            tally,
            walks_at(static_cast<double>(done) + (share * static_cast<double>(centres.size()))),
            {});
      });
    }
    done += centres.size();
    if (done < all && describable)
      job.progress({}, walks_at(static_cast<double>(done)), Cursor{range.begin, range.end, done});
  }
  job.progress({}, range.end,
               describable ? Cursor{range.end} : Cursor{range.end, from.sweep_end, from.centres});
}

}  // namespace sluice
