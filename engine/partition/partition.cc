#include "engine/partition/partition.h"

#include <cmath>

#include "engine/partition/assignment_file.h"
#include "engine/partition/contract.h"
#include "engine/partition/method.h"
#include "engine/partition/multilevel.h"
#include "engine/partition/partition_options.h"
#include "engine/partition/quality.h"
#include "engine/partition/rebalance.h"
#include "engine/partition/stored_graph.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/publish.h"
#include "storage/import/node_list.h"
#include "storage/import/space.h"
#include "storage/io/paths.h"
#include "storage/open/open_results.h"
#include "storage/parts/rewrite.h"

namespace sluice {
namespace partition {
namespace {

constexpr uint64_t kMostNodes = uint64_t{1} << 31;
constexpr uint64_t kDefaultChunkEdges = 1'000'000;
// The memory for each part's load, name and queue.
constexpr uint64_t kBytesPerPart = 160;

void CheckOptions(const PartitionOptions& options, const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const std::string name = dataset.folder().string();
  if (info.nodes > kMostNodes || dataset.id_bytes() != sizeof(Node)) {
    Fail(ErrorKind::kInput, "{}: is above the limit of 2^31 nodes for partitioning", name);
  }
  CheckRows(options);
  if (options.method && !options.from.empty()) {
    Fail(ErrorKind::kUsage, "--method and --from both give the assignment; give one of them");
  }
  if (options.parts == 0 && options.from.empty()) {
    Fail(ErrorKind::kUsage, "--parts must be given, from 1 to the limit of {}", kMaxParts);
  }
  if (options.parts > info.nodes) {
    Fail(ErrorKind::kUsage, "--parts is {}, but {} has only {} nodes; ask for fewer parts",
         options.parts, name, info.nodes);
  }
  if (options.balance_train && info.train == 0) {
    Fail(ErrorKind::kUsage, "{}: has no training nodes; leave train out of --balance", name);
  }
  if (options.halo_rows && (options.out.empty() || info.feature_dim == 0)) {
    Fail(ErrorKind::kUsage, "--halo-rows needs --out, and a data set that has features");
  }
}

void CheckOutputs(FileSystem& fs, const PartitionOptions& options, const Graph& dataset) {
  if (!options.assignment.empty()) {
    CheckResultFile(fs, AssignmentSpec(dataset, options.assignment, 1), options.force);
  }
  if (options.out.empty()) return;
  if (!options.assignment.empty() && IsWithin(options.assignment, options.out)) {
    Fail(ErrorKind::kUsage,
         "--assignment is inside --out, which is written whole; put it beside it");
  }
  CheckFolderIsFree(fs, options.out, FolderKind::kDataset, options.force);
  RequireDiskSpace(fs, options.out, dataset.info().bytes);
}

// An assignment, and its figures.
struct Candidate {
  Saved parts;
  bool within = true;  // False if it was to be balanced, and some constraint could not be met.
  PartitionReport report;
};

class Partitioner {
 public:
  Partitioner(const Resources& resources, const Graph& dataset, const PartitionOptions& options,
              Grain grain)
      : resources_(resources),
        dataset_(dataset),
        info_(dataset.info()),
        options_(options),
        grain_(grain),
        method_(MethodOf(options.method.value_or(PartitionMethod::kMultilevel))),
        count_(options.parts) {}

  PartitionReport Run() {
    uint64_t for_reading = 0;
    if (!options_.from.empty()) {
      const uint64_t bytes =
          Bytes<Part>() + Bytes<bool>() + LeastNodeListMemory(dataset_, resources_.io);
      resources_.memory.Require(bytes, "reading an assignment");
      for_reading = resources_.memory.BudgetFor(bytes);
      const auto parts = resources_.memory.AllocateArray<Part>(info_.nodes, "the parts");
      const uint32_t limit = count_ > 0 ? count_ : std::min<uint64_t>(kMaxParts, info_.nodes);
      count_ = std::max(count_, ReadAssignment(resources_, dataset_, options_.from,
                                               options_.read_from, limit, parts.span()));
      if (!options_.dry_run) {
        BlockFileWriter writer(resources_, Job::kWriteBufferBytes);
        writer.AppendValues(parts.span());
        given_ = writer.FinishAndOpen();
      }
    }
    const Needs needs = NeedsFor(options_.chunk);
    resources_.memory.Require(needs.memory + needs.metis, "partitioning", SmallerChunk());
    report_ = {.parts = count_,
               .chunk_edges = PlannedSizes(options_.chunk).chunk_links / 2,
               .scratch_bytes = needs.scratch,
               .minimum_memory =
                   std::max(for_reading, resources_.memory.BudgetFor(needs.memory + needs.metis))};
    if (options_.dry_run) return report_;

    const Reservation reserved =
        resources_.memory.Reserve(needs.metis + (count_ * kBytesPerPart), "partitioning");
    const Array<Part> parts = Assign();
    if (!options_.out.empty()) {
      Rewrite(resources_, dataset_, parts.span(),
              {options_.out, count_, options_.halo_rows, options_.force});
    }
    report_.scratch_bytes = resources_.scratch.peak_bytes();
    return report_;
  }

 private:
  template <typename T>
  uint64_t Bytes() const {
    return ChargeFor<T>(info_.nodes);
  }
  ResultSpec Spec() const {
    ResultSpec spec = AssignmentSpec(dataset_, options_.assignment, count_);
    spec.raw_text = options_.raw_text;
    return spec;
  }

  bool RunsMethod() const { return options_.from.empty() && count_ > 1; }
  bool Refines() const { return options_.refine && count_ > 1; }
  // Whether the assignment is balanced even without --refine.
  bool Balances() const {
    return count_ > 1 && ((RunsMethod() && method_.keeps_balance) || options_.imbalance ||
                          options_.balance_edges || options_.balance_train);
  }
  bool ReadsEdges() const {
    return (RunsMethod() && method_.reads_edges) || Balances() || Refines();
  }

  Sizes SizesOf(uint64_t links, uint64_t max_degree, std::optional<double> chunk) const {
    const auto share = [&](double of) {
      return static_cast<uint64_t>(of * static_cast<double>(links) / 2);
    };
    const uint64_t edges =
        chunk ? share(*chunk) : std::max(kDefaultChunkEdges, share(method_.least_chunk));
    return {.nodes = info_.nodes,
            .links = links,
            .max_degree = max_degree,
            .chunk_links = 2 * std::max<uint64_t>(std::min(edges, links / 2), 1),
            .parts = count_,
            .constraints = BalanceOf(info_, options_, count_).constraints,
            .threads = resources_.pool.threads(),
            .grain = grain_};
  }

  // Bounds for the simple undirected graph, which may not have been made yet.
  Sizes PlannedSizes(std::optional<double> chunk) const {
    if (IsSimple(info_)) return SizesOf(info_.edges, info_.max_degree, chunk);
    return SizesOf(2 * info_.edges, std::max(info_.nodes, info_.max_degree), chunk);
  }

  // No file that is scanned has more than 8 bytes for each link, or 24 for each node.
  ScanShape Shape() const {
    ScanShape shape = ScanShape::Smallest((16 * info_.edges) + (24 * info_.nodes), resources_.io);
    shape.segments = 4;
    shape.checksum_pages = 8;
    return shape;
  }

  Needs NeedsFor(std::optional<double> chunk) const {
    const Sizes sizes = PlannedSizes(chunk);
    Needs needs{.memory = std::max(MeasureFootprint(sizes, info_), WeighFootprint(sizes)),
                .scratch = 4 * sizeof(Part) * sizes.nodes};
    const auto include = [&](const Needs& step) {
      needs = {std::max(needs.memory, step.memory), std::max(needs.metis, step.metis),
               std::max(needs.scratch, step.scratch)};
    };
    if (RunsMethod()) include(method_.needs(sizes));
    if (Refines()) include(ImproveNeeds(sizes));
    if (Balances() || Refines()) include({RebalanceFootprint(sizes), 0, RebalanceScratch(sizes)});
    if (!IsSimple(info_)) {
      include({SymmetriseFootprint(sizes), 0, sizes.links * sizeof(uint64_t)});
      needs.scratch += sizes.links * sizeof(Node);
    }
    if (sizes.constraints > 1) needs.scratch += sizes.nodes * sizes.weight_bits() / 8;
    if (!options_.assignment.empty()) {
      include({AssignmentFootprint(sizes, dataset_, Spec(), resources_.io)});
    }
    if (!options_.out.empty()) include({Bytes<Part>()});
    needs.memory += Shape().Footprint() + BlockFileWriter::Footprint(Job::kWriteBufferBytes);
    if (!options_.out.empty()) {
      include({Bytes<Part>() + LeastRewriteMemory(dataset_), 0, RewriteScratchBytes(dataset_)});
    }
    needs.memory += count_ * kBytesPerPart;
    return needs;
  }

  // The end of the message for a budget that is too small: the largest round share that would fit.
  std::string SmallerChunk() const {
    for (int digits = 2; digits <= 10; ++digits) {
      for (int leading = 99; leading >= 10; --leading) {
        const double share = leading / std::pow(10, digits);
        const Needs needs = NeedsFor(share);
        if (!resources_.memory.WillFit(needs.memory + needs.metis)) continue;
        return fmt::format(" or pass --chunk {:.{}f}", share, digits);
      }
    }
    return "";
  }

  Saved FirstAssignment(const Job& job, const Level& graph) {
    if (given_) return std::move(given_);
    if (RunsMethod()) return method_.run(job, graph);
    BlockFileWriter writer(resources_, Job::kWriteBufferBytes);
    for (uint64_t node = 0; node < info_.nodes; ++node) writer.AppendValue(Part{0});
    return writer.FinishAndOpen();
  }

  Candidate Measured(const Job& job, const Level& stored, Saved parts, bool within = true) const {
    Candidate candidate{std::move(parts), within, report_};
    Measure(job, dataset_, stored, candidate.parts, candidate.report);
    return candidate;
  }

  Candidate Balanced(const Job& job, const Level& stored, const Level& graph, Saved parts) const {
    Rebalanced result = Rebalance(job, graph, FillEmptyParts(job, std::move(parts)));
    return Measured(job, stored, std::move(result.parts), result.within);
  }

  // Refining can raise the reported cut in two ways: by balancing parts that were far from even,
  // and by counting once a pair of nodes that several stored edges join.
  Candidate NoWorseOnceRefined(const Job& job, const Level& stored, const Level& graph,
                               Candidate plain) const {
    Candidate refined = Balanced(job, stored, graph, Improve(job, graph, plain.parts));
    if (refined.report.cut <= plain.report.cut) return refined;
    const uint64_t largest =
        std::llround(plain.report.balance * static_cast<double>(info_.nodes) / count_);
    if (Balances() || largest <= job.balance.most[0]) {
      resources_.monitor.Notice("--refine found no lower cut, and has changed nothing");
      return plain;
    }
    resources_.monitor.Notice(
        "evening out the parts would raise the cut, so --refine has left them uneven; pass "
        "--imbalance 0.03 to balance them even so");
    Job loose = job;
    loose.balance.most[0] = largest;
    refined = Measured(job, stored, Improve(loose, graph, plain.parts));
    return refined.report.cut <= plain.report.cut ? refined : plain;
  }

  // Fills the report and writes --assignment. Returns the parts if there is an --out.
  Array<Part> Assign() {
    Scanner scanner(resources_, Shape(), Caching::kNever);
    uint64_t held = 0;
    Job job{resources_,
            scanner,
            PlannedSizes(options_.chunk),
            BalanceOf(info_, options_, count_),
            RandomKey(options_.seed),
            held};
    const Level stored = StoredLevel(job, dataset_);
    Level graph = stored;
    if (ReadsEdges() && !IsSimple(info_)) {
      graph = Symmetrise(job, stored);
      job.sizes = SizesOf(graph.links, graph.max_degree, options_.chunk);
    }
    graph.node_weights = WeighNodes(job, dataset_, options_, stored);

    Saved parts = FirstAssignment(job, graph);
    if (RunsMethod() && !Balances()) parts = FillEmptyParts(job, std::move(parts));
    Candidate result = Balances() ? Balanced(job, stored, graph, std::move(parts))
                                  : Measured(job, stored, std::move(parts));
    if (Refines()) result = NoWorseOnceRefined(job, stored, graph, std::move(result));
    const bool hub_too_heavy = options_.balance_edges && info_.max_degree > job.balance.most[1];
    if (Balances() && (!result.within || hub_too_heavy)) {
      resources_.monitor.Notice(
          "not every part is within the balance in edges or training nodes: a few nodes weigh too "
          "much for so many parts; try fewer --parts or a larger --imbalance");
    }
    report_ = result.report;
    report_.chunk_edges = job.sizes.chunk_links / 2;
    report_.most_edges_held = held / 2;
    report_.bytes_read = scanner.stats().bytes_read;
    if (!options_.assignment.empty()) WriteAssignment(job, dataset_, Spec(), result.parts);
    return options_.out.empty() ? Array<Part>() : job.Load<Part>(*result.parts);
  }

  const Resources& resources_;
  const Graph& dataset_;
  const DatasetInfo& info_;
  const PartitionOptions& options_;
  Grain grain_;
  Method method_;
  uint32_t count_;  // The number of parts.
  Saved given_;     // The assignment from --from.
  PartitionReport report_;
};

}  // namespace
}  // namespace partition

PartitionReport Partition(const Resources& resources, const Path& dataset,
                          const PartitionOptions& options) {
  return Partition(resources, dataset, options, {});
}

PartitionReport Partition(const Resources& resources, const Path& dataset,
                          const PartitionOptions& options, const partition::Grain& grain) {
  const Graph stored(resources, dataset);
  RefuseTyped(stored, "`sluice partition`");
  partition::CheckOptions(options, stored);
  partition::CheckOutputs(resources.fs, options, stored);
  return partition::Partitioner(resources, stored, options, grain).Run();
}

}  // namespace sluice
