// An import is four stages, and a killed one resumes after the last that it finished:
//
//   1. Reading parses every file once into the spool, and turns ids into nodes.
//   2. Labels and splits are placed by node and stored.
//   3. Features likewise, and scaled.
//   4. Edges are sorted into the adjacency.
#pragma once

#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

// Makes the data set `dataset` from a user's files. Its bytes depend on the files and the options,
// never on the budget or the threads. It appears whole or not at all. After kInterrupted or a kill,
// the same call resumes; after any other error nothing is left behind.
ImportReport Import(const Resources& resources, const Path& dataset, const ImportOptions& options);

}  // namespace sluice
