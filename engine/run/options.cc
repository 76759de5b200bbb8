#include "engine/run/options.h"

#include <fmt/ranges.h>

#include "storage/base/limits.h"

namespace sluice {

std::vector<int> FanoutFromText(std::string_view text) try {
  std::vector<int> fanout;
  for (std::string hop : SplitAtCommas(text)) {
    std::erase(hop, ' ');
    fanout.push_back(hop == "all" ? kAllNeighbours : FromText<int>(hop));
  }
  return fanout;
} catch (const Error&) {
  RejectText("is not a list such as 15,10,5 or all,all");
}

void AddTableRows(OptionTable& table, Optimiser& optimiser, TableOptions& home,
                  const Condition& learns) {
  using enum Effect;
  table.Add("--optimiser", optimiser, kAnswer, "For the table's rows").GoesWith(learns);
  table
      .Add("--table-memory", home.memory, kOrder,
           "The most of the table that is in memory [what --memory allows]", "SIZE", ParseBytes)
      .GoesWith(learns);
  AddServersRow(table, "--table-servers", home.servers, kOrder,
                "HOST:PORT,... or @FILE, with a server for each shard")
      .GoesWith(learns);
}

Option& AddServersRow(OptionTable& table, std::string_view flag, std::vector<std::string>& servers,
                      Effect effect, std::string_view help) {
  const auto with_more = [&servers](std::string_view text) {
    if (text.empty()) RejectText("lists no server");
    std::vector<std::string> all = SplitAtCommas(text);
    all.insert(all.begin(), servers.begin(), servers.end());
    return all;
  };
  return table.Add(flag, servers, effect, help, "LIST", with_more).Takes(Flag::Form::kRepeated);
}

void AddFanoutRow(OptionTable& table, std::vector<int>& fanout, std::string_view help) {
  const auto hops = fanout | std::views::transform([](int hop) {
                      return hop == kAllNeighbours ? "all" : std::to_string(hop);
                    });
  table.Add("--fanout", fanout, Effect::kAnswer, help, "LIST", FanoutFromText)
      .Shown(fmt::format("{}", fmt::join(hops, ",")));
}

void CheckFanout(std::span<const int> fanout) {
  if (fanout.empty() || fanout.size() > kMaxLayers) {
    Fail(ErrorKind::kUsage, "--fanout lists {} hops, but a model has 1 to {} layers", fanout.size(),
         kMaxLayers);
  }
  for (const int size : fanout) {
    CheckFlag(size > 0 || size == kAllNeighbours, "a hop of --fanout", size, "positive or \"all\"");
  }
}

void CheckBatchSize(uint32_t batch_size) {
  CheckFlag(batch_size > 0, "--batch-size", batch_size, "positive");
}

}  // namespace sluice
