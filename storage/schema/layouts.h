// Which imports make a typed data set, and from what schema.
#pragma once

#include <optional>

#include "sluice/dataset.h"
#include "storage/resources.h"
#include "storage/schema/schema_file.h"

namespace sluice {

// The schema that `options` name: the file of `schema`, or one that describes a folder of `ogb` or
// `graphbolt` that has several types. Nothing for an import of a single type. `parent` is as for
// ReadSchemaFile.
std::optional<SchemaFile> SchemaOf(const Resources& resources, const ImportOptions& options,
                                   const ParentTypes* parent = nullptr);

}  // namespace sluice
