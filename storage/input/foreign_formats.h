// Formats that import does not read. Each is refused by its name, with a way to convert it, since
// its bytes might otherwise pass for a table.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "storage/input/zip.h"

namespace sluice {

// `start` is the first bytes of the file `name`.
void RefuseForeignBytes(const std::string& name, std::string_view start);
// `start` is its first lines, decoded.
void RefuseForeignText(const std::string& name, std::string_view start);
void RefuseForeignArchive(const std::string& name, std::span<const ZipMember> members);

}  // namespace sluice
