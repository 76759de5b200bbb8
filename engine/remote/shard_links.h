#pragma once

#include <cstdint>
#include <stop_token>

#include "net/rpc/client.h"
#include "sluice/error.h"

namespace sluice {

// A connection to each shard of the features.
class ShardLinks {
 public:
  virtual ~ShardLinks() = default;

  virtual Client& Get(uint32_t shard, const std::stop_token& stop) = 0;
  // The shard's connection failed with `error`. This throws unless Get may be tried again.
  virtual void Lose(uint32_t shard, const Error& error) = 0;
  // The shard has delivered something.
  virtual void Trust(uint32_t /*shard*/) {}
};

}  // namespace sluice
