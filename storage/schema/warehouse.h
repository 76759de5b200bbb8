// `sluice generate --tables`: the Parquet tables of a made-up shop, and their schemas.
//
//   users.parquet, items.parquet, orders/part-N.parquet, churn.parquet   the history
//   graph.yaml    its schema
//   day-N/        the same five for each further day, with only that day's rows, for an append
//   all.yaml      with further days, the schema of the history and all of them together
#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// The report's `info` has the history's rows in `node_types` and `tasks`, and the bytes of all the
// tables. The history does not depend on options.days. The schemas are written last.
ImportReport GenerateTables(const Resources& resources, const Path& folder,
                            const GenerateOptions& options);

}  // namespace sluice
