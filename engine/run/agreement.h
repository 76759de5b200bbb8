// What rank 0 tells the others, so that only it need see the run folder. Every rank makes each
// call.
#pragma once

#include <array>

#include "engine/run/run_state.h"
#include "net/ranks/channel.h"

namespace sluice {

// How messages name what came from rank 0.
inline constexpr std::string_view kRankZero = "rank 0";

Json FromRankZero(Channel& ranks, const Json& json);

void AgreeOnCheckpoint(Channel& ranks, Checkpoint& checkpoint);
void AgreeOnEvaluation(Channel& ranks, Evaluation& evaluation);

inline constexpr std::array kTrafficCounters = {&Profile::rank_bytes,   &Profile::server_bytes,
                                                &Profile::requests,     &Profile::retries,
                                                &Profile::rows_fetched, &Profile::rows_from_cache};

// Adds up kTrafficCounters over the ranks.
void SumTraffic(Channel& ranks, Profile& profile);

}  // namespace sluice
