// Each thread takes a task of a few walks. Their pairs go context by context, so that a group has
// many centres and its negatives meet them all. With servers, a thread borrows the task's rows
// first, and trains while the other threads' rows move.
#include <algorithm>
#include <deque>
#include <vector>

#include "engine/embed/alias.h"
#include "engine/embed/pair_trainer.h"
#include "storage/base/stopwatch.h"
#include "storage/format/block_stream.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kPoolNodes = 1 << 19;
constexpr uint64_t kPoolTasks = 8192;  // The tasks that one pool serves.
constexpr uint64_t kStreamBytes = KiB(256);

// Draws nodes in proportion to their popularity. A trainer that has the table has room for an alias
// for each. One that has not keeps an even sample instead, which is drawn anew now and then.
class Negatives {
 public:
  static uint64_t Footprint(const Recipe& recipe, TableHome home) {
    return ByteStream::Footprint(kStreamBytes) +
           BufferManager::Charge(home == TableHome::kMemory ? recipe.nodes * sizeof(Alias)
                                                            : kPoolNodes * sizeof(NodeId));
  }

  Negatives(const PairJob& job, RandomKey key) {
    BufferManager& memory = job.resources.memory;
    if (job.table.home() == TableHome::kMemory) {
      const auto weights = StreamOf(memory, *job.graph.popularity, kStreamBytes);
      aliases_ = memory.AllocateArray<Alias>(job.recipe.nodes, "negatives");
      for (Alias& alias : aliases_) weights->ReadValue(alias.keep);
      BuildAliases(aliases_.span());
      return;
    }
    pool_ = memory.AllocateArray<NodeId>(kPoolNodes, "negatives");
    Refill(job, key);
  }

  void Refill(const PairJob& job, RandomKey key) {
    const auto weights = StreamOf(job.resources.memory, *job.graph.popularity, kStreamBytes);
    const double step = job.graph.total_popularity / kPoolNodes;
    const double offset = RandomStream(key).Unit();
    NodeId passed = 0;
    double reached = 0;
    for (size_t i = 0; i < kPoolNodes; ++i) {
      const double point = (static_cast<double>(i) + offset) * step;
      for (float weight = 0; reached <= point && weights->ReadValue(weight); ++passed)
        reached += weight;
      pool_[i] = passed - 1;
    }
  }

  NodeId Draw(RandomStream& random) const {
    return pool_.size() > 0 ? pool_[random.Below(kPoolNodes)]
                            : DrawAlias(aliases_.span(), random.Next());
  }

 private:
  Array<Alias> aliases_;
  Array<NodeId> pool_;
};

// Upper bounds on what a task has, for one matrix pair.
struct TaskShape {
  explicit TaskShape(const Recipe& recipe)
      : nodes(recipe.task_walks * recipe.length),
        pairs(recipe.task_walks * recipe.MostPairs()),
        negatives(CeilDiv(pairs, kGroupPairs) * recipe.options.negatives),
        rows((2 * nodes) + negatives) {}

  uint64_t nodes;
  uint64_t pairs;
  uint64_t negatives;
  uint64_t rows;
};

// One thread's state. Until they are given slots, pairs and negatives are indices into `rows_`.
class Worker {
 public:
  static uint64_t Footprint(const Recipe& recipe, TableHome home) {
    const TaskShape most(recipe);
    return ChargeFor<uint64_t>(most.rows) + ChargeFor<Slot>(most.rows) +
           ChargeFor<Pair>(most.pairs + 1) +
           ChargeFor<float>(SkipGramJob::ScratchFloats(recipe.shape, recipe.options.negatives)) +
           (home == TableHome::kServers ? Lease::Footprint(recipe.shape, home, most.rows) : 0);
  }

  Worker(const PairJob& job, const Negatives& negatives, uint64_t epoch, uint64_t first_centre)
      : recipe_(job.recipe),
        negatives_(negatives),
        epoch_(epoch),
        first_centre_(first_centre),
        resident_(job.table.resident()),
        walk_(recipe_.length),
        reaches_(recipe_.length) {
    BufferManager& memory = job.resources.memory;
    const TaskShape most(recipe_);
    rows_ = memory.AllocateArray<uint64_t>(most.rows, "pairs");
    slots_ = memory.AllocateArray<Slot>(most.rows, "pairs");
    pairs_ = memory.AllocateArray<Pair>(most.pairs + 1, "pairs");
    scratch_ = memory.AllocateArray<float>(
        SkipGramJob::ScratchFloats(recipe_.shape, recipe_.options.negatives), "pairs");
    if (resident_ == nullptr) lease_.emplace(memory, job.table, most.rows);
  }

  PairTally Train(const WalkTile& tile, Range walks) {
    PairTally tally;
    for (size_t matrix_pair = 0; matrix_pair < recipe_.matrix_pairs.size(); ++matrix_pair) {
      row_count_ = pair_count_ = 0;
      for (uint64_t walk = walks.begin; walk < walks.end; ++walk) AddPairs(tile, walk, matrix_pair);
      if (pair_count_ == 0) continue;
      const size_t first_negative = row_count_;
      RandomStream random(recipe_.NegativeKey(epoch_).With(walks.begin).With(matrix_pair));
      for (size_t i = CeilDiv(pair_count_, kGroupPairs) * recipe_.options.negatives; i > 0; --i) {
        rows_[row_count_++] = recipe_.layout.RowOf(recipe_.matrix_pairs[matrix_pair].contexts,
                                                   negatives_.Draw(random));
      }
      GiveSlots();
      const SkipGramJob job{recipe_.shape, Arrays(), recipe_.options.negatives,
                            recipe_.RateAt(epoch_, walks.begin)};
      tally.Add({TrainPairs(job, pairs_.span().first(pair_count_), &slots_[first_negative],
                            scratch_.data()),
                 pair_count_});
      if (lease_) lease_->Return();
    }
    return tally;
  }

 private:
  void AddPairs(const WalkTile& tile, uint64_t walk, size_t matrix_pair) {
    const std::span<const NodeId> nodes = tile.Get(walk, walk_);
    recipe_.DrawReaches(recipe_.WindowKey(epoch_), walk, reaches_);
    const auto place = [first = row_count_](size_t i) {
      return static_cast<Slot>(first + (2 * i));
    };
    for (size_t i = 0; i < nodes.size(); ++i) {
      if ((matrix_pair * recipe_.nodes) + nodes[i] < first_centre_) reaches_[i] = 0;
      rows_[row_count_++] =
          recipe_.layout.RowOf(recipe_.matrix_pairs[matrix_pair].centres, nodes[i]);
      rows_[row_count_++] =
          recipe_.layout.RowOf(recipe_.matrix_pairs[matrix_pair].contexts, nodes[i]);
    }
    Pair* next = &pairs_[pair_count_];
    for (size_t j = 0; j < nodes.size(); ++j) {
      const auto add = [&](size_t i, size_t gap) {
        *next = {place(i), place(j) + 1};
        next += gap <= reaches_[i] ? 1 : 0;
      };
      for (size_t i = j - std::min<size_t>(j, recipe_.window); i < j; ++i) add(i, j - i);
      for (size_t i = j + 1; i < std::min(j + 1 + recipe_.window, nodes.size()); ++i) add(i, i - j);
    }
    pair_count_ = next - pairs_.data();
  }

  void GiveSlots() {
    const std::span<const uint64_t> rows = rows_.span().first(row_count_);
    if (lease_) {
      const std::span<uint64_t> ids = lease_->id_space().first(rows.size());
      std::ranges::copy(rows, ids.begin());
      SortKeys(ids);
      lease_->Borrow(std::unique(ids.begin(), ids.end()) - ids.begin());
      std::ranges::transform(rows, slots_.begin(),
                             [&](uint64_t row) { return lease_->SlotOf(row); });
    } else {
      std::ranges::copy(rows, slots_.begin());
    }
    for (Pair& pair : pairs_.span().first(pair_count_))
      pair = {slots_[pair.centre], slots_[pair.context]};
  }

  std::array<float*, 2> Arrays() const {
    if (lease_) return {lease_->rows(), nullptr};
    const bool longer = recipe_.shape.rows > kSecondArray;
    return {resident_, longer ? resident_ + (kSecondArray * recipe_.shape.stride()) : nullptr};
  }

  const Recipe& recipe_;
  const Negatives& negatives_;
  uint64_t epoch_;
  uint64_t first_centre_;
  float* resident_;
  std::optional<Lease> lease_;
  std::vector<NodeId> walk_;
  std::vector<uint32_t> reaches_;
  Array<uint64_t> rows_;
  Array<Slot> slots_;
  Array<Pair> pairs_;
  Array<float> scratch_;
  size_t row_count_ = 0;
  size_t pair_count_ = 0;
};

}  // namespace

uint64_t InOrderFootprint(const Recipe& recipe, TableHome home, int threads) {
  return Negatives::Footprint(recipe, home) + (threads * Worker::Footprint(recipe, home));
}

void TrainInOrder(const PairJob& job, const Walks& walks, const Cursor& from) {
  const Resources& resources = job.resources;
  const Stretch& stretch = walks.stretch;
  Stopwatch watch;
  // The pool goes by the walks and not by the stretch, which starts elsewhere after a resume.
  const auto pool_at = [&](uint64_t turn) {
    const bool pooled = job.table.home() == TableHome::kServers;
    return pooled ? stretch.TileOf(turn).begin / job.recipe.task_walks / kPoolTasks : 0;
  };
  const auto key_at = [&](uint64_t turn) {
    return job.recipe.NegativeKey(stretch.epoch).With(~uint64_t{stretch.rank}).With(pool_at(turn));
  };
  Negatives negatives(job, key_at(0));
  std::deque<Worker> workers;
  while (std::ssize(workers) < resources.pool.threads())
    workers.emplace_back(job, negatives, stretch.epoch, from.FirstCentre());
  Scanner scanner(resources, job.plan.scratch_scan, Caching::kNever);
  WalkTile tile(resources.memory, job.recipe, stretch.tile);
  for (uint64_t turn = 0; turn < stretch.turns(); ++turn) {
    if (turn > 0 && pool_at(turn) != pool_at(turn - 1)) negatives.Refill(job, key_at(turn));
    tile.Read(scanner, walks, turn);
    std::vector<PairTally> tallies(tile.tasks());
    resources.pool.ParallelFor(tallies.size(), [&](size_t task, int worker) {
      tallies[task] = workers[worker].Train(tile, tile.Task(task));
    });
    PairTally tally;
    for (const PairTally& more : tallies) tally.Add(more);
    job.profile.training_seconds += watch.Seconds();
    const uint64_t done = stretch.TurnEnd(turn);
    job.progress(tally, done, Cursor{done, from.sweep_end, from.centres});
    watch = {};
  }
}

}  // namespace sluice
