// A sampled batch as bytes: its index, and then each array as a uint64 count and the values.
#pragma once

#include <cstdint>
#include <span>

#include "engine/sample/sampler.h"
#include "net/rpc/calls.h"

namespace sluice {

class BatchCodec {
 public:
  enum class Form {
    kByDestination,  // As it was sampled. Of its keys, only the sources are sent.
    kBySource,       // Its keys are sorted, with a factor for each if any, and it has no starts.
    kFirstLayer,     // As kByDestination, with only what the model's first layer needs.
  };

  // Both outlive it.
  BatchCodec(const Graph& dataset, const BatchSpec& spec, Form form)
      : dataset_(dataset), spec_(spec), hops_(spec.hops), form_(form) {}

  uint64_t Bytes(const SampledBatch& batch) const;
  void Write(const SampledBatch& batch, Attachment& out) const;
  // Throws kNetwork unless it costs the budget at most `most_bytes`, and is safe to compute on.
  SampledBatch Read(Attachment& in, BufferManager& memory, uint64_t most_bytes) const;

 private:
  size_t BlockCount() const;
  template <typename Batch, typename Visit>
  void VisitArrays(Batch& batch, const Visit& visit) const;
  void ReadSources(Attachment& in, SampledBatch& batch) const;
  bool IsSound(const SampledBatch& batch) const;

  const Graph& dataset_;
  const BatchSpec& spec_;
  std::span<const HopSpec> hops_;
  Form form_;
};

}  // namespace sluice
