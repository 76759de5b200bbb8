#include "engine/events/partners.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "storage/scan/gather.h"

namespace sluice {
namespace {

// A partner's weight falls as 1 / sqrt(this + the partners that are more recent).
constexpr float kLevelPartners = 4;

// What a source's latest contacts say of one partner. Each array has the links out, and those in.
struct Meetings {
  Time last() const { return std::max(latest[0], latest[1]); }

  uint32_t node = 0;
  std::array<Time, 2> latest = {kAlways, kAlways};
  std::array<uint32_t, 2> counts{};
};

// A position grows with recency, so that "never", which is 0, is next to "long ago".
float PositionOfAge(Time now, Time then) {
  if (then == kAlways) return 0;
  const double seconds = static_cast<double>(now - then) / kOneSecond;
  return OnCurve(kCurveSlopes - 1 - RoughLog2(static_cast<float>(1 + seconds)));
}

float PositionOfCount(size_t count) {
  return OnCurve(2 * RoughLog2(1 + static_cast<float>(count)));
}

// Reorders `contacts`, and returns how many of `partners` it has filled.
size_t DescribePartners(Time now, std::span<Contact> contacts, std::span<Partner> partners) {
  std::ranges::sort(contacts, {}, &Contact::partner);
  std::vector<Meetings> met;
  met.reserve(contacts.size());
  for (const Contact& contact : contacts) {
    if (met.empty() || met.back().node != contact.partner) met.push_back({contact.partner});
    Time& latest = met.back().latest.at(contact.incoming);
    latest = std::max(latest, contact.time);
    ++met.back().counts.at(contact.incoming);
  }
  std::ranges::sort(met, [](const Meetings& a, const Meetings& b) {
    return std::tuple(b.last(), a.node) < std::tuple(a.last(), b.node);
  });
  float squares = 0;
  size_t more_recent = 0;
  for (size_t i = 0; i < met.size(); ++i) {
    const Meetings& one = met[i];
    if (one.last() != met[more_recent].last()) more_recent = i;
    const float square = 1 / (kLevelPartners + static_cast<float>(more_recent));
    squares += square;
    // The last three are the same for all partners. They say how likely the source is to repeat.
    partners[i] = {
        one.node,
        square,
        {OnCurve(kCurveSlopes - PositionOfCount(more_recent)), PositionOfAge(now, one.latest[0]),
         PositionOfAge(now, one.latest[1]), PositionOfCount(one.counts[0]),
         PositionOfCount(one.counts[1]), PositionOfAge(now, met.front().last()),
         PositionOfCount(met.size()), PositionOfCount(contacts.size() - met.size())}};
  }
  for (Partner& partner : partners.first(met.size()))
    partner.weight = std::sqrt(partner.weight / squares);
  return met.size();
}

ScanShape ContactScan(const Resources& resources, const LinkView& view) {
  return ScanShape::Smallest(EventLog::MostContactBytes(view), resources.io);
}

}  // namespace

uint64_t Arrivals::Footprint(const LinkView& view) {
  return ChargeFor<uint64_t>(view.src.count) + ChargeFor<bool>(view.dst.count) +
         ChargeFor<uint32_t>(view.dst.count) + ByteStream::Footprint(EventCursor::kBufferBytes);
}

Arrivals::Arrivals(BufferManager& memory, const EventLog& log)
    : log_(log),
      events_(memory, log),
      contacts_(memory.AllocateArray<uint64_t>(log.view().src.count, "links in time")),
      seen_(memory.AllocateArray<bool>(log.view().dst.count, "links in time")),
      order_(memory.AllocateArray<uint32_t>(seen_.size(), "links in time")) {
  std::ranges::fill(contacts_, 0);
  std::ranges::fill(seen_, false);
}

EventQuery Arrivals::Ask(uint32_t src, Time time) {
  while (const std::optional<Event> event = events_.NextBefore(time)) {
    ++contacts_[event->src];
    See(event->dst);
    if (!log_.has_incoming()) continue;
    ++contacts_[event->dst];
    See(event->src);
  }
  const uint64_t first = log_.FirstContact(src);
  return {time, src, {first, first + contacts_[src]}};
}

void Arrivals::See(uint32_t node) {
  if (!std::exchange(seen_[node], true)) order_[arrived_++] = node;
}

uint64_t PartnerFinder::Footprint(const Resources& resources, const LinkView& view, size_t queries,
                                  size_t fanout) {
  return ChargeFor<Contact>(queries * fanout) + ChargeFor<Partner>(queries * fanout) +
         (2 * ChargeFor<uint32_t>(queries)) + ContactScan(resources, view).Footprint() +
         (resources.pool.threads() * fanout * sizeof(Meetings));
}

PartnerFinder::PartnerFinder(const Resources& resources, const EventLog& log, size_t queries,
                             size_t fanout)
    : log_(log),
      fanout_(fanout),
      contacts_(resources.memory.AllocateArray<Contact>(queries * fanout, "partners")),
      partners_(resources.memory.AllocateArray<Partner>(queries * fanout, "partners")),
      counts_(resources.memory.AllocateArray<uint32_t>(queries, "partners")),
      order_(resources.memory.AllocateArray<uint32_t>(queries, "partners")),
      scanner_(resources, ContactScan(resources, log.view()),
               log.contacts().bytes() < resources.memory.available() / 2 ? Caching::kAll
                                                                         : Caching::kNever) {}

std::span<Contact> PartnerFinder::LatestOf(std::span<const EventQuery> queries,
                                           size_t query) const {
  return contacts_.span().subspan(query * fanout_,
                                  std::min<uint64_t>(fanout_, queries[query].past.size()));
}

void PartnerFinder::Find(std::span<const EventQuery> queries) {
  const auto first_row = [&](uint32_t i) {
    return queries[i].past.end - LatestOf(queries, i).size();
  };
  size_t reading = 0;
  for (uint32_t i = 0; i < queries.size(); ++i) {
    if (queries[i].past.size() > 0) order_[reading++] = i;
  }
  std::ranges::sort(order_.span().first(reading), {}, first_row);
  if (reading > 0) {
    GatherExtents(scanner_, log_.contacts(), reading, [&](size_t i) {
      return Extent{first_row(order_[i]) * sizeof(Contact),
                    std::as_writable_bytes(LatestOf(queries, order_[i]))};
    });
  }
  ThreadPool& pool = scanner_.resources().pool;
  pool.ParallelFor(pool.threads(), [&](size_t task, int) {
    const Range some = ShareOf(queries.size(), pool.threads(), task);
    for (size_t i = some.begin; i < some.end; ++i) {
      counts_[i] = DescribePartners(queries[i].time, LatestOf(queries, i),
                                    partners_.span().subspan(i * fanout_, fanout_));
    }
  });
}

void PartnerFinder::VisitPastDestinations(const EventQuery& query,
                                          const std::function<void(uint32_t)>& visit) {
  if (query.past.size() == 0) return;
  const auto take = [&](std::span<const std::byte> bytes) {
    for (const Contact& contact : std::span(reinterpret_cast<const Contact*>(bytes.data()),
                                            bytes.size() / sizeof(Contact))) {
      if (contact.incoming == 0) visit(contact.partner);
    }
  };
  ScanBytes(scanner_, log_.contacts(),
            {query.past.begin * sizeof(Contact), query.past.end * sizeof(Contact)}, take,
            scanner_.caching());
}

void SumPartners(const HistoryWeights& weights, std::span<const Partner> partners,
                 std::span<float> vector) {
  std::ranges::fill(vector, 0.0F);
  for (const Partner& partner : partners) {
    if (partner.node < weights.shape().nodes)
      AddScaled(weights.partner(partner.node), partner.weight, vector);
  }
}

}  // namespace sluice
