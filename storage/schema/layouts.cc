#include "storage/schema/layouts.h"

#include "storage/import/import_options.h"
#include "storage/schema/array_layout.h"
#include "storage/schema/yaml.h"

namespace sluice {

std::optional<SchemaFile> SchemaOf(const Resources& resources, const ImportOptions& options,
                                   const ParentTypes* parent) {
  if (options.schema.empty()) {
    if (parent != nullptr || (options.ogb.empty() && options.graphbolt.empty()))
      return std::nullopt;
    CheckOptions(options);
    const std::optional<ArrayLayout> layout =
        options.ogb.empty() ? TypedGraphBoltLayout(resources, options.graphbolt)
                            : TypedOgbLayout(resources, options);
    if (!layout) return std::nullopt;
    RefuseFlagsOfOneType(options, "a layout of several types");
    return SchemaOfArrays(*layout);
  }
  CheckOptions(options);
  FileSystem& fs = resources.fs;
  const uint64_t bytes =
      fs.KindOf(options.schema) == PathKind::kFile ? fs.StampOf(options.schema).bytes : 0;
  const Reservation parser = resources.memory.Reserve(
      std::min(bytes, kMaxSchemaFileBytes) * kYamlExpansion, "parsing the schema");
  return ReadSchemaFile(fs, options.schema, parent);
}

}  // namespace sluice
