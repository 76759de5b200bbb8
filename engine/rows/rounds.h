// What the sources that go through scratch files share. A thread of their own makes a *round* of
// batches, while the loading thread reads back the round before.
#pragma once

#include <future>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/pipeline/plan.h"

namespace sluice {

// Each file that is being written or read has a thread, and a round has more of them than a
// process's overhead allows for. Half is the thread-local data of our libraries, and half its share
// of the heap.
inline constexpr uint64_t kFileThreadBytes = KiB(512);

// Completes batches that are through their inner hops. Their last hops are then sorted by source,
// and have their whole factors.
std::vector<Batch> WithSortedLastHops(Scanner& scanner, Sampler& sampler, const BatchSpec& spec,
                                      EdgeKeys edge_keys, std::vector<SampledBatch> samples);

// Calls make(stop, profile), which reads with `scanner`, until it gives an empty round; and
// deliver(round) beside the next such call. At most two rounds exist at once.
template <typename Make, typename Deliver>
void RunRounds(Scanner& scanner, const std::stop_token& stop, Profile& profile, const Make& make,
               const Deliver& deliver) {
  std::stop_source ended;
  const std::stop_callback pass_on(stop, [&] { ended.request_stop(); });
  scanner.StopOn(ended.get_token());
  Profile making;
  const auto make_next = [&] { return make(ended.get_token(), making); };
  std::future<decltype(make_next())> next;
  try {
    for (auto round = make_next(); !round.empty(); round = next.get()) {
      next = std::async(std::launch::async, make_next);
      deliver(std::move(round));
    }
  } catch (...) {
    ended.request_stop();
    throw;
  }
  for (const auto seconds :
       {&Profile::sampling_seconds, &Profile::disk_wait_seconds, &Profile::gather_seconds})
    profile.*seconds += making.*seconds;
  profile.packing_passes += making.packing_passes;
}

}  // namespace sluice
