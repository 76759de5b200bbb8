#include "engine/partition/bisect.h"

#include <metis.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <vector>

#include "storage/base/fail.h"

namespace sluice::partition {
namespace {

constexpr size_t kMostComponentsToGrow = 2000;

static_assert(std::is_same_v<idx_t, int32_t>, "METIS must be built with 32-bit indices");

// METIS seeds and draws from the C library's generator, and while it runs it catches SIGABRT and
// SIGTERM with signal(), which loses the flags of the handlers that it puts back. So one call runs
// at a time, with a generator state of its own, and the process gets its own state back whole.
class Containment {
 public:
  Containment() : lock_(Mutex()), theirs_(initstate(1, state_.data(), state_.size())) {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &actions_[i]);
  }
  Containment(const Containment&) = delete;
  Containment& operator=(const Containment&) = delete;
  ~Containment() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions_[i], nullptr);
    setstate(theirs_);
  }

 private:
  static constexpr std::array kSignals = {SIGABRT, SIGTERM};

  static std::mutex& Mutex() {
    static std::mutex mutex;
    return mutex;
  }

  std::scoped_lock<std::mutex> lock_;
  alignas(8) std::array<char, 128> state_{};
  char* theirs_;
  std::array<struct sigaction, kSignals.size()> actions_{};
};

idx_t* OrNull(std::span<int32_t> values) { return values.empty() ? nullptr : values.data(); }

}  // namespace

Components FindComponents(const SmallGraph& graph, std::span<int32_t> parents) {
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](int32_t node) {
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
  };
  for (int32_t node = 0; node < std::ssize(parents); ++node) {
    for (int32_t link = graph.offsets[node]; link < graph.offsets[node + 1]; ++link) {
      const int32_t one = root(node);
      const int32_t other = root(graph.neighbours[link]);
      parents[std::max(one, other)] = std::min(one, other);
    }
  }
  // A parent comes before its children. Each root's entry becomes its size, negated.
  Components found;
  for (int32_t node = 0; node < std::ssize(parents); ++node) {
    int32_t top = parents[node];
    if (top == node) {
      ++found.count;
      parents[node] = 0;
    } else if (parents[top] >= 0) {
      top = parents[node] = parents[top];
    }
    found.largest = std::max<size_t>(found.largest, -(--parents[top]));
  }
  return found;
}

// METIS keeps every level of its own coarsening, and on a graph with no structure they shrink
// slowly.
uint64_t BisectFootprint(uint64_t nodes, uint64_t links) {
  return MiB(1) + (128 * nodes) + (64 * links);
}

// Only ever two parts: asked for more, METIS may print to standard output.
void Bisect(const Job& job, const SmallGraph& graph, const BisectOptions& options,
            std::span<int32_t> sides) {
  job.resources.monitor.CheckStop();
  job.Hold(graph.neighbours.size());
  if (sides.size() < 2) {
    std::ranges::fill(sides, 0);
    return;
  }
  auto nodes = static_cast<idx_t>(sides.size());
  auto constraints = std::max<idx_t>(graph.node_weights.size() / sides.size(), 1);
  std::vector<real_t> shares(constraints, static_cast<real_t>(options.share));
  shares.resize(2 * shares.size(), static_cast<real_t>(1 - options.share));
  std::vector<real_t> tolerances(constraints,
                                 static_cast<real_t>(1 + std::max(options.imbalance, 1e-3)));
  std::array<idx_t, METIS_NOPTIONS> settings{};
  METIS_SetDefaultOptions(settings.data());
  settings[METIS_OPTION_SEED] = static_cast<idx_t>(options.key.bits() >> 34);
  settings[METIS_OPTION_NCUTS] = options.tries;
  // METIS's usual start, growing a region, takes time quadratic in the number of components.
  if (FindComponents(graph, sides).count > kMostComponentsToGrow) {
    settings[METIS_OPTION_IPTYPE] = METIS_IPTYPE_RANDOM;
  }
  idx_t parts = 2;
  idx_t cut = 0;
  const Containment containment;
  const int status = METIS_PartGraphRecursive(
      &nodes, &constraints, graph.offsets.data(), graph.neighbours.data(),
      OrNull(graph.node_weights), nullptr, OrNull(graph.link_weights), &parts, shares.data(),
      tolerances.data(), settings.data(), &cut, sides.data());
  if (status != METIS_OK) {
    Fail(ErrorKind::kSystem, "METIS failed with status {} on {} nodes and {} edges", status, nodes,
         graph.neighbours.size() / 2);
  }
}

}  // namespace sluice::partition
