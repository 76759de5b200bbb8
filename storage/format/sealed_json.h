// A JSON object that names its format and version, and whose last member is a checksum of all the
// bytes before it. Manifests are written this way.
#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "sluice/names.h"
#include "storage/base/fail.h"
#include "storage/io/file_system.h"

namespace sluice {

using Json = nlohmann::ordered_json;

struct SealedFormat {
  std::string_view name;
  int version;  // The version that this build writes, and the newest that it reads.
};

std::string Seal(const SealedFormat& format, const Json& members);

// The members of a sealed file. Throws, naming `path`, if the file is damaged, of another format,
// or of a newer version.
Json Unseal(std::string_view text, const Path& path, const SealedFormat& format);
Json ReadSealed(FileSystem& fs, const Path& path, const SealedFormat& format);

// Returns parse(), turning a missing or mistyped member into an error that names `path`.
template <typename Parse>
auto ParseMembers(const Path& path, const Parse& parse) {
  try {
    return parse();
  } catch (const Json::exception& error) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: {}", path.string(), error.what());
  }
}

// The value whose Name is `json`, which is from the file `path`.
template <NamedEnum Enum>
Enum ParseName(const Path& path, const Json& json) {
  if (const std::optional<Enum> value = FromName<Enum>(json.get<std::string>())) return *value;
  Fail(ErrorKind::kInput, "{}: this version of Sluice does not know {}; upgrade it", path.string(),
       json.dump());
}

}  // namespace sluice
