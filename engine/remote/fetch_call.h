// The two ways in which RowFetcher fills a window.
#pragma once

#include "engine/remote/row_fetcher.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// Answers are taken in blocks of this size, which stay in a processor's cache while they are added.
inline constexpr uint64_t kAnswerBlockBytes = MiB(1);
inline constexpr uint64_t kMostBlockRows = 8192;

struct FetchCall {
  const RowFetcher::Context& context;
  ShardLinks& links;
  RowsCall call;
  std::span<std::byte> request;
  std::span<std::byte> block;
  const std::stop_token& stop;
};

uint64_t FetchRowsFootprint(uint64_t most_nodes);
void FetchRows(const FetchCall& fetch, std::span<const RowRequest> requests);

void FetchSums(const FetchCall& fetch, std::span<const Batch> batches);

}  // namespace sluice
