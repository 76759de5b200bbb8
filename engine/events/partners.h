// A source's *partners* at a time: the distinct nodes among its latest contacts before that.
#pragma once

#include <span>
#include <vector>

#include "engine/events/curves.h"
#include "engine/events/event_log.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Which node will this source link to at this time?
struct EventQuery {
  Time time = 0;
  uint32_t src = 0;
  Range past;  // The source's contacts before that time, as rows of EventLog::contacts.
};

struct Partner {
  uint32_t node;
  float weight;  // Its share of the source's vector. The squares of a source's add up to 1.
  Positions positions;
};

// Follows how many contacts each source has had, at a time that only moves forwards, and the order
// in which the nodes of the destinations' type had their first events.
class Arrivals {
 public:
  static uint64_t Footprint(const LinkView& view);

  // `log` outlives this object.
  Arrivals(BufferManager& memory, const EventLog& log);

  // Takes in the events before `time`, and returns the source's query there.
  EventQuery Ask(uint32_t src, Time time);

  bool Seen(uint32_t dst) const { return seen_[dst]; }
  // The nodes that have been seen. Later rows change no node's place here, as they may its number.
  std::span<const uint32_t> order() const { return order_.span().first(arrived_); }

 private:
  void See(uint32_t node);

  const EventLog& log_;
  EventCursor events_;
  Array<uint64_t> contacts_;
  Array<bool> seen_;
  Array<uint32_t> order_;
  size_t arrived_ = 0;
};

// Finds the partners of a block of queries, with one scan of the log's contacts.
class PartnerFinder {
 public:
  // For blocks of up to `queries`, which each look at up to `fanout` contacts.
  static uint64_t Footprint(const Resources& resources, const LinkView& view, size_t queries,
                            size_t fanout);

  // The arguments outlive the finder.
  PartnerFinder(const Resources& resources, const EventLog& log, size_t queries, size_t fanout);

  void Find(std::span<const EventQuery> queries);
  // The partners of one of those queries, from the latest.
  std::span<const Partner> Of(size_t query) const {
    return partners_.span().subspan(query * fanout_, counts_[query]);
  }

  // Calls visit(dst) for every link that the query's source has made before its time.
  void VisitPastDestinations(const EventQuery& query, const std::function<void(uint32_t)>& visit);

 private:
  std::span<Contact> LatestOf(std::span<const EventQuery> queries, size_t query) const;

  const EventLog& log_;
  size_t fanout_;
  Array<Contact> contacts_;
  Array<Partner> partners_;
  Array<uint32_t> counts_;
  Array<uint32_t> order_;
  Scanner scanner_;
};

// Sets `vector` to the source's: the weighted sum of its partners' vectors.
void SumPartners(const HistoryWeights& weights, std::span<const Partner> partners,
                 std::span<float> vector);

// The product of two vectors, summed in an order that only their length decides.
inline float DotOf(std::span<const float> a, std::span<const float> b) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  for (size_t apart = kLanes / 2; apart > 0; apart /= 2) {
    for (size_t lane = 0; lane < apart; ++lane) sums[lane] += sums[lane + apart];
  }
  return sums[0];
}

inline void AddScaled(std::span<const float> from, float scale, std::span<float> to) {
  for (size_t i = 0; i < from.size(); ++i) to[i] += scale * from[i];
}

}  // namespace sluice
