// A batch on the wire: its index, and then each array as a uint64 count and the values. Sums are
// not sent.
#pragma once

#include <cstdint>
#include <span>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "net/rpc/calls.h"

namespace sluice {

class BatchCodec {
 public:
  enum class Form {
    kByDestination,  // The batch as it was sampled. Of its keys, only the sources are sent.
    kBySource,       // The batch after SortBySource.
    kFirstLayer,     // As kByDestination, with only what the model's first layer needs.
  };

  // `graph` and `spec` must outlive the codec. Throws kUsage if the spec asks for edge positions.
  BatchCodec(const Graph& graph, const BatchSpec& spec, Form form);

  uint64_t Bytes(const Batch& batch) const;
  void Write(const Batch& batch, Attachment& out) const;
  // Throws kNetwork unless the batch's arrays cost at most `most_bytes`, and are safe to compute
  // on.
  Batch Read(Attachment& in, BufferManager& memory, uint64_t most_bytes) const;

 private:
  size_t BlockCount() const;
  template <typename SomeBatch, typename Visit>
  void VisitArrays(SomeBatch& batch, const Visit& visit) const;
  void ReadSources(Attachment& in, Batch& batch) const;
  bool IsSound(const Batch& batch) const;

  const Graph& graph_;
  const BatchSpec& spec_;
  std::span<const HopSpec> hops_;
  Form form_;
};

}  // namespace sluice
