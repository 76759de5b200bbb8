// A run on links in time, open on its own data set or on a child of that.
#pragma once

#include "engine/events/event_ranker.h"
#include "engine/run/run_config.h"

namespace sluice {

class EventRun {
 public:
  // The bytes that an open run keeps, and the most that opening it takes beside those.
  static uint64_t Footprint(const RunConfig& config, const Graph& view);
  static uint64_t OpeningFootprint(const Graph& view, IoBackend io);

  // `view` is from OpenLinkDataset, and outlives the run. Held-out links that are no later than one
  // which the run has trained on are in no split of log(). Throws kInput unless `view` numbers the
  // run's nodes as the run's own data set did.
  EventRun(const Resources& resources, const RunConfig& config, const Graph& view);

  const EventLog& log() const { return log_; }
  // `candidates` may be null.
  EventModel Model(const Candidates* candidates) const {
    return {log_, &weights_, fanout_, candidates};
  }

 private:
  EventLog log_;
  Parameters weights_;
  size_t fanout_;
};

}  // namespace sluice
