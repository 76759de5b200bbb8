#pragma once

#include "storage/format/block_file.h"

namespace sluice {

// What to do on a file system that cannot link.
enum class WithoutLinks { kCopy, kMove };

// Gives the named block file `file` the further name `stem`, which must be free, by hard links. So
// either name outlives the other, and neither may be written to. A copy comes with a notice, and
// takes the memory of a stream and of a writer. Returns the file's record.
FileRecord ShareFile(const Resources& resources, const BlockFile& file, const Path& stem,
                     WithoutLinks fallback = WithoutLinks::kCopy);

}  // namespace sluice
