// Which of a loader's inputs each batch of an epoch has.
//
// A rank owns every `ranks`-th input, and goes through those in an order of its own. With 9 inputs,
// 2 ranks and a batch size of 2, rank 1 has one too few for three batches, and cuts its last in
// two:
//
//   rank 0    0 2 | 4 6 | 8
//   rank 1    1 3 | 5   | 7
#pragma once

#include <cstdint>
#include <span>

#include "sluice/loader.h"
#include "storage/base/arithmetic.h"
#include "storage/base/keyed_random.h"

namespace sluice {

class InputOrder {
 public:
  // Throws kUsage unless the rank is among the ranks.
  InputOrder(uint64_t inputs, const LoaderOptions& options, uint64_t epoch, LoaderRank rank);

  uint64_t batches() const { return batches_; }
  uint64_t SizeOf(uint64_t batch) const { return PlacesOf(batch).size(); }
  // Writes the SizeOf(batch) indices of a batch's inputs, ascending.
  void InputsOf(uint64_t batch, std::span<uint64_t> out) const;

  RandomKey HopKey(uint64_t batch, size_t hop) const {
    return key_.With(kNeighbours).With(batch).With(hop);
  }
  RandomKey NegativesKey(uint64_t batch) const { return key_.With(kNegatives).With(batch); }

 private:
  enum Purpose : uint64_t { kShuffle, kNeighbours, kNegatives, kRank };

  // A batch's places in the order of this rank's inputs.
  Range PlacesOf(uint64_t batch) const;

  uint64_t inputs_;
  uint64_t batch_size_;
  bool shuffle_;
  LoaderRank rank_;
  RandomKey key_;
  uint64_t owned_ = 0;  // The inputs of this rank. It borrows one if it has none.
  uint64_t batches_ = 0;
};

}  // namespace sluice
