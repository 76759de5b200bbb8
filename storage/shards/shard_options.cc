#include "storage/shards/shard_options.h"

#include "storage/base/limits.h"

namespace sluice {

OptionTable OptionTableOf(ShardOptions& options) {
  OptionTable table;
  table.Section("Shards");
  table.Add("--shards", options.shards, Effect::kAnswer, "One for each feature server")
      .Within(1, kMaxShards)
      .Required();
  table
      .Add("--out", options.out, Effect::kSetup,
           "Gets `graph` for the trainers, and `shard-I` for each server")
      .Required();
  AddOutputRows(table, options, "the shards in --out");
  return table;
}

std::vector<Flag> FlagsOf(ShardOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice
