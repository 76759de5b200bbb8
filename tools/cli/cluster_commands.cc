// The commands that set up and watch servers.
#include <algorithm>

#include "tools/cli/commands.h"

namespace sluice::cli {

Result Shard(Invocation& invocation) {
  Path dataset;
  ShardOptions options;
  invocation.flags().Require(
      PathFlag("DATASET", dataset, "From `sluice import` or `sluice partition --out`"));
  invocation.flags().Add(FlagsOf(options));
  Engine& engine = invocation.Start();
  const ShardReport report = engine.Shard(engine.Open(dataset), options, invocation.hooks());

  Result result{.json = {{"shards", report.rows.size()},
                         {"rows", report.rows},
                         {"row_bytes", report.row_bytes},
                         {"graph_bytes", report.graph_bytes},
                         {"by_parts", report.by_parts},
                         {"minimum_memory", report.minimum_memory}}};
  result.Line("graph", FormatBytes(report.graph_bytes) + ", for each trainer");
  result.Line("shards", fmt::format("{} of up to {}, by {}", report.rows.size(),
                                    FormatBytes(std::ranges::max(report.rows) * report.row_bytes),
                                    report.by_parts ? "parts" : "stripes"));
  if (options.dry_run) {
    result.LeastMemory(report.minimum_memory);
  } else {
    result.Line("written to", options.out.string());
    invocation.AddCost(result);
  }
  return result;
}

Result Serve(Invocation& invocation) {
  Path dataset;
  ServeOptions options;
  invocation.flags().Require(
      PathFlag("DATASET", dataset, "A data set, or for features a shard from `sluice shard`"));
  invocation.flags().Add(FlagsOf(options));
  invocation.AddNetworkFlags(/*listens=*/true);
  Engine& engine = invocation.Start();
  // The address is alone on its line, so that it can be added to a list of servers.
  options.listening = [&](const std::string& address) {
    invocation.Print({.json = {{"address", address}}, .text = address + "\n"});
  };
  const ServeReport report = engine.Serve(engine.Open(dataset), options, invocation.hooks());
  Result result{.json = {{"minimum_memory", report.minimum_memory},
                         {"rows", report.rows},
                         {"rows_in_memory", report.rows_in_memory}}};
  result.LeastMemory(report.minimum_memory);
  if (report.rows == 0) return result;
  result.Line("rows", fmt::format("{}, of which {} stay in memory", FormatCount(report.rows),
                                  FormatCount(report.rows_in_memory)));
  return result;
}

Result Status(Invocation& invocation) {
  std::string address;
  invocation.flags().Require({"ADDRESS", "HOST:PORT", "As `sluice serve` printed it",
                              [&](std::string_view text) { address = text; }});
  invocation.AddNetworkFlags(/*listens=*/false);
  const Engine& engine = invocation.Start();
  const ServerStatus status = engine.Status(address, invocation.hooks());
  Result result{.json = {{"health", status.health},
                         {"role", Name(status.role)},
                         {"shard", status.shard},
                         {"shards", status.shards},
                         {"dataset_digest", status.dataset_digest},
                         {"uptime_seconds", status.uptime_seconds}}};
  result.Line("health", status.health);
  result.Line("role",
              status.role == Role::kBatches
                  ? "batches"
                  : fmt::format("{}, shard {}/{}", Name(status.role), status.shard, status.shards));
  result.Line("data set", status.dataset_digest);
  result.Line("up for", FormatDuration(status.uptime_seconds));
  for (auto [name, value] : status.counters) {
    result.json["counters"][name] = value;
    std::ranges::replace(name, '_', ' ');
    result.Line(Printable(name),
                name.find("bytes") == std::string::npos ? FormatCount(value) : FormatBytes(value));
  }
  return result;
}

}  // namespace sluice::cli
