#include "storage/input/source.h"

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "storage/base/fail.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

constexpr int kMaxFolderDepth = 16;

// Writers start their own files and folders with an underscore, but so do some people their tables.
bool IsShard(const std::string& name) {
  if (name.starts_with('.') || name.starts_with("~$") || name.ends_with(".crc") ||
      name.ends_with("$folder$")) {
    return false;
  }
  return !name.starts_with('_') || name.find('=') != std::string::npos ||
         IsAmong(Source{name}.extension(), " .csv .tsv .txt .dat .parquet .npy .npz ");
}

// Such a table's files hold deleted rows and old versions, which only its own log tells apart.
void RefuseVersionedTable(FileSystem& fs, const Path& folder) {
  const auto has = [&](const Path& path) { return fs.KindOf(path) != PathKind::kMissing; };
  const auto is_iceberg_log = [](const std::string& name) {
    return name.ends_with(".metadata.json");
  };
  std::string_view kind;
  if (has(folder / "_delta_log")) kind = "a Delta";
  if (has(folder / ".hoodie") || has(folder / ".hoodie_partition_metadata")) kind = "a Hudi";
  if (fs.KindOf(folder / "metadata") == PathKind::kFolder &&
      std::ranges::any_of(fs.List(folder / "metadata"), is_iceberg_log)) {
    kind = "an Iceberg";
  }
  if (kind.empty()) return;
  Fail(ErrorKind::kInput,
       "{}: is {} table, whose folder may hold deleted rows and old versions; export it as Parquet",
       folder.string(), kind);
}

// Hive writes the characters that a path cannot hold as %2F and the like.
std::string Unescaped(std::string_view text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return "";
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = text[at];
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t code = 0;
    if (byte == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end()) {
      byte = code;
      at += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

// Orders part-2 before part-10.
std::string NaturalKey(const std::string& name) {
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    key += digits == 0 ? name.substr(at, 1) : fmt::format("{:0>24}", name.substr(at, digits));
    at += std::max<size_t>(digits, 1);
  }
  return key;
}

void ListShards(FileSystem& fs, const Source& folder, int depth, std::vector<Source>& sources) {
  if (depth > kMaxFolderDepth) FailSystemCall(folder.path, "list", ELOOP);
  RefuseVersionedTable(fs, folder.path);
  std::vector<std::string> names = fs.List(folder.path);
  std::ranges::stable_sort(names, {}, NaturalKey);
  for (const std::string& name : names) {
    if (!IsShard(name)) continue;
    Source entry{.path = folder.path / name, .listed = true, .folder_values = folder.folder_values};
    if (fs.KindOf(entry.path) != PathKind::kFolder) {
      sources.push_back(entry);
      continue;
    }
    if (const size_t equals = name.find('='); equals > 0 && equals != std::string::npos) {
      entry.folder_values.push_back(
          {Unescaped(name.substr(0, equals)), Unescaped(name.substr(equals + 1))});
    }
    ListShards(fs, entry, depth + 1, sources);
  }
}

}  // namespace

std::string Source::name() const {
  if (path == "-") return "standard input";
  return member.empty() ? path.string() : fmt::format("{}:{}", path.string(), member);
}

std::string Source::extension() const {
  const Path file = Lower(path.filename().string());
  const bool packed = file.extension() == ".gz" || file.extension() == ".zst";
  return (packed ? file.stem() : file).extension();
}

std::vector<Source> ListSources(FileSystem& fs, std::span<const Path> paths) {
  std::vector<Source> sources;
  for (const Path& path : paths) {
    const PathKind kind = path == "-" ? PathKind::kOther : fs.KindOf(path);
    const std::string text = path;
    const size_t colon = text.rfind(':');
    if (kind == PathKind::kFolder) {
      const size_t before = sources.size();
      // A partition of a versioned table, or Iceberg's data folder, has its log further up.
      for (Path up = (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
           up.filename() == "data" || up.filename().string().find('=') != std::string::npos;) {
        up = up.parent_path();
        RefuseVersionedTable(fs, up);
      }
      ListShards(fs, {path}, 0, sources);
      if (sources.size() == before) Fail(ErrorKind::kInput, "{}: holds no files to read", text);
    } else if (kind != PathKind::kMissing) {
      sources.push_back({.path = path});
    } else if (colon != std::string::npos && fs.KindOf(text.substr(0, colon)) == PathKind::kFile) {
      sources.push_back({.path = text.substr(0, colon), .member = text.substr(colon + 1)});
    } else {
      FailSystemCall(path, "open", ENOENT);
    }
  }
  for (Source& source : sources) {
    if (source.path != "-" && fs.KindOf(source.path) != PathKind::kOther) {
      source.stamp = fs.StampOf(source.path);
    }
  }
  return sources;
}

}  // namespace sluice
