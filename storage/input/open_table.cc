#include "storage/input/delimited_table.h"
#include "storage/input/npy_header.h"
#include "storage/input/npy_table.h"
#include "storage/input/table.h"

namespace sluice {

std::unique_ptr<Table> OpenTable(const Resources& resources, const Source& source,
                                 const TableRequest& request, DataCheck& check) {
  auto input = std::make_unique<Input>(resources, source);
  if (input->Peek().starts_with(kNpyMagic) || source.extension() == ".npy") {
    return OpenNpyTable(resources, std::move(input), request.role);
  }
  auto window = std::make_unique<TextWindow>(resources, std::move(input), request.options.encoding);
  Dialect dialect = DetectDialect(*window, request);
  return std::make_unique<DelimitedTable>(resources.memory, std::move(window), std::move(dialect),
                                          FileFormat::kText, GraphFacts{}, check);
}

}  // namespace sluice
