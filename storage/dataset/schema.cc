#include "storage/dataset/schema.h"

#include <algorithm>

#include "storage/format/sealed_json.h"

namespace sluice {
namespace {

constexpr SealedFormat kSchemaFormat{.name = "sluice-schema", .version = 1};

}  // namespace

Reservation ReserveForSchema(BufferManager& memory, std::string_view text) {
  const uint64_t bytes = SchemaFootprint(text.size());
  return bytes < MiB(1) ? Reservation() : memory.Reserve(bytes, "the names of columns and classes");
}

std::string FormatSchema(const Schema& schema) {
  if (schema == Schema{}) return "";
  Json columns = Json::array();
  for (const FeatureColumn& column : schema.columns) {
    Json& json = columns.emplace_back(Json::object());
    if (!column.name.empty()) json["name"] = column.name;
    if (!column.category.empty()) json["category"] = column.category;
    if (column.mean != 0) json["mean"] = column.mean;
    if (column.deviation != 1) json["deviation"] = column.deviation;
  }
  Json members = {{"scaling", Name(schema.scaling)},
                  {"filled", schema.filled},
                  {"columns", std::move(columns)},
                  {"labels", schema.labels},
                  {"relations", schema.relations}};
  if (!schema.ends.empty()) members["ends"] = schema.ends;
  if (schema.two_sided) members["side_starts"] = schema.side_starts;
  return Seal(kSchemaFormat, members);
}

std::vector<std::string> NamesOrNumbers(std::vector<std::string> names, size_t count) {
  while (names.size() < count) names.push_back(std::to_string(names.size()));
  return names;
}

Schema ParseSchema(std::string_view text, const Path& path) {
  if (text.empty()) return {};
  const Json json = Unseal(text, path, kSchemaFormat);
  return ParseMembers(path, [&] {
    Schema schema{.scaling = ParseName<FeatureScaling>(path, json.at("scaling")),
                  .filled = json.at("filled").get<bool>()};
    for (const Json& column : json.at("columns")) {
      schema.columns.push_back({column.value("name", ""), column.value("category", ""),
                                column.value("mean", 0.0), column.value("deviation", 1.0)});
    }
    json.at("labels").get_to(schema.labels);
    json.at("relations").get_to(schema.relations);
    if (json.contains("ends")) json.at("ends").get_to(schema.ends);
    schema.two_sided = json.contains("side_starts");
    if (schema.two_sided) json.at("side_starts").get_to(schema.side_starts);
    const std::vector<uint64_t>& starts = schema.side_starts;
    if ((!schema.ends.empty() && schema.ends.size() != 2) || starts.size() > kMaxSideRuns ||
        !std::ranges::is_sorted(starts) || (!starts.empty() && starts[0] != 0)) {
      Fail(ErrorKind::kDamaged, "{}: is damaged: its sides are out of order", path.string());
    }
    return schema;
  });
}

HeldSchema ReadSchema(const Resources& resources, const Graph& graph) {
  if (!graph.schema().readable()) return {};
  const std::string text = ReadSchemaText(resources.fs, graph);
  return {ReserveForSchema(resources.memory, text),
          ParseSchema(text, graph.schema().file().data().path())};
}

std::string ReadSchemaText(FileSystem& fs, const Graph& graph) {
  const Column& schema = graph.schema();
  if (!schema.readable()) return "";
  std::string text = ReadFile(fs, schema.file().data().path(), kMaxSchemaBytes);
  text.resize(schema.bytes());
  return text;
}

}  // namespace sluice
