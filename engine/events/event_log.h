// The links of a task with times, as two scratch files: all of them in order of time, and each
// source's own. Nodes have their numbers within their types.
//
// The log has the edges of the task's type, and those links of its splits that are not among them.
// An undirected link is there both ways. An event's time is the latest of its own and its ends'.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "storage/dataset/link_view.h"
#include "storage/format/block_stream.h"

namespace sluice {

struct Event {
  static constexpr uint32_t kNoSplit = 3;

  bool In(Split wanted) const { return split == static_cast<uint32_t>(wanted); }

  Time time;
  uint32_t src;
  uint32_t dst : 30;
  uint32_t split : 2;  // A Split, or kNoSplit for a link that is only history.
};

// One event, as one of its ends has it. Within one type, a directed link gives one to each end.
struct Contact {
  Time time;
  uint32_t partner;
  uint32_t incoming;  // 1 if the link came from the partner.
};

// What a run changes of its task's splits.
struct EventSplits {
  // Shares for train, valid and test. The latest training links go to the last two.
  std::vector<double> shares;
  Time left_out_until = kAlways;  // Held-out links up to this time are only history.
};

class EventLog {
 public:
  // The bytes that a log keeps, and those that making it takes beside them and any spare memory.
  static uint64_t Footprint(const LinkView& view);
  static uint64_t WritingFootprint(const LinkView& view);
  static uint64_t ScratchBytes(const LinkView& view);
  // A bound on the bytes of contacts().
  static uint64_t MostContactBytes(const LinkView& view);

  // `view` outlives the log. Throws kUsage if a type has more nodes than an Event holds.
  EventLog(const Resources& resources, const LinkView& view, const EventSplits& splits);

  const LinkView& view() const { return view_; }
  // Whether destinations have contacts too.
  bool has_incoming() const { return !view_.two_types() && !view_.edges.undirected; }

  const BlockFile& events() const { return *events_; }      // By time, source and destination.
  const BlockFile& contacts() const { return *contacts_; }  // By node, time and partner.
  uint64_t FirstContact(uint32_t node) const { return first_contacts_[node]; }

  uint64_t count(Split split) const { return counts_.at(static_cast<size_t>(split)); }
  uint64_t left_out(Split split) const { return left_out_.at(static_cast<size_t>(split)); }
  const TimeSpan& span(Split split) const { return spans_.at(static_cast<size_t>(split)); }
  Time end() const { return end_; }  // The first time that sees every event.

 private:
  void WriteEvents(const Resources& resources, const EventSplits& splits);
  void WriteContacts(const Resources& resources);

  const LinkView& view_;
  std::unique_ptr<BlockFile> events_;
  std::unique_ptr<BlockFile> contacts_;
  Array<uint64_t> first_contacts_;
  std::array<uint64_t, 3> counts_{};
  std::array<uint64_t, 3> left_out_{};
  std::array<TimeSpan, 3> spans_;
  Time end_ = 0;
};

// Walks a log's events in order.
class EventCursor {
 public:
  static constexpr uint64_t kBufferBytes = KiB(256);

  EventCursor(BufferManager& memory, const EventLog& log)
      : stream_(StreamOf(memory, log.events(), kBufferBytes)), more_(stream_->ReadValue(next_)) {}

  // The next event, if it is earlier than `time`.
  std::optional<Event> NextBefore(Time time) {
    if (!more_ || next_.time >= time) return std::nullopt;
    const Event event = next_;
    more_ = stream_->ReadValue(next_);
    return event;
  }

  // The next event of a split, past any others.
  std::optional<Event> NextIn(Split split) {
    while (const std::optional<Event> event = NextBefore(kEndOfTime)) {
      if (event->In(split)) return event;
    }
    return std::nullopt;
  }

 private:
  std::unique_ptr<ByteStream> stream_;
  Event next_{};
  bool more_;
};

}  // namespace sluice
