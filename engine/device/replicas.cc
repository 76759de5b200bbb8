#include "engine/device/replicas.h"

namespace sluice {

using portable::CombineFloats;

ReplicaCollectives::ReplicaCollectives(BufferManager& host, DeviceSpan devices, Ranks& ranks,
                                       uint64_t count)
    : devices_(devices), first_(devices.size() * ranks.rank()) {
  const uint64_t all = devices.size() * ranks.size();
  if (all > 1) across_ = Collectives::Open(host, devices, ranks);
  if (all != kUsualReplicas) return;
  for (const auto& device : devices)
    spares_.push_back(device->Allocate(count * sizeof(float), "the model"));
}

void ReplicaCollectives::AllReduce(std::span<float* const> values, size_t count) {
  const size_t each = values.size() / devices_.size();
  for (size_t apart = 1; apart < each; apart *= 2) {
    for (size_t i = 0; i < values.size(); i += 2 * apart)
      devices_[i / each]->Run(CombineFloats{count, values[i], values[i + apart], values[i]});
  }
  std::vector<float*> firsts;
  for (size_t i = 0; i < values.size(); i += each) firsts.push_back(values[i]);
  if (!spares_.empty()) {
    AddPairs(firsts, count);
  } else if (across_) {
    across_->AllReduce(firsts, count);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % each > 0)
      devices_[i / each]->Run(CombineFloats{count, firsts[i / each], nullptr, values[i]});
  }
}

// A sum of two values and some zeros is the same in any order, so each pair has a sum of its own.
void ReplicaCollectives::AddPairs(std::span<float* const> values, size_t count) {
  for (size_t i = 0; i < values.size(); ++i)
    devices_[i]->Run(CombineFloats{count, nullptr, nullptr, spares_[i].floats()});
  for (const uint64_t pair : {0, 1}) {
    std::vector<float*> terms;
    terms.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      terms.push_back((first_ + i) / 2 == pair ? values[i] : spares_[i].floats());
    across_->AllReduce(terms, count);
  }
  for (size_t i = 0; i < values.size(); ++i)
    devices_[i]->Run(CombineFloats{count, values[i], spares_[i].floats(), values[i]});
}

}  // namespace sluice
