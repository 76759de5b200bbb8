// The rules that span the entries of a schema.
#pragma once

#include "storage/schema/schema_file.h"

namespace sluice {

// Checks that the entries fit together, as SchemaFile promises, and fills in what one entry takes
// from another: the tables of tasks and splits, FeatureChoice::taken and TableFile::named_columns.
// Throws kInput with the file and line. See ReadSchemaFile for `parent`.
void CompleteSchema(SchemaFile& schema, const ParentTypes* parent);

}  // namespace sluice
