#include "storage/format/sealed_json.h"

#include "sluice/runtime.h"
#include "storage/format/checksum.h"

namespace sluice {
namespace {

std::string SealOf(std::string_view body) {
  return fmt::format("  \"checksum\": \"{}\"\n}}\n", HexDigest(Hash(BytesOf(body))));
}

}  // namespace

std::string Seal(const SealedFormat& format, const Json& members) {
  Json object = {{"format", format.name}, {"version", format.version}};
  object.update(members);
  std::string body = object.dump(2, ' ', false, Json::error_handler_t::replace);
  body.replace(body.size() - 2, 2, ",\n");  // Opens the object again.
  return body + SealOf(body);
}

Json ReadSealed(FileSystem& fs, const Path& path, const SealedFormat& format) {
  return Unseal(ReadFile(fs, path, MiB(4)), path, format);
}

Json Unseal(std::string_view text, const Path& path, const SealedFormat& format) {
  const size_t seal_size = SealOf("").size();
  if (text.size() < seal_size || !text.ends_with(SealOf(text.substr(0, text.size() - seal_size)))) {
    Fail(ErrorKind::kDamaged, "{}: is damaged or was edited: it fails its checksum; restore a copy",
         path.string());
  }
  return ParseMembers(path, [&] {
    Json object = Json::parse(text);
    if (object.at("format").get<std::string>() != format.name) {
      Fail(ErrorKind::kInput, "{}: is a {} file, but a {} file is needed", path.string(),
           object.at("format").get<std::string>(), format.name);
    }
    const int version = object.at("version").get<int>();
    if (version > format.version) {
      Fail(ErrorKind::kInput,
           "{}: has format version {}, and this build reads up to {}; upgrade it", path.string(),
           version, format.version);
    }
    return object;
  });
}

}  // namespace sluice
