#include "engine/events/event_log.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "engine/link/end_keys.h"
#include "storage/base/fail.h"
#include "storage/dataset/edge_cursor.h"
#include "storage/format/random_reader.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/record_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kMostEventSources = uint64_t{1} << 32;
constexpr uint64_t kMostEventDestinations = uint64_t{1} << 30;

uint64_t MostEvents(const LinkView& view) {
  const TaskInfo& task = view.task.info;
  return view.edges.degrees.edges +
         ((task.train + task.valid + task.test) * (view.edges.undirected ? 2 : 1));
}

uint64_t EventSortBytes(const BufferManager& memory) { return MiB(4) + SpareMemory(memory); }

// Keys sort as the file of events does, and put a link of a split before the same link as an edge.
WideKey KeyOfEvent(Time time, NodeId src, NodeId dst, uint32_t split) {
  return (WideKey{OrderedInteger(time)} << 64) | (src << 32) | (dst << 2) | split;
}

Event EventOfKey(WideKey key) {
  return {IntegerOfOrdered(static_cast<uint64_t>(key >> 64)), static_cast<uint32_t>(key >> 32),
          static_cast<uint32_t>(key) >> 2, static_cast<uint32_t>(key % 4)};
}

// The times from which training links go to validation, and to the test. Links of one time stay
// together, and those of the first time always train.
std::array<Time, 2> StartsOfHeldOut(BufferManager& memory, const TaskTable& task,
                                    const std::vector<double>& shares) {
  std::array<Time, 2> starts = {kEndOfTime, kEndOfTime};
  if (shares.empty() || task.info.train == 0) return starts;
  RandomReader examples(memory, task.split(Split::kTrain).file());
  const auto time_at = [&](uint64_t row) {
    TimedNode link;
    examples.Read(row * task.example_bytes(), std::as_writable_bytes(std::span(&link, 1)));
    return link.time;
  };
  double later = 0;
  for (size_t i = starts.size(); i-- > 0;) {
    later += shares.at(i + 1);
    const auto links = std::min<uint64_t>(
        std::llround(later * static_cast<double>(task.info.train)), task.info.train);
    if (links > 0) starts.at(i) = std::max(time_at(task.info.train - links), time_at(0) + 1);
  }
  return starts;
}

// When each node of a type became known. Empty if they always have been.
Array<Time> TimesOfType(BufferManager& memory, const NodeSet& set) {
  auto times = memory.AllocateArray<Time>(set.time_column.empty() ? 0 : set.count, "links in time");
  for (const NodeSegment& segment : set.segments) {
    if (times.size() == 0 || segment.nodes.size() == 0) continue;
    StreamOf(memory, segment[column::kTimes].file(), kLeastStreamBuffer)
        ->Read(std::as_writable_bytes(
            times.span().subspan(segment.nodes.begin, segment.nodes.size())));
  }
  return times;
}

using EventSink = std::function<void(Time time, NodeId src, NodeId dst, uint32_t split)>;

void AddLinksOfSplits(BufferManager& memory, const LinkView& view, const EventSplits& splits,
                      const EventSink& add) {
  const auto [valid_from, test_from] = StartsOfHeldOut(memory, view.task, splits.shares);
  for (const Split stored : {Split::kTrain, Split::kValid, Split::kTest}) {
    const Column& examples = view.task.split(stored);
    if (examples.rows == 0) continue;
    const auto stream = StreamOf(memory, examples.file(), EventCursor::kBufferBytes);
    TimedNode src;
    for (NodeId dst = 0; stream->ReadValue(src) && stream->ReadValue(dst);) {
      if (src.node >= view.src.count || dst >= view.dst.count) FailOutOfRange(examples.file());
      Split split = stored;
      if (stored == Split::kTrain && src.time >= valid_from)
        split = src.time >= test_from ? Split::kTest : Split::kValid;
      add(src.time, src.node, dst, static_cast<uint32_t>(split));
      if (view.edges.undirected && dst != src.node)
        add(src.time, dst, src.node, static_cast<uint32_t>(split));
    }
  }
}

void AddEdgesAsEvents(BufferManager& memory, const LinkView& view, const EventSink& add) {
  for (const EdgeSegment& segment : view.edges.segments) {
    for (EdgeCursor edges(memory, segment, kLeastStreamBuffer); edges.Next();) {
      const TypedEdge& edge = edges.edge();
      if (edge.src >= view.src.count || edge.dst >= view.dst.count)
        FailOutOfRange(segment.neighbours.file());
      add(edge.time, edge.src, edge.dst, Event::kNoSplit);
    }
  }
}

}  // namespace

uint64_t EventLog::Footprint(const LinkView& view) { return ChargeFor<uint64_t>(view.src.count); }

uint64_t EventLog::WritingFootprint(const LinkView& view) {
  const auto times = [](const NodeSet& set) {
    return set.time_column.empty() ? 0 : ChargeFor<Time>(set.count);
  };
  return MiB(8) + times(view.src) + times(view.dst);
}

uint64_t EventLog::MostContactBytes(const LinkView& view) {
  return (view.two_types() ? 1 : 2) * MostEvents(view) * sizeof(Contact);
}

uint64_t EventLog::ScratchBytes(const LinkView& view) {
  const uint64_t contacts = MostContactBytes(view);
  return BlockFile::BytesOnDisk((MostEvents(view) * sizeof(Event)) + contacts) +
         SortScratchBytes(contacts, MiB(4));
}

EventLog::EventLog(const Resources& resources, const LinkView& view, const EventSplits& splits)
    : view_(view) {
  if (view.src.count > kMostEventSources || view.dst.count > kMostEventDestinations) {
    Fail(ErrorKind::kUsage,
         "\"{}\" leads from {} nodes to {}, and links in time take up to 2^32 and 2^30",
         view.edges.name, view.src.count, view.dst.count);
  }
  first_contacts_ = resources.memory.AllocateArray<uint64_t>(view.src.count, "links in time");
  WriteEvents(resources, splits);
  WriteContacts(resources);
}

void EventLog::WriteEvents(const Resources& resources, const EventSplits& splits) {
  const Array<Time> of_sources = TimesOfType(resources.memory, view_.src);
  const Array<Time> of_destinations = TimesOfType(resources.memory, view_.dst);
  ExternalSorter<WideKey> sorter(resources, EventSortBytes(resources.memory), MostEvents(view_));
  const auto add = [&](Time time, NodeId src, NodeId dst, uint32_t split) {
    if (of_sources.size() > 0) time = std::max(time, of_sources[src]);
    if (of_destinations.size() > 0) time = std::max(time, of_destinations[dst]);
    sorter.Add(KeyOfEvent(time, src, dst, split));
  };
  AddLinksOfSplits(resources.memory, view_, splits, add);
  AddEdgesAsEvents(resources.memory, view_, add);
  BlockFileWriter writer(resources, EventCursor::kBufferBytes);
  WideKey link = 0;
  uint64_t unmatched = 0;  // How often the splits have `link`, less its edges so far.
  sorter.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      if (std::exchange(link, key / 4) != key / 4) unmatched = 0;
      Event event = EventOfKey(key);
      if (event.split == Event::kNoSplit && unmatched > 0) {
        --unmatched;
        continue;
      }
      if (event.split != Event::kNoSplit) {
        ++unmatched;
        if (!event.In(Split::kTrain) && event.time <= splits.left_out_until) {
          ++left_out_.at(event.split);
          event.split = Event::kNoSplit;
        } else {
          ++counts_.at(event.split);
          TimeSpan& span = spans_.at(event.split);
          span = {std::min(span.first, event.time), event.time};
        }
      }
      end_ = event.time + 1;
      writer.AppendValue(event);
    }
    resources.monitor.Report(
        {"sorting links", "links", writer.bytes() / sizeof(Event), MostEvents(view_)});
  });
  events_ = writer.FinishAndOpen();
}

void EventLog::WriteContacts(const Resources& resources) {
  ExternalSorter<WideKey> sorter(resources, EventSortBytes(resources.memory),
                                 MostContactBytes(view_) / sizeof(Contact));
  const auto add = [&](uint32_t node, Time time, uint32_t partner, uint32_t incoming) {
    sorter.Add((WideKey{node} << 96) | (WideKey{OrderedInteger(time)} << 32) | (partner << 1) |
               incoming);
  };
  EventCursor events(resources.memory, *this);
  while (const std::optional<Event> event = events.NextBefore(kEndOfTime)) {
    add(event->src, event->time, event->dst, 0);
    if (has_incoming()) add(event->dst, event->time, event->src, 1);
  }
  BlockFileWriter writer(resources, EventCursor::kBufferBytes);
  uint64_t started = 0;  // The nodes whose first contact is known.
  uint64_t written = 0;
  sorter.Finish([&](std::span<const WideKey> keys) {
    for (const WideKey key : keys) {
      while (started <= key >> 96) first_contacts_[started++] = written;
      const auto low = static_cast<uint32_t>(key);
      writer.AppendValue(
          Contact{IntegerOfOrdered(static_cast<uint64_t>(key >> 32)), low >> 1, low % 2});
      ++written;
    }
    resources.monitor.CheckStop();
  });
  std::ranges::fill(first_contacts_.span().subspan(started), written);
  contacts_ = writer.FinishAndOpen();
}

}  // namespace sluice
