// What rank 0 tells the others, so that only it need see the run folder. Every rank makes each
// call.
#pragma once

#include <array>

#include "engine/run/run_state.h"
#include "net/ranks/channel.h"

namespace sluice {

Json FromRankZero(Channel& ranks, const Json& json);

// Throws unless this rank's `dataset` has the digest that rank 0's has. No other rank takes part.
void CheckSameDataset(const Path& dataset, const std::string& digest, const std::string& theirs);

// Takes rank 0's recipe and epochs. Throws if this rank has another data set or kind of server.
void AgreeOnConfig(Channel& ranks, RunConfig& config);
void AgreeOnCheckpoint(Channel& ranks, Checkpoint& checkpoint);
void AgreeOnEvaluation(Channel& ranks, Evaluation& evaluation);

inline constexpr std::array kTrafficCounters = {&Profile::rank_bytes,   &Profile::server_bytes,
                                                &Profile::requests,     &Profile::retries,
                                                &Profile::rows_fetched, &Profile::rows_from_cache};

// Adds those up over the ranks.
void SumTraffic(Channel& ranks, Profile& profile);

}  // namespace sluice
