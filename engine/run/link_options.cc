#include "engine/run/link_options.h"

#include <cmath>

#include "engine/nn/model.h"
#include "storage/base/limits.h"
#include "storage/input/read_options.h"

namespace sluice {
namespace {

// Below this, a float cannot tell the logits of like vectors apart.
constexpr double kLeastTemperature = 1e-4;
constexpr uint64_t kMostNegativesInBatch = 1 << 28;
constexpr int kMostContacts = 65'536;

void AddLossRows(OptionTable& table, LinkOptions& link, const Condition& links) {
  using enum Effect;
  const Condition only_dst{link.corrupt == Corrupt::kDst, "--corrupt dst"};
  table
      .Add("--links-per-draw", link.links_per_draw, kAnswer,
           "Links that share one draw of those; 0 is the whole batch")
      .GoesWith(links);
  table.Add("--corrupt", link.corrupt, kAnswer, "The ends that get negatives, and are ranked")
      .GoesWith(links);
  table
      .Add("--negatives-by", link.negatives_by, kAnswer,
           "Draw all alike, or by the training links into them")
      .GoesWith(only_dst);
  table
      .Add("--candidates", link.candidates, kSource,
           "A list of the only destinations to draw and rank")
      .GoesWith(only_dst);
  table.Add("--loss", link.loss, kAnswer, "A link among all its negatives, or against each in turn")
      .GoesWith(links);
  table
      .Add("--temperature", link.temperature, kAnswer,
           "The loss takes cosines, divided by this; 0 takes vectors as they are")
      .Must(link.temperature == 0 || link.temperature >= kLeastTemperature,
            fmt::format("0, or at least {}", kLeastTemperature))
      .GoesWith(links);
  table
      .Add("--length-power", link.length_power, kAnswer,
           "With a temperature: scored vectors have their lengths to this power; 0 is the cosine")
      .Within(0, 1)
      .GoesWith(links);
}

void CheckScoresBySource(const TrainOptions& options) {
  if (!GoesBySource(options.metric)) return;
  const LinkOptions& link = options.link;
  RefuseIf(!link.valid_negatives.empty() || !link.test_negatives.empty(),
           "--metric recall and ndcg rank among all destinations, so they take no "
           "--valid-negatives or --test-negatives; use --candidates");
  CheckFlag(link.hits <= kMaxTop, "--hits", link.hits,
            fmt::format("at most {} for --metric recall and ndcg", kMaxTop));
}

void CheckLoss(const TrainOptions& options) {
  const LinkOptions& link = options.link;
  const bool only_dst = link.corrupt == Corrupt::kDst;
  const bool dot = link.decoder == Decoder::kAuto || link.decoder == Decoder::kDot;
  RefuseIf(!dot && (only_dst || link.temperature > 0),
           "--corrupt dst and --temperature go with --decoder dot");
  const uint64_t draws =
      link.links_per_draw == 0 ? 1 : CeilDiv(options.batch_size, link.links_per_draw);
  RefuseIf(draws * link.negatives > kMostNegativesInBatch,
           "a batch would have over 2^28 negatives; raise --links-per-draw, or lower --negatives");
  RefuseIf(link.loss == RankingLoss::kBpr && options.strategy == Strategy::kPartition,
           "--loss bpr cannot allow for negatives from a step's own parts; use --strategy exact");
  const bool elsewhere =
      options.strategy != Strategy::kExact || !options.cluster.batch_servers.empty();
  RefuseIf(elsewhere &&
               (only_dst || link.links_per_draw > 0 || options.model.kind == ModelKind::kLightGcn),
           "--model lightgcn, --corrupt dst and --links-per-draw go with --strategy exact, and "
           "take no --batch-servers; a link task has them by default");
}

}  // namespace

void AddLinkRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  LinkOptions& link = options.link;
  const Condition links{options.task == Task::kLink, "--task link"};
  table.Section("With --task link (docs/recommend.md and docs/events.md have other defaults)");
  table
      .Add("--decoder", link.decoder, kAnswer,
           "How two vectors make a score; auto is distmult with relations, else dot")
      .GoesWith(links);
  table
      .Add("--negatives", link.negatives, kAnswer, "Nodes that a batch's links are told apart from")
      .Within(1, kMaxLinkNegatives)
      .GoesWith(links);
  AddLossRows(table, link, links);
  table
      .Add("--regularise", link.regularise, kAnswer,
           "The weight of the N3 penalty, or with lightgcn of L2")
      .NotNegative()
      .GoesWith(links);
  table
      .Add("--edge-split", link.split_ratio, kAnswer,
           "Shares for train, valid and test [the data set's own, or 0.9,0.05,0.05]")
      .GoesWith(links);
  table
      .Add("--valid-edges", link.valid, kSource,
           "Links to hold out instead: src, relation if any, dst")
      .SavedAs("valid")
      .GoesWith(links);
  table.Add("--test-edges", link.test, kSource, "Likewise").SavedAs("test").GoesWith(links);
  table
      .Add("--valid-negatives", link.valid_negatives, kSource,
           "Rank each link among those of these with its src")
      .GoesWith(links);
  table.Add("--test-negatives", link.test_negatives, kSource, "Likewise [among all nodes]")
      .GoesWith(links);
  table
      .Add("--shared-negatives", link.shared_negatives, kAnswer, "Rank each link among all of them")
      .GoesWith({!link.valid_negatives.empty() || !link.test_negatives.empty(),
                 "--valid-negatives or --test-negatives"});
  table
      .Add("--eval-links", link.eval_links, kAnswer,
           "The most links, or sources, of a split to rank among all nodes; 0 is all")
      .GoesWith(links);
  table.Add("--hits", link.hits, kAnswer, "The K of hits@K, recall@K and ndcg@K")
      .Positive()
      .GoesWith(links);
  table
      .Add("--given", link.given, kAnswer,
           "A link task's node type, or TYPE.COLUMN, whose vectors start as its table has them")
      .GoesWith(links);
  table
      .Add("--freeze", link.freeze, kAnswer,
           "A link task's node type whose vectors from --given or --init-from do not train")
      .GoesWith(links);
  table.Section("How files of links are read (all detected)");
  AddReadRows(table, {{"links", &link.read}}, kSetup);
}

void CheckLink(const TrainOptions& options) {
  const LinkOptions& link = options.link;
  const bool links = options.task == Task::kLink;
  const bool files = !link.valid.empty() || !link.test.empty();
  const bool of_links = options.metric == Metric::kMrr || options.metric == Metric::kHits ||
                        GoesBySource(options.metric);
  RefuseIf(!links && of_links, "--metric mrr and hits go with --task link, as do recall and ndcg");
  RefuseIf(links && !of_links && options.metric != Metric::kAuto,
           "--task link takes --metric mrr or hits, or recall or ndcg");
  RefuseIf(files && !link.split_ratio.empty(),
           "--edge-split does not combine with --valid-edges or --test-edges");
  RefuseIf(files && !options.cluster.batch_servers.empty(),
           "batch servers cannot see --valid-edges or --test-edges; use --edge-split, or hold the "
           "links out with `sluice import --triples`");
  const std::vector<double>& ratio = link.split_ratio;
  RefuseIf(
      !ratio.empty() && (ratio.size() != 3 || !(ratio[0] > 0 && ratio[1] >= 0 && ratio[2] >= 0) ||
                         std::abs(ratio[0] + ratio[1] + ratio[2] - 1) > 1e-6),
      "--edge-split must be three shares that add up to 1, the first above 0, such as "
      "0.9,0.05,0.05");
  CheckScoresBySource(options);
  CheckLoss(options);
}

void CheckHistory(const TrainOptions& options) {
  if (options.model.kind != ModelKind::kHistory) return;
  const auto refuse = [](bool given, std::string_view what) {
    if (given) Fail(ErrorKind::kUsage, "--model history takes no {}; drop it", what);
  };
  const ModelOptions& model = options.model;
  const LinkOptions& link = options.link;
  RefuseIf(model.fanout.size() != 1 || model.fanout[0] < 1 || model.fanout[0] > kMostContacts,
           "--model history takes one --fanout, from 1 to 65536: how many of a source's latest "
           "links it looks at");
  RefuseIf((uint64_t{link.negatives} + model.fanout[0] + 1) * options.batch_size > UINT32_MAX,
           "a batch would have over 2^32 negatives; lower --batch-size or --negatives");
  refuse(model.layer_norm || model.residual || model.experimental_layer,
         "--layer-norm, --residual or experimental layer");
  refuse(link.decoder != Decoder::kAuto && link.decoder != Decoder::kDot, "--decoder");
  refuse(link.loss != RankingLoss::kSoftmax, "--loss");
  refuse(link.temperature > 0 || link.length_power > 0, "--temperature or --length-power");
  refuse(link.regularise > 0, "--regularise");
  refuse(link.corrupt != Corrupt::kDst, "--corrupt");
  refuse(link.links_per_draw > 0, "--links-per-draw");
  refuse(link.negatives_by != NegativesBy::kUniform, "--negatives-by");
  refuse(!link.valid_negatives.empty() || !link.test_negatives.empty(),
         "--valid-negatives or --test-negatives");
  refuse(!link.given.empty() || !link.freeze.empty(), "--given or --freeze");
  refuse(options.table.memory || options.learned.optimiser != Optimiser::kAdagrad,
         "--table-memory or --optimiser");
  refuse(options.precision != Precision::kFp32, "--precision");
}

void CheckLightGcn(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  if (model.kind != ModelKind::kLightGcn) return;
  RefuseIf(options.task != Task::kLink,
           "--model lightgcn goes with --task link, or with a link task");
  RefuseIf(options.inputs == Inputs::kFeatures || options.inputs == Inputs::kBoth,
           "--model lightgcn has no weights to read features with; pass --inputs learned");
  RefuseIf(model.layer_norm || model.residual || model.experimental_layer,
           "--model lightgcn has no hidden layers, so drop --layer-norm, --residual and any "
           "experimental layer");
  RefuseIf(PropagatesOverGraph(model) && (options.table.memory || !options.table.servers.empty()),
           "--model lightgcn with every neighbour reads the whole table in each step; drop "
           "--table-memory and --table-servers, or sample with a --fanout such as 10,10");
}

}  // namespace sluice
