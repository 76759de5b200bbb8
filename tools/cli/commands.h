#pragma once

#include "tools/cli/invocation.h"
#include "tools/cli/result.h"

namespace sluice::cli {

Result Import(Invocation& invocation);
Result Generate(Invocation& invocation);
Result Info(Invocation& invocation);
Result Verify(Invocation& invocation);
Result Doctor(Invocation& invocation);
Result Partition(Invocation& invocation);
Result Train(Invocation& invocation);
Result Embed(Invocation& invocation);
Result Predict(Invocation& invocation);
Result Export(Invocation& invocation);
Result Shard(Invocation& invocation);
Result Serve(Invocation& invocation);
Result Status(Invocation& invocation);

}  // namespace sluice::cli
