#include "engine/infer/predict_typed.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "engine/infer/chosen_seeds.h"
#include "engine/infer/listed_pairs.h"
#include "engine/infer/sampled_inference.h"
#include "engine/infer/seed_list.h"
#include "storage/base/fail.h"
#include "storage/ids/id_finder.h"
#include "storage/open/open_results.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// The node type that `options` ask about.
NodeSetId WantedType(const Graph& graph, NodeSetId labelled, const PredictOptions& options) {
  const std::string& own = graph.nodes(labelled).name;
  if (options.type.empty() || options.type == own) return labelled;
  const auto names = graph.node_sets() | std::views::transform(&NodeSet::name);
  const auto found = std::ranges::find(names, options.type);
  if (found == names.end()) {
    Fail(ErrorKind::kUsage, "--type is {}, but the node types of {} are: {}", Quote(options.type),
         graph.folder().string(), fmt::join(names, ", "));
  }
  if (!options.embeddings) {
    Fail(ErrorKind::kUsage, "the run predicts labels of \"{}\"; \"{}\" have only --embeddings", own,
         options.type);
  }
  if (options.split) {
    Fail(ErrorKind::kUsage,
         "a split has only \"{}\"; list the \"{}\" with --nodes, or leave it out", own,
         options.type);
  }
  return found - names.begin();
}

void CheckChoiceOfPairs(const NodeSet& set, const PredictionTime& time,
                        const PredictOptions& options) {
  const bool listed = !options.pairs.empty();
  RefuseIf(listed && (set.pairs_of.empty() || options.split || !options.nodes.empty()),
           "--pairs does not combine with --split, --nodes or --type");
  RefuseIf(!set.pairs_of.empty() && !options.nodes.empty(),
           "the run labels edges; list them with --pairs, and not with --nodes");
  if (listed && !options.time_column.empty()) time.RequireTimes("--time-column");
}

void NoteShallowVectors(const Resources& resources, const TypedRun& run, const TypedNetwork& model,
                        const NodeSet& set) {
  const size_t hops = run.sampling().hops();
  if (model.layers() == hops) return;
  resources.monitor.Notice(fmt::format(
      "the model first meets \"{}\" in hop {} of {}, so their vectors are the output of {}",
      set.name, hops - model.layers(), hops,
      model.layers() == 0 ? "their encoder" : fmt::format("layer {}", model.layers())));
}

ResultTimes TimesOfResult(BufferManager& memory, const ChosenSeeds& seeds, const TimeStyle& style) {
  const Time unit = style.numbers ? style.unit : 0;
  return {.unit = unit,
          .whole = unit != 0 && seeds.AreMultiplesOf(memory, unit),
          .text = [style](Time time) { return FormatTime(time, style); }};
}

}  // namespace

PredictReport PredictTyped(const Resources& resources, const RunConfig& config,
                           const PredictOptions& options, const DeviceOpener& open_devices) {
  const Path& folder = config.options.out;
  const Graph stored = OpenTypedDataset(resources, config, options.dataset, options.other_edges);
  const TypedRun run = TypedRun::Open(resources, config, stored, options.fanout);
  const NodeSetId type = WantedType(stored, run.sampling().seeds, options);
  const PredictionTime time(config, run, stored, type);
  CheckChoiceOfPairs(stored.nodes(type), time, options);
  const bool listed = !options.pairs.empty();
  // A budget with no room to choose the seeds is refused by the plan, which needs them to give its
  // figure.
  const uint64_t list_bytes = listed ? ListedPairsFootprint(stored, type, resources.io) : 0;
  const uint64_t choosing_bytes = std::max(list_bytes, LeastSeedListMemory(stored.nodes(type)));
  BufferManager own(2 * choosing_bytes);
  const Resources choosing{
      resources.fs,      resources.memory.available() < choosing_bytes ? own : resources.memory,
      resources.pool,    resources.scratch,
      resources.monitor, resources.io};
  const Graph graph = listed ? WithListedPairs(choosing, stored, type, options) : stored;
  const NodeSet& set = graph.nodes(type);
  const TypedNetwork model(run, graph, type);
  NoteShallowVectors(resources, run, model, set);

  const Output wanted = options.embeddings ? Output::kEmbeddings : Output::kLogits;
  OutputSpec output({.path = options.out, .raw_text = options.raw_text}, set,
                    ReadRunSchema(resources, folder).schema,
                    OutputKindOf(options, config.label_kind), model.width(wanted),
                    ReadRunResults(resources.fs, folder).rare_class);
  if (!set.pairs_of.empty()) output.NameByEnds(graph, type);
  CheckResultFile(resources.fs, output.file, options.force);

  const ChosenSeeds seeds({choosing, config, options, graph, type, time});
  BatchSpec spec = seeds.spec();
  spec.typed = &model.sampling();
  spec.batch_size = options.batch_size.value_or(config.options.batch_size);
  spec.key = RunKeys(options.seed.value_or(config.options.seed)).Evaluation();

  // The vectors of a whole type are a table by node, which other programs look ids up in.
  const bool table_of_vectors =
      options.embeddings && !options.split && options.nodes.empty() && set.pairs_of.empty();
  if (spec.at != kEndOfTime && !table_of_vectors) {
    output.file.times = TimesOfResult(choosing.memory, seeds, time.style());
    CheckResultFile(resources.fs, output.file, options.force);
  }
  output.file.rows = spec.chosen.size();
  output.file.ids_are_rows = spec.seeds == nullptr && !output.file.times && set.pairs_of.empty() &&
                             IdKindOf(set) == IdKind::kRow && set.segments.front().ids.first == 0;

  const Devices devices = open_devices(resources);
  // Counting what the seeds have taken makes the plan's least budget enough to choose them, too.
  const uint64_t host_bytes =
      std::max({OutputWriter::Footprint(output, resources.io), seeds.least_memory(), list_bytes});
  const SampledInference inference({resources, graph, DeviceSpan(devices.list).first(1), spec,
                                    config.options.precision, wanted, host_bytes},
                                   model, /*shrinks=*/!options.batch_size);
  PredictReport report{.nodes = output.file.rows, .plan = inference.plan()};
  if (options.dry_run) return report;
  report.profile =
      WriteOutputs(resources, inference, ReadWeights(resources, config, model), output);
  devices.Record(resources.memory, report.profile);
  return report;
}

}  // namespace sluice
