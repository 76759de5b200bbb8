#include "engine/serve/serve.h"

#include <optional>

#include "engine/serve/sample_service.h"
#include "engine/serve/serve_options.h"
#include "engine/serve/server_plan.h"
#include "engine/serve/table_service.h"
#include "engine/train/job_parts.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

// Fills in the shard, from the folder if need be.
ServeOptions ResolveDefaults(ServeOptions options, const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const std::string folder = dataset.folder().string();
  if (options.role == Role::kFeatures && info.feature_dim == 0) {
    Fail(ErrorKind::kInput, "{}: has no features to serve; import it with --features", folder);
  }
  if (options.hold == Hold::kParts && info.feature_dim == 0) {
    Fail(ErrorKind::kUsage, "{}: has no features, which --hold parts needs", folder);
  }
  if (options.hold == Hold::kParts && info.parts == 0) {
    Fail(ErrorKind::kUsage,
         "{}: has no parts for --hold parts; make them with `sluice partition --out`", folder);
  }
  const bool cut = info.portion == Portion::kRows;
  if (options.shards == 0) {
    options.shard = cut ? info.shard : 0;
    options.shards = cut ? info.shards : 1;
  }
  if (options.shard >= options.shards || options.shards > kMaxShards) {
    Fail(ErrorKind::kUsage,
         "--shard is {}/{}, but must be I/N with I from 0 to N - 1, and N at most {}",
         options.shard, options.shards, kMaxShards);
  }
  if (cut && (options.shard != info.shard || options.shards != info.shards)) {
    Fail(ErrorKind::kUsage, "{}: holds shard {}/{}, but --shard is {}/{}; drop the flag", folder,
         info.shard, info.shards, options.shard, options.shards);
  }
  return options;
}

// A limit above `now`, in whole MiB, at which room(limit) is at least `bytes`. The room drops
// wherever the plan buys something else, so it must also do for the few MiB more that a suggested
// budget has.
uint64_t LimitThatGives(uint64_t bytes, uint64_t now,
                        const std::function<uint64_t(uint64_t)>& room) {
  constexpr uint64_t kMostLimit = GiB(1 << 16);
  const auto suffices = [&](uint64_t limit) {
    for (uint64_t more = 0; more <= MiB(4); more += KiB(64)) {
      if (room(limit + more) < bytes) return false;
    }
    return true;
  };
  uint64_t limit = RoundUp(now, MiB(1));
  while (limit < kMostLimit && !suffices(limit)) limit += RoundUp(limit / 16, MiB(1));
  return limit;
}

ServeReport ServeTable(const Resources& resources, const Graph& dataset,
                       const ServeOptions& options, const NetworkOptions& network) {
  TableService table(resources, options);
  if (!options.dry_run) {
    table.Start();
    Listen(options, network,
           {.welcome = {options.role, options.shard, options.shards, table.request_bytes()},
            .dataset_digest = dataset.info().digest,
            .table = std::bind_front(&TableService::Answer, &table),
            .add_counters = std::bind_front(&TableService::AddCounters, &table)},
           resources.monitor);
  }
  return {table.minimum_memory()};
}

}  // namespace

ServeReport Serve(const Resources& resources, const Path& dataset_folder, const ServeOptions& given,
                  const NetworkOptions& network) {
  CheckRows(given);
  CheckListening(given, network);
  // A table needs only the data set's digest, which any portion has.
  Portion enough = given.role == Role::kFeatures ? Portion::kRows : Portion::kWhole;
  if (given.role == Role::kTable) enough = ReadDatasetInfo(resources.fs, dataset_folder).portion;
  const Graph dataset(resources, dataset_folder, enough);
  if (given.role != Role::kBatches)
    RefuseTyped(dataset, fmt::format("`sluice serve --role {}`", Name(given.role)));
  if (given.hold == Hold::kParts) RefuseTyped(dataset, "--hold parts");
  const ServeOptions options = ResolveDefaults(given, dataset);
  if (options.role == Role::kTable) return ServeTable(resources, dataset, options, network);
  // Planning needs these, and must give its figure however small the budget is.
  BufferManager layout(ShardMap::Footprint(dataset.info()) +
                       JobParts::Footprint(dataset.info().parts));
  const ShardMap map(layout, dataset, options.shards);
  std::optional<StoredParts> stored;
  if (options.hold == Hold::kParts) stored.emplace(layout, dataset);
  const bool has_rows = dataset.info().feature_dim > 0;
  const uint64_t rows = has_rows ? map.RowsOf(options.shard) : 0;
  const uint64_t part_bytes = stored ? HeldParts::Footprint(dataset, *stored) : 0;
  const auto plan_within = [&](BufferManager& memory) {
    return ServerPlan(
        {resources.fs, memory, resources.pool, resources.scratch, resources.monitor, resources.io},
        dataset, options, rows, part_bytes);
  };
  const ServerPlan plan = plan_within(resources.memory);
  const uint64_t overhead = resources.memory.BudgetFor(0);
  // `room` gives the bytes that a plan has for one of the services.
  const auto advice_for = [&](uint64_t (*room)(const ServerPlan&)) -> BudgetAdvice {
    return [&, room](uint64_t bytes) {
      return overhead + LimitThatGives(bytes, resources.memory.limit(), [&](uint64_t limit) {
               BufferManager memory(limit);
               return room(plan_within(memory));
             });
    };
  };
  const ServeReport report{plan.minimum_memory, rows, plan.kept_rows};
  if (options.dry_run) return report;

  const Reservation connections = resources.memory.Reserve(plan.connection_bytes, "connections");
  ScannerPool scanners(resources, plan.scanners, plan.scan, plan.caching);
  const RowStore store(dataset, map, options.shard, plan.kept_rows, scanners);
  const auto parts =
      stored ? std::make_unique<HeldParts>(dataset, *stored, scanners, plan.parts) : nullptr;
  RowService row_service(
      resources, store, parts.get(), scanners, plan.calls,
      advice_for([](const ServerPlan& other) { return other.calls.slice_bytes; }));
  SampleService sample_service(
      resources, dataset, parts.get(), scanners, plan.sampling_bytes,
      advice_for([](const ServerPlan& other) { return other.sampling_bytes; }));
  Service service{
      .welcome = {.role = options.role,
                  .shard = options.shard,
                  .shards = options.shards,
                  .most_request_bytes = plan.calls.request_bytes,
                  .in_memory = dataset.typed() ? plan.caching == Caching::kAll
                                               : plan.kept_rows == rows || parts != nullptr,
                  .hold = options.hold},
      .dataset_digest = dataset.info().digest};
  if (has_rows) service.rows = std::bind_front(&RowService::Answer, &row_service);
  if (options.role == Role::kBatches)
    service.sample = std::bind_front(&SampleService::Answer, &sample_service);
  service.add_counters = [&](ServerStatus& status) {
    status.counters.insert(status.counters.end(), {{"rows_sent", row_service.rows_sent()},
                                                   {"sums_sent", row_service.sums_sent()},
                                                   {"batches_sent", sample_service.batches_sent()},
                                                   {"parts_paged", parts ? parts->paged() : 0},
                                                   {"rows", rows},
                                                   {"rows_in_memory", plan.kept_rows},
                                                   {"bytes_read", scanners.bytes_read()},
                                                   {"peak_rss_bytes", PeakResidentBytes()}});
  };
  Listen(options, network, service, resources.monitor);
  return report;
}

}  // namespace sluice
