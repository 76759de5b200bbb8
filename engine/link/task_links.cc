#include "engine/link/task_links.h"

#include <array>

#include "engine/sample/reverses.h"
#include "storage/dataset/edge_cursor.h"
#include "storage/dataset/link_view.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kTaskStreamBytes = KiB(128);

// Renumbers links as a view does, and hands them on many at a time.
class ViewLinks {
 public:
  ViewLinks(const LinkView& view, const TopologyJob::Sink& sink) : view_(view), sink_(sink) {}

  void Add(NodeId src, NodeId dst, const BlockFile& origin) {
    if (src >= view_.src.count || dst >= view_.dst.count) FailOutOfRange(origin);
    links_[count_++] = {src, view_.first_dst + dst};
    if (count_ == links_.size()) Flush();
  }

  void Flush() {
    if (count_ > 0) sink_(std::span(links_).first(std::exchange(count_, 0)));
  }

 private:
  const LinkView& view_;
  const TopologyJob::Sink& sink_;
  std::array<Edge, 1024> links_;
  size_t count_ = 0;
};

}  // namespace

LinkSource LinksOfTask(BufferManager& memory, const Graph& view, Split split) {
  return [&memory, &view, split](const TopologyJob::Sink& sink) {
    const Column& examples = view.link_view()->task.split(split);
    if (examples.rows == 0) return;
    ViewLinks links(*view.link_view(), sink);
    const auto stream = StreamOf(memory, examples.file(), kTaskStreamBytes);
    TimedNode src;
    for (NodeId dst = 0; stream->ReadValue(src) && stream->ReadValue(dst);)
      links.Add(src.node, dst, examples.file());
    links.Flush();
  };
}

LinkSource KnownLinksOfTask(BufferManager& memory, const Graph& view, std::optional<Split> split) {
  return [&memory, &view, split](const TopologyJob::Sink& sink) {
    LinksOfTask(memory, view, Split::kTrain)(sink);
    if (split == Split::kValid) return;
    LinksOfTask(memory, view, Split::kValid)(sink);
    if (split == Split::kTest) return;
    ViewLinks links(*view.link_view(), sink);
    for (const EdgeSegment& segment : view.link_view()->edges.segments) {
      for (EdgeCursor edges(memory, segment, kTaskStreamBytes); edges.Next();)
        links.Add(edges.edge().src, edges.edge().dst, segment.neighbours.file());
    }
    links.Flush();
  };
}

Graph WithTrainingLinks(const Resources& resources, const Graph& view, uint64_t spare) {
  return WithSortedEdges(resources, view,
                         {.rows = view.link_view()->task.info.train,
                          .add_reverse = view.info().undirected,
                          .produce = LinksOfTask(resources.memory, view, Split::kTrain)},
                         spare);
}

}  // namespace sluice
