#include "engine/link/held_out.h"

#include "storage/format/place_cursor.h"

namespace sluice {

uint64_t HeldOut::LeaveOut(std::unique_ptr<BlockFile> places) {
  if (places->bytes() == 0) return 0;
  left_out_.push_back(std::move(places));
  const uint64_t before = std::exchange(scored_, 0);
  Scan([&](const Edge&, bool scored) { scored_ += scored ? 1 : 0; });
  return before - scored_;
}

void HeldOut::Scan(const Visitor& visit) const {
  std::vector<PlaceCursor> cursors;
  cursors.reserve(left_out_.size());
  for (const auto& places : left_out_) cursors.emplace_back(memory_, places.get());
  uint64_t place = 0;
  all_([&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      bool scored = true;
      for (PlaceCursor& cursor : cursors) scored &= !cursor.Lists(place);
      visit(link, scored);
      ++place;
    }
  });
}

LinkSource HeldOut::FirstLeftOut() const {
  return [this](const TopologyJob::Sink& sink) {
    PlaceCursor cursor(memory_, left_out_.front().get());
    uint64_t place = 0;
    all_([&](std::span<const Edge> links) {
      for (const Edge& link : links) {
        if (cursor.Lists(place++)) sink({&link, 1});
      }
    });
  };
}

LinkSource HeldOut::Scored() const {
  return [this](const TopologyJob::Sink& sink) {
    Scan([&](const Edge& link, bool scored) {
      if (scored) sink({&link, 1});
    });
  };
}

}  // namespace sluice
