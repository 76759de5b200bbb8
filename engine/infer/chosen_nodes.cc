#include "engine/infer/chosen_nodes.h"

#include <algorithm>

#include "engine/link/task_links.h"
#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/ids/id_order.h"
#include "storage/import/node_list.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

// A scratch file of the distinct sources of a split's links. Both ends of an undirected link within
// one type are sources.
std::unique_ptr<BlockFile> SourcesOfSplit(const VectorJob& job, Split split) {
  const LinkView& view = *job.dataset.link_view();
  if (view.task.split(split).rows == 0) {
    Fail(ErrorKind::kInput, "{}: its task \"{}\" has no {} links; list the nodes with --nodes",
         job.dataset.folder().string(), view.task.info.name, Name(split));
  }
  ExternalSorter<uint64_t> sorter(job.resources, MiB(4), 2 * view.task.split(split).rows);
  LinksOfTask(job.resources.memory, job.dataset, split)([&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      sorter.Add(link.src);
      if (view.edges.undirected) sorter.Add(link.dst);
    }
  });
  BlockFileWriter writer(job.resources, kLeastStreamBuffer);
  NodeId last = kNoNode;
  sorter.Finish([&](std::span<const NodeId> nodes) {
    for (const NodeId node : nodes) {
      if (std::exchange(last, node) != node) writer.AppendValue(node);
    }
  });
  return writer.FinishAndOpen();
}

}  // namespace

ChosenType::ChosenType(const VectorJob& job) : set(&job.dataset.nodes()) {
  const LinkView* const view = job.dataset.link_view();
  if (view == nullptr) return;
  const std::string& type = job.options.type;
  set = &view->src;
  if (type.empty() || type == view->src.name) return;
  if (type != view->dst.name) {
    Fail(ErrorKind::kUsage, "--type is {}, but the run has vectors only for {}{}", Quote(type),
         view->src.name, view->two_types() ? " and " + view->dst.name : "");
  }
  if (job.options.split) {
    Fail(ErrorKind::kUsage,
         "a split has only \"{}\"; list the \"{}\" with --nodes, or leave it out", set->name, type);
  }
  set = &view->dst;
  end = Side::kDst;
  first = view->first_dst;
}

ChosenNodes::ChosenNodes(const VectorJob& job) {
  const PredictOptions& options = job.options;
  const ChosenType type(job);
  const bool is_view = job.dataset.link_view() != nullptr;
  const BlockFile* file = nullptr;
  if (options.split && is_view) {
    listed_ = SourcesOfSplit(job, *options.split);
  } else if (options.split) {
    if (SplitSize(job.dataset.info(), *options.split) == 0) {
      Fail(ErrorKind::kInput, "{}: has no {} nodes; list the nodes with --nodes",
           job.dataset.folder().string(), Name(*options.split));
    }
    file = &job.dataset.split(*options.split).file();
    id_bytes_ = job.dataset.id_bytes();
  } else if (!options.nodes.empty()) {
    listed_ = is_view ? ReadEndList(job.resources, job.dataset, options.nodes, options.read_nodes,
                                    type.end)
                      : ReadNodeList(job.resources, job.dataset, options.nodes, options.read_nodes);
    if (listed_->bytes() == 0)
      Fail(ErrorKind::kInput, "{}: lists no nodes", options.nodes.string());
  }
  if (listed_) file = listed_.get();
  left_ = {type.first, type.first + type.set->count};
  size_ = file == nullptr ? left_.size() : file->bytes() / id_bytes_;
  if (file != nullptr) stream_ = StreamOf(job.resources.memory, *file, KiB(256));
}

std::span<NodeId> ChosenNodes::Next(std::span<NodeId> out) {
  if (stream_) return ReadIds(*stream_, id_bytes_, out);
  out = out.first(std::min<uint64_t>(out.size(), left_.size()));
  for (NodeId& node : out) node = left_.begin++;
  return out;
}

}  // namespace sluice
