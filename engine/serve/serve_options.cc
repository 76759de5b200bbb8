#include "engine/serve/serve_options.h"

#include "storage/base/limits.h"

namespace sluice {
namespace {

// Sets the shard from "I/N", and returns N.
uint32_t ShardFromText(std::string_view text, uint32_t& shard) try {
  const size_t slash = text.find('/');
  shard = FromText<uint32_t>(text.substr(0, slash));
  const auto shards = FromText<uint32_t>(slash == text.npos ? "" : text.substr(slash + 1));
  if (shards == 0) RejectText("");
  return shards;
} catch (const Error&) {
  RejectText("is not a shard such as 0/4");
}

}  // namespace

OptionTable OptionTableOf(ServeOptions& options) {
  using enum Effect;
  const Role role = options.role;
  OptionTable table;
  table.Section("Server");
  table
      .Add("--role", options.role, kSetup,
           "Send feature rows; or sample and gather whole batches; or hold a learned table")
      .Required();
  table
      .Add("--shard", options.shards, kSetup,
           "Of the features or the table, from 0 [what DATASET holds]", "I/N",
           [&options](std::string_view text) { return ShardFromText(text, options.shard); })
      .GoesWith({role != Role::kBatches, "--role features or table; a batch server has every row"});
  table.Add("--out", options.out, kSetup, "Where a table server keeps its shard [table-I-of-N]")
      .GoesWith({role == Role::kTable, "--role table; other servers write nothing"});
  table
      .Add("--hold", options.hold, kSetup,
           "What a batch server keeps; parts are for --strategy partition")
      .GoesWith({role == Role::kBatches, "--role batches"});
  table
      .Add("--listen", options.listen, kSetup,
           "Port 0 takes a free one; any host but loopback needs a token", "HOST:PORT",
           FromText<std::string>)
      .Shown(options.listen);
  table.Add("--max-connections", options.max_connections, kSetup, "Each trainer or rank makes one")
      .Within(1, kMaxConnections);
  table.Add("--dry-run", options.dry_run, kSetup, "Print the plan, and do not listen");
  return table;
}

std::vector<Flag> FlagsOf(ServeOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice
