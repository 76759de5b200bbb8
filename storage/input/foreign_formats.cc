#include "storage/input/foreign_formats.h"

#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

constexpr std::string_view kSaveAsTable = "save it as CSV or Parquet";
constexpr std::string_view kSaveSheet = "save each sheet as CSV";
constexpr std::string_view kSaveArrays = "save its arrays with numpy.save";
constexpr std::string_view kPickle = "a Python pickle";

[[noreturn]] void RefuseAs(const std::string& name, std::string_view format,
                           std::string_view remedy) {
  Fail(ErrorKind::kInput, "{}: is {}, and import does not read that; {}", name, format, remedy);
}

[[noreturn]] void RefuseGraphFile(const std::string& name, std::string_view format,
                                  std::string_view reader) {
  RefuseAs(name, format,
           fmt::format("convert it with NetworkX: nx.to_pandas_edgelist(nx.{}(FILE)).to_csv("
                       "\"edges.csv\"), and pass --undirected if the graph is",
                       reader));
}

// The first line of `text` that is neither blank nor a comment, and all that follows it.
std::string_view SkipComments(std::string_view text) {
  for (text = Trim(text); !text.empty(); text = Trim(text)) {
    std::string_view line = text.substr(0, text.find('\n'));
    const size_t size = line.size();
    const bool marked = line[0] == '#' || line[0] == '%' || line.starts_with("//");
    if (!marked && !IsAmong(TakeWord(line), " c creator version ")) break;
    text.remove_prefix(size);
  }
  return text;
}

}  // namespace

void RefuseForeignBytes(const std::string& name, std::string_view start) {
  struct Signature {
    std::string_view bytes;
    std::string_view format;
    std::string_view remedy;
  };
  constexpr std::array<Signature, 8> kSignatures = {{
      {"\xD0\xCF\x11\xE0", "an Excel workbook", kSaveSheet},
      {"ARROW1", "an Arrow or Feather file", kSaveAsTable},
      {"Obj\x01", "an Avro file", kSaveAsTable},
      {"SQLite format 3", "an SQLite database", kSaveAsTable},
      {"\x89HDF", "an HDF5 file", kSaveArrays},
      {"MATLAB 5.0 MAT", "a MATLAB file", kSaveArrays},
      {"MATLAB 7.3 MAT", "a MATLAB file", kSaveArrays},
      {"\xFD\x37zXZ", "packed with xz", "unpack it, or pipe it in as -"},
  }};
  for (const auto& [bytes, format, remedy] : kSignatures) {
    if (start.starts_with(bytes)) RefuseAs(name, format, remedy);
  }
  if (start.starts_with("BZh") && start.find("1AY&SY") == 4) {
    RefuseAs(name, "packed with bzip2", kSignatures.back().remedy);
  }
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    RefuseAs(name, kPickle, kSaveArrays);
  }
}

void RefuseForeignText(const std::string& name, std::string_view start) {
  const std::string lower = Lower(start);
  const std::string_view text = SkipComments(lower);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (text.starts_with('<')) {
    if (has("<graphml")) RefuseGraphFile(name, "GraphML", "read_graphml");
    if (has("<gexf")) RefuseGraphFile(name, "GEXF", "read_gexf");
    if (text.starts_with("<?xml") || has("<html")) RefuseAs(name, "XML or HTML", kSaveAsTable);
  }
  std::string_view line = text.substr(0, text.find('\n'));
  const std::string_view first = TakeWord(line);
  if (first == "graph[" || (first == "graph" && Trim(text.substr(first.size())).starts_with('['))) {
    RefuseGraphFile(name, "GML", "read_gml");
  }
  if (IsAmong(first, " *vertices *network ")) RefuseGraphFile(name, "a Pajek file", "read_pajek");
  if (IsAmong(first, " graph digraph strict ") && line.find('{') != std::string_view::npos) {
    RefuseGraphFile(name, "Graphviz's DOT", "nx_pydot.read_dot");
  }
  if (first == "p" && IsAmong(TakeWord(line), " sp edge edges col max min asn tw td ") &&
      ParseCanonical(TakeWord(line))) {
    RefuseAs(name, "a DIMACS file",
             "keep the ends of its edges, as in awk '/^[ae] / { print $2, $3 } /^[0-9]/' FILE");
  }
  const std::string_view inside = Trim(text.substr(std::min<size_t>(1, text.size())));
  if ((text.starts_with('{') && inside.starts_with('"')) ||
      (text.starts_with('[') && (inside.starts_with('{') || inside.starts_with('[')))) {
    RefuseAs(name, "JSON", kSaveAsTable);
  }
}

void RefuseForeignArchive(const std::string& name, std::span<const ZipMember> members) {
  for (const ZipMember& member : members) {
    if (member.name == "xl/workbook.xml" || member.name == "META-INF/manifest.xml") {
      RefuseAs(name, "an Excel or OpenDocument workbook", kSaveSheet);
    }
    if (member.name.ends_with("/data.pkl")) RefuseAs(name, kPickle, kSaveArrays);
  }
}

}  // namespace sluice
