#include "engine/run/learned_ids.h"

#include <algorithm>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/format/checksum.h"
#include "storage/ids/id_lookup.h"

namespace sluice {
namespace {

std::vector<const NodeSet*> TypesOf(const Graph& graph) {
  const LinkView& view = *graph.link_view();
  if (!view.two_types()) return {&view.src};
  return {&view.src, &view.dst};
}

}  // namespace

std::string DigestOfIds(const Resources& resources, const NodeSet& set, uint64_t count) {
  const auto buffer = resources.memory.AllocateArray<NodeId>(kIdsInOneDigestStep, "ids");
  IdLookup lookup(resources, set, buffer.size());
  uint64_t hash = 0;
  for (NodeId first = 0; first < count; first += buffer.size()) {
    const std::span<NodeId> nodes = buffer.span().first(std::min(buffer.size(), count - first));
    std::iota(nodes.begin(), nodes.end(), first);
    lookup.Lookup(nodes, [&](size_t, std::span<const std::string_view> ids) {
      for (const std::string_view id : ids) hash = Hash(std::as_bytes(std::span(id)), hash);
    });
  }
  return HexDigest(hash);
}

std::vector<LearnedIds> LearnedIdsOf(const Resources& resources, const Graph& view) {
  std::vector<LearnedIds> learned;
  for (const NodeSet* set : TypesOf(view))
    learned.push_back({set->name, set->count, DigestOfIds(resources, *set, set->count)});
  return learned;
}

std::vector<RowMove> MovesInto(const Resources& resources, const Graph& view,
                               const std::vector<LearnedIds>& learned, const Path& run) {
  const std::vector<const NodeSet*> types = TypesOf(view);
  if (!std::ranges::equal(types, learned, {}, &NodeSet::name, &LearnedIds::type)) {
    Fail(ErrorKind::kInput,
         "{}: was not trained on links between the types of \"{}\"; name a run of that task",
         run.string(), view.link_view()->task.info.name);
  }
  std::vector<RowMove> moves;
  RowMove next;
  for (size_t i = 0; i < types.size(); ++i) {
    const NodeSet& set = *types[i];
    const auto& [type, count, digest] = learned[i];
    if (set.count < count || DigestOfIds(resources, set, count) != digest) {
      Fail(ErrorKind::kInput,
           "{}: has other \"{}\" than those that {} has vectors for; add new rows to the run's own "
           "data set with `sluice append`, or train anew",
           view.folder().string(), type, run.string());
    }
    next.from = {next.from.end, next.from.end + count};
    moves.push_back(next);
    next.to += set.count;
  }
  return moves;
}

}  // namespace sluice
