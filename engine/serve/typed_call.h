// A call for the batches of a typed graph, checked and made ready to sample.
#pragma once

#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "net/rpc/calls.h"
#include "storage/scan/scanner.h"

namespace sluice {

class TypedCall {
 public:
  // Throws for a call that no trainer would make. The arguments must outlive this.
  TypedCall(const Graph& graph, const SampleCall& call);
  TypedCall(const TypedCall&) = delete;
  TypedCall& operator=(const TypedCall&) = delete;

  // The most memory that making one batch takes.
  uint64_t BatchBytes() const;
  // The call's first `count` batches, complete.
  std::vector<Batch> Sample(Scanner& scanner, uint64_t count) const;

 private:
  const Graph& graph_;
  TypedSampling sampling_;
  BatchSpec spec_;
};

}  // namespace sluice
