#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "engine/pipeline/batch.h"
#include "engine/serve/held_parts.h"
#include "net/rpc/server.h"

namespace sluice {

// Answers calls for sampled batches. A call says all that decides them, so one server can serve any
// number of runs at once.
class SampleService {
 public:
  // Besides the bytes that it is given to sample in.
  static constexpr uint64_t kFootprint = MiB(4);

  // `parts` may be null.
  SampleService(const Resources& resources, const StoredDataset& dataset, HeldParts* parts,
                ScannerPool& scanners, uint64_t bytes)
      : resources_(resources),
        dataset_(dataset),
        parts_(parts),
        scanners_(scanners),
        gate_(bytes) {}

  // Thread-safe.
  void Answer(const SampleCall& call, Caller& caller);

  uint64_t batches_sent() const { return batches_sent_; }

 private:
  BatchSpec SpecOf(const SampleCall& call) const;
  uint64_t BatchBytes(const BatchSpec& spec) const;
  const BlockFile* Norms(const Gathering& gathering);
  std::vector<Batch> Sample(Scanner& scanner, const BatchSpec& spec,
                            std::span<const uint64_t> indices, bool by_source) const;

  const Resources& resources_;
  const StoredDataset& dataset_;
  HeldParts* parts_;
  ScannerPool& scanners_;
  Gate gate_;
  std::mutex norms_mutex_;
  std::array<std::unique_ptr<BlockFile>, 2> norms_;  // Without the edges' weights, and with.
  std::atomic<uint64_t> batches_sent_ = 0;
};

}  // namespace sluice
