// Formats that import does not read. Each is refused by its name, with a way to convert it, since
// its bytes might otherwise pass for a table.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "storage/input/zip.h"

namespace sluice {

// Throws if `start`, the first bytes of the file `name`, shows such a format.
void RefuseForeignBytes(const std::string& name, std::string_view start);
// Throws if `start`, the first decoded lines of the file `name`, shows such a format.
void RefuseForeignText(const std::string& name, std::string_view start);
void RefuseForeignArchive(const std::string& name, std::span<const ZipMember> members);

}  // namespace sluice
