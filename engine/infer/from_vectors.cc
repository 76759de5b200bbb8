#include "engine/infer/from_vectors.h"

#include <algorithm>

#include "engine/infer/chosen_nodes.h"
#include "engine/infer/output.h"
#include "engine/infer/pair_output.h"
#include "engine/link/ranking.h"
#include "engine/link/task_links.h"
#include "engine/pipeline/plan.h"
#include "engine/run/options.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_finder.h"
#include "storage/import/node_list.h"
#include "storage/open/open_results.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kRowsBytes = MiB(4);
constexpr uint64_t kStreamBytes = KiB(256);
constexpr int kPlaceBits = 20;

// Throws unless the budgets have room for `host_bytes` and `device_bytes`, and for reading a list
// of nodes.
Plan Require(const VectorJob& job, uint64_t host_bytes, uint64_t device_bytes) {
  const BufferManager& memory = job.resources.memory;
  Plan plan{.passes = 1};
  if (job.encoder != nullptr) {
    host_bytes = std::max(host_bytes, job.encoder->host_bytes());
    device_bytes = std::max(device_bytes, job.encoder->device_bytes());
    plan.scratch_bytes = job.encoder->scratch_bytes();
    job.resources.scratch.Require(plan.scratch_bytes);
  }
  if (SharesBudget(job.device, job.resources)) {
    host_bytes += device_bytes;
  } else {
    job.device.memory().Require(device_bytes, "scoring");
    plan.minimum_device_memory = job.device.memory().BudgetFor(device_bytes);
  }
  host_bytes =
      std::max(host_bytes + MiB(4), LeastNodeListMemory(job.dataset, job.resources.io) + MiB(2));
  memory.Require(host_bytes, "predicting");
  plan.minimum_memory = memory.BudgetFor(host_bytes);
  return plan;
}

PredictReport WriteVectors(const VectorJob& job) {
  const Resources& resources = job.resources;
  const ChosenType type(job);
  const size_t dim = job.model.shape.dim;
  OutputSpec spec(
      {.path = job.options.out, .rows = type.set->count, .raw_text = job.options.raw_text},
      *type.set, job.schema, OutputKind::kEmbeddings, dim);
  CheckResultFile(resources.fs, spec.file, job.options.force);
  const ScanShape scan =
      ScanShape::Smallest(job.dataset.info().nodes * dim * sizeof(float), resources.io);
  const Plan plan = Require(
      job, OutputWriter::Footprint(spec, resources.io) + scan.Footprint() + (2 * kRowsBytes), 0);
  ChosenNodes chosen(job);
  spec.file.rows = chosen.size();
  spec.file.ids_are_rows = chosen.all() && IdKindOf(*type.set) == IdKind::kRow &&
                           type.set->segments.front().ids.first == 0;
  if (job.options.dry_run) return {chosen.size(), plan};

  const auto encoded = job.encoder == nullptr ? nullptr : job.encoder->Encode();
  const BlockFile& vectors = encoded ? *encoded : job.model.vectors;
  OutputWriter output(resources, spec);
  Scanner scanner(resources, scan, Caching::kNever);
  const size_t most =
      kRowsBytes / ((dim * sizeof(float)) + (2 * sizeof(NodeId)) + sizeof(uint32_t));
  const auto room = resources.memory.AllocateArray<NodeId>(2 * most, "nodes");
  const auto place_of = resources.memory.AllocateArray<uint32_t>(most, "nodes");
  const auto rows = resources.memory.AllocateArray<float>(most * dim, "vectors");
  for (uint64_t done = 0; done < chosen.size();) {
    const std::span<const NodeId> nodes = chosen.Next(room.span().first(most));
    const std::span<uint64_t> keys = room.span().subspan(most, nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) keys[i] = (nodes[i] << kPlaceBits) | i;
    SortKeys(keys);
    GatherRows(scanner, vectors, dim * sizeof(float), dim * sizeof(float),
               std::array{RowList{keys, rows.data(), kPlaceBits}});
    for (size_t i = 0; i < keys.size(); ++i) place_of[keys[i] % (1 << kPlaceBits)] = i;
    output.Write(nodes.size(), [&](size_t i) {
      return OutputWriter::Row{nodes[i] - type.first, &rows[place_of[i] * dim]};
    });
    resources.monitor.Report({"writing", "nodes", done += nodes.size(), chosen.size()});
  }
  output.Commit();
  return {chosen.size(), plan};
}

// The links that --top leaves out.
void ScanKnownLinks(const VectorJob& job, const TopologyJob::Sink& sink) {
  if (job.options.keep_known) return;
  if (job.dataset.link_view() == nullptr) {
    const bool typed = job.model.shape.relations > 0;
    ScanEdges(job.resources, job.dataset, typed ? EdgeValue::kRelation : EdgeValue::kNone, sink);
    return;
  }
  KnownLinksOfTask(job.resources.memory, job.dataset, job.options.split)(sink);
}

// Appends the best targets of each of `asked`.
void FindBest(const VectorJob& job, const LinkModel& model, LinkScorer& scorer,
              std::span<const Edge> asked, BlockFileWriter& found) {
  const auto known = [&](const TopologyJob::Sink& sink) { ScanKnownLinks(job, sink); };
  std::vector<Query> queries;
  for (const Edge& link : asked) queries.push_back(QueryOf(model, link));
  scorer.Ask(queries);
  scorer.FindBest(known, [&](size_t i, std::span<const portable::Candidate> best) {
    for (const auto& [node, score] : best)
      found.AppendValue(FoundLink{{asked[i].src, node, asked[i].value}, score});
  });
}

// Returns the queries, as a scratch file of links whose dst is unused.
std::unique_ptr<BlockFile> ReadQueries(const VectorJob& job) {
  const PredictOptions& options = job.options;
  if (job.model.shape.relations > 0) {
    RefuseIf(options.nodes.empty(),
             "edges have relations, so --top needs --nodes, a table of src and relation");
    return ReadLinkList(job.resources, job.dataset, options.nodes, options.read_nodes,
                        {.relation = true, .dst = false});
  }
  ChosenNodes chosen(job);
  BlockFileWriter writer(job.resources, kStreamBytes);
  for (NodeId node = 0; !chosen.Next({&node, 1}).empty();)
    AppendLink(writer, job.dataset.id_bytes(), {node, node});
  return writer.FinishAndOpen();
}

// Returns a scratch file of every query's best targets. A query may have fewer than are wanted, and
// the output must know its size before it is written.
std::unique_ptr<BlockFile> FindAllBest(const VectorJob& job, LinkModel model,
                                       const BlockFile& asked, uint64_t count) {
  const std::unique_ptr<Sides> sides = Sides::Of(job.resources, job.dataset);
  model.sides = sides.get();
  const auto candidates = Candidates::Read(job.resources, job.dataset, job.options.candidates,
                                           job.options.read_nodes, Opposite(ChosenType(job).end));
  model.candidates = candidates.get();
  const auto scorer =
      LinkScorer::Open(job.resources, job.device, model,
                       LinkScorer::GroupForBest(job.device, model.shape, job.options.top));
  uint64_t untrained = 0;
  BlockFileWriter found(job.resources, kStreamBytes);
  std::vector<Edge> waiting;
  uint64_t done = 0;
  ScanLinks(job.resources.memory, job.dataset, asked, [&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      waiting.push_back(link);
      if (++done < count && waiting.size() < scorer->most_queries()) continue;
      FindBest(job, model, *scorer, waiting, found);
      untrained += scorer->untrained_anchors();
      waiting.clear();
      job.resources.monitor.Report({"ranking", "nodes", done, count});
    }
  });
  if (untrained > 0) {
    job.resources.monitor.Notice(fmt::format(
        "{} of the {} nodes get no targets: the run had no edge to learn their vectors from",
        untrained, count));
  }
  return found.FinishAndOpen();
}

PredictReport WritePairs(const VectorJob& job) {
  const Resources& resources = job.resources;
  const PredictOptions& options = job.options;
  const LinkShape& shape = job.model.shape;
  ResultSpec spec =
      PairWriter::SpecOf({.path = options.out, .rows = UINT16_MAX, .raw_text = options.raw_text},
                         job.dataset, job.schema);
  if (shape.relations == 0) spec.labels.clear();
  CheckResultFile(resources.fs, spec, options.force);
  const Plan plan =
      Require(job,
              LinkScorer::HostFootprint(shape, job.dataset.info().nodes, resources.io) +
                  PairWriter::Footprint(spec, job.dataset, resources.io) + LinkScorer::kHeapsBytes +
                  Sides::Footprint(job.dataset) + Candidates::Footprint(job.dataset),
              LinkScorer::DeviceFootprint(job.device, shape, options.top));
  const auto asked = options.top > 0
                         ? ReadQueries(job)
                         : ReadLinkList(resources, job.dataset, options.pairs, options.read_nodes,
                                        {.relation = shape.relations > 0});
  const uint64_t count = spec.rows = asked->bytes() / 3 / job.dataset.id_bytes();
  if (options.dry_run) return {count, plan};

  const auto encoded = job.encoder == nullptr ? nullptr : job.encoder->Encode();
  const LinkModel model{encoded ? *encoded : job.model.vectors, shape, job.model.relations,
                        job.model.cosine};
  if (options.top > 0) {
    WriteFoundLinks(resources, spec, job.dataset, *FindAllBest(job, model, *asked, count));
    return {count, plan};
  }
  PairWriter output(resources, spec, job.dataset);
  const auto scorer =
      LinkScorer::Open(resources, job.device, model, {LinkScorer::MostQueries(shape)});
  uint64_t done = 0;
  ScoreLinks(LinksIn(resources.memory, job.dataset, asked.get()), shape, /*backwards=*/false,
             *scorer, [&](std::span<const Edge> links, std::span<const float> scores) {
               for (size_t i = 0; i < links.size(); ++i) output.Write(links[i], scores[i]);
               resources.monitor.Report({"scoring", "pairs", done += links.size(), count});
             });
  output.Commit();
  return {count, plan};
}

}  // namespace

void CheckVectorOptions(const PredictOptions& options) {
  const bool pairs = !options.pairs.empty();
  const std::array wanted = {pairs, options.top > 0, options.embeddings};
  RefuseIf(std::ranges::count(wanted, true) != 1 || options.scores,
           "this run has a vector for each node and no labels; give one of --pairs, --top and "
           "--embeddings");
  RefuseIf(!options.fanout.empty() || options.batch_size || options.seed,
           "this run has kept its nodes' vectors, so it takes no --fanout, --batch-size or --seed");
  RefuseIf(pairs && (options.split || !options.nodes.empty()),
           "--pairs does not combine with --split or --nodes");
  RefuseIf(pairs && !options.type.empty(), "--pairs has a src and a dst, so it takes no --type");
}

PredictReport PredictFromVectors(const VectorJob& job) {
  return job.options.embeddings ? WriteVectors(job) : WritePairs(job);
}

}  // namespace sluice
