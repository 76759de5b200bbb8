// The .npz files of scipy.sparse.save_npz.
#pragma once

#include <memory>

#include "storage/input/table.h"

namespace sluice {

bool IsSparseMatrix(FileSystem& fs, const Source& source);

// As edges, a CSR, CSC or COO matrix has one from row to column for each entry that is not 0, with
// weights unless all are 1. In any other role, a CSR matrix gives its rows in full.
std::unique_ptr<Table> OpenSparseMatrix(const Resources& resources, const Source& source,
                                        InputRole role, DataCheck& check);

}  // namespace sluice
