// `sluice schema`: drafts a schema from a folder of tables, for a person to check.
#pragma once

#include <vector>

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// The files and folders in `folder` that may be tables, in the order of their names.
std::vector<Path> ListTables(FileSystem& fs, const Path& folder);

// The draft's paths are relative to the folder of options.out, or else to the current one.
DraftReport DraftSchema(const Resources& resources, const Path& folder,
                        const DraftOptions& options);

}  // namespace sluice
