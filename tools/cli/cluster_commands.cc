// The commands that set up and watch servers.
#include <algorithm>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

void ParseShard(std::string_view text, ServeOptions& options) {
  const size_t slash = std::min(text.find('/'), text.size());
  try {
    options.shard = ParseNumber<uint32_t>(text.substr(0, slash));
    options.shards = ParseNumber<uint32_t>(text.substr(std::min(slash + 1, text.size())));
  } catch (const Error&) {
    options.shards = 0;
  }
  if (options.shards == 0) throw Error(ErrorKind::kUsage, "is not a shard such as 0/4");
}

}  // namespace

Result Shard(Invocation& invocation) {
  Path dataset;
  ShardOptions options;
  Flags& flags = invocation.flags();
  flags.Section("Shards");
  flags.File("DATASET", dataset, "From `sluice import` or `sluice partition --out`");
  flags.Require("DATASET");
  flags.Value("--shards", "N", "One for each feature server",
              [&](const std::string& text) { options.shards = ParseNumber<uint32_t>(text); });
  flags.Require("--shards");
  flags.File("--out", options.out, "Gets `graph` for the trainers, and `shard-I` for each server");
  flags.Require("--out");
  flags.Switch("--force", options.force, "Replace the shards in --out");
  flags.Switch("--dry-run", options.dry_run, "Print the sizes, and write nothing");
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
  std::optional<Role> role;
  Flags& flags = invocation.flags();
  flags.Section("Server");
  flags.File("DATASET", dataset, "A data set, or for features a shard from `sluice shard`");
  flags.Require("DATASET");
  flags.Choice("--role", role, {Role::kFeatures, Role::kBatches, Role::kTable},
               "Send feature rows; or sample and gather whole batches; or hold a learned table");
  flags.Require("--role");
  flags.Value("--shard", "I/N", "Of the features or the table, from 0 [what DATASET holds]",
              [&](const std::string& text) { ParseShard(text, options); });
  flags.File("--out", options.out, "Where a table server keeps its shard [table-I-of-N]");
  flags.Choice("--hold", options.hold, {Hold::kGraph, Hold::kParts},
               "What a batch server keeps; parts are for --strategy partition");
  flags.Value(
      "--listen", "HOST:PORT", "Port 0 takes a free one; any host but loopback needs a token",
      [&](const std::string& text) { options.listen = text; }, options.listen);
  flags.Number("--max-connections", options.max_connections, "Each trainer or rank makes one");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and do not listen");
  invocation.AddNetworkFlags(/*listens=*/true);
  Engine& engine = invocation.Start();
  options.role = role.value_or(options.role);
  // Alone on its line, so that it can be added to a list of servers.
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
  Flags& flags = invocation.flags();
  flags.Value("ADDRESS", "HOST:PORT", "As `sluice serve` printed it",
              [&](const std::string& text) { address = text; });
  flags.Require("ADDRESS");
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
