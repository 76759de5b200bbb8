// Adds strips of a layer's outputs into the next layer's accumulators, on all threads.
//
// A thread must own the destinations that it adds to, and the edges are listed by source. So a
// strip goes in two steps. Whoever computes a *run* of its rows deals that run's edges into
// *bands* of destinations, with a counting sort. Then each band is a task, which takes its edges
// from each run in turn. Every sum thus has its rows in ascending order, and each edge is looked at
// as often on many threads as on one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/edges.h"
#include "storage/base/thread_pool.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

class StripScatter {
 public:
  static uint64_t Footprint(const Edges& edges, size_t most_runs, int threads);

  StripScatter(ThreadPool& pool, BufferManager& memory, const Edges& edges, size_t most_runs);

  // Deals the edges from `sources`, which are run number `run` of a strip. Runs may be dealt at
  // once.
  void Deal(size_t run, Range sources) const;
  // Adds the rows of the `runs` that have been dealt. `strip` starts with that of `first_source`.
  void Add(size_t runs, const float* strip, size_t first_source, const Accumulators& into) const;

 private:
  struct Entry {
    uint32_t source;
    uint32_t edge;  // The index in Edges::targets.
  };

  size_t BandOf(size_t edge) const { return edges_.targets[edge].destination() >> band_bits_; }

  ThreadPool& pool_;
  const Edges& edges_;
  size_t bands_;
  int band_bits_;           // A band has 2^band_bits_ destinations.
  Array<Entry> entries_;    // Each run's are where its edges are in Edges::targets, band by band.
  Array<uint32_t> starts_;  // For each run, where each band's entries start, and their end.
};

}  // namespace sluice
