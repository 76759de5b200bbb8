// The resident pages of the program and its libraries.
//
// How many there are when main starts depends on the page cache, since Linux maps whatever it has
// cached around a page that is touched, up to a whole 2 MiB folio. A large library's initialisers
// touch pages all over its code, so one start may have tens of MiB more resident than another.
#pragma once

#include <cstdint>

namespace sluice {

// Unmaps the pages of code and constants, which come back from the page cache if they are used.
// Returns the resident bytes of all else, which are the same from one start to the next.
uint64_t ReleaseCodePages();

}  // namespace sluice
