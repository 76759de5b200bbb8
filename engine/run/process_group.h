#pragma once

#include "net/ranks/ranks.h"
#include "sluice/runtime.h"

namespace sluice {

// The buffers that MPI comes to touch, beyond those that it has at its start.
inline constexpr uint64_t kMpiBytes = Channel::kFootprint + MiB(16);

// The other machines of a job, and how to reach them.
struct ProcessGroup {
  Ranks* ranks = nullptr;  // The job's ranks, or null if this process is alone.
  NetworkOptions network;
};

// Returns job(ranks), and tells the other ranks if it throws.
template <typename Job>
auto InProcessGroup(const ProcessGroup& group, const Job& job) {
  const std::unique_ptr<Ranks> alone = group.ranks == nullptr ? Ranks::Alone() : nullptr;
  Ranks& ranks = alone ? *alone : *group.ranks;
  try {
    return job(ranks);
  } catch (const Error& error) {
    ranks.Announce(error);
    ranks.CheckPeers();  // What this rank met may only be the effect of another's failure.
    throw;
  }
}

}  // namespace sluice
