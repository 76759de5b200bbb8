#include "engine/typed/encoders.h"

#include <algorithm>

namespace sluice {
namespace {

Json FieldJson(const FieldEncoder& field) {
  Json json = {{"name", field.name}, {"encoding", Name(field.encoding)}, {"width", field.width}};
  if (field.coded()) {
    json["vocabulary"] = field.vocabulary;
    json["buckets"] = field.buckets;
  } else {
    json["centre"] = field.centre;
    json["unit"] = field.unit;
  }
  return json;
}

Json FieldsJson(std::span<const FieldEncoder> fields) {
  Json json = Json::array();
  for (const FieldEncoder& field : fields) json.push_back(FieldJson(field));
  return json;
}

FieldEncoder ParseFieldEncoder(const Json& json, const Path& path) {
  FieldEncoder field{.name = json.at("name"),
                     .encoding = ParseName<ColumnEncoding>(path, json.at("encoding")),
                     .width = json.at("width")};
  if (field.coded()) {
    json.at("vocabulary").get_to(field.vocabulary);
    json.at("buckets").get_to(field.buckets);
  } else {
    json.at("centre").get_to(field.centre);
    json.at("unit").get_to(field.unit);
  }
  if (field.width == 0 || !(field.unit > 0) || !std::ranges::is_sorted(field.vocabulary)) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: the encoder of \"{}\" is impossible", path.string(),
         field.name);
  }
  return field;
}

std::vector<FieldEncoder> ParseFieldEncoders(const Json& json, const Path& path) {
  std::vector<FieldEncoder> fields;
  for (const Json& field : json) fields.push_back(ParseFieldEncoder(field, path));
  return fields;
}

// Whether every name in `encoders` is that of one of its node types, and its hops agree.
bool IsConsistent(const Encoders& encoders) {
  const auto has = [&](const std::string& name) {
    return std::ranges::find(encoders.nodes, name, &NodeEncoder::name) != encoders.nodes.end();
  };
  return encoders.hops > 0 && has(encoders.seeds) &&
         std::ranges::all_of(encoders.edges, [&](const EdgeEncoder& edge) {
           return has(edge.src) && has(edge.dst) && edge.hops.size() == encoders.hops;
         });
}

}  // namespace

Json Encoders::ToJson() const {
  Json json = {
      {"seeds", seeds}, {"hops", hops}, {"nodes", Json::array()}, {"edges", Json::array()}};
  for (const NodeEncoder& node : nodes) {
    json["nodes"].push_back({{"name", node.name},
                             {"timed", node.timed},
                             {"learned_nodes", node.learned_nodes},
                             {"fields", FieldsJson(node.fields)}});
  }
  for (const EdgeEncoder& edge : edges) {
    json["edges"].push_back({{"name", edge.name},
                             {"src", edge.src},
                             {"dst", edge.dst},
                             {"hops", edge.hops},
                             {"timed", edge.timed},
                             {"single", edge.single},
                             {"fields", FieldsJson(edge.fields)},
                             {"weight", edge.weight ? FieldJson(*edge.weight) : Json()}});
  }
  return json;
}

Encoders Encoders::FromJson(const Json& json, const Path& path) {
  return ParseMembers(path, [&] {
    Encoders encoders{.seeds = json.at("seeds"), .hops = json.at("hops")};
    for (const Json& node : json.at("nodes")) {
      encoders.nodes.push_back({.name = node.at("name"),
                                .timed = node.at("timed"),
                                .fields = ParseFieldEncoders(node.at("fields"), path),
                                .learned_nodes = node.at("learned_nodes")});
    }
    for (const Json& edge : json.at("edges")) {
      encoders.edges.push_back({.name = edge.at("name"),
                                .src = edge.at("src"),
                                .dst = edge.at("dst"),
                                .hops = edge.at("hops").get<std::vector<bool>>(),
                                .timed = edge.at("timed"),
                                .single = edge.at("single"),
                                .fields = ParseFieldEncoders(edge.at("fields"), path)});
      if (!edge.at("weight").is_null()) {
        encoders.edges.back().weight = ParseFieldEncoder(edge.at("weight"), path);
      }
    }
    if (!IsConsistent(encoders)) {
      Fail(ErrorKind::kDamaged, "{}: is damaged: its types do not agree", path.string());
    }
    return encoders;
  });
}

}  // namespace sluice
