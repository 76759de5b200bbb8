// Makes a typed data set from the tables of a schema, or adds their rows to one. An import is an
// append to nothing. Both are four stages, and a killed one resumes after the last that it
// finished:
//
//   1. Reading parses each table once into the spool.
//   2. Each type's ids become nodes, and its rows are stored in the order of the nodes.
//   3. The tasks' examples are put in their splits.
//   4. Foreign keys and tables of edges are sorted into lists.
#pragma once

#include <optional>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/graph.h"
#include "storage/resources.h"
#include "storage/schema/schema_file.h"

namespace sluice {

// Writes the data set `dataset`. Its bytes depend on the tables and the options, never on the
// budget or the threads. It appears whole or not at all. After kInterrupted or a kill, the same
// call resumes; after any other error nothing is left behind.
ImportReport ImportTables(const Resources& resources, const Path& dataset, const SchemaFile& schema,
                          const ImportOptions& options = {});

// The schema that `options` name, which may refer to the types of `parent`, a typed graph.
// Throws kUsage unless they name one.
SchemaFile SchemaToAppend(const Resources& resources, const Graph& parent,
                          const ImportOptions& options);

// As ImportTables, for `child`, which is `parent` with the rows of `schema`. The child shares the
// parent's files, and the parent is only read.
ImportReport AppendTables(const Resources& resources, const Graph& parent, const Path& child,
                          const SchemaFile& schema, const ImportOptions& options = {});

// The files and folders that the tables of `schema` are read from.
std::vector<Path> PathsOf(const SchemaFile& schema);

}  // namespace sluice
