// Tells the formats apart: by their first bytes where they have a signature, and else by name.
#include "storage/open/open_table.h"

#include <utility>

#include "storage/base/fail.h"
#include "storage/input/adjacency_list.h"
#include "storage/input/delimited_table.h"
#include "storage/input/foreign_formats.h"
#include "storage/input/matrix_market.h"
#include "storage/input/metis.h"
#include "storage/input/npy_header.h"
#include "storage/input/npy_table.h"
#include "storage/input/registered_inputs.h"
#include "storage/open/sparse_matrix.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

constexpr size_t kSignatureBytes = 4096;

bool Has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The comment lines that `text` starts with, in lower case.
std::string OpeningComments(std::string_view text) {
  text = Trim(text.substr(0, kSignatureBytes));
  size_t end = 0;
  while (end < text.size() && (text[end] == '#' || text[end] == '%')) {
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  }
  return Lower(text.substr(0, end));
}

// KONECT's first line is "% sym unweighted", "% asym posweighted", "% bip positive" or the like.
GraphFacts KonectFacts(std::string_view comments) {
  comments.remove_prefix(std::min<size_t>(comments.size(), 1));
  comments = comments.substr(0, comments.find('\n'));
  const std::string_view shape = TakeWord(comments);
  return {.symmetric = shape == "sym",
          .bipartite = shape == "bip",
          .weighted = TakeWord(comments) != "unweighted",
          .first_id = shape == "sym" || shape == "asym" || shape == "bip" ? 1U : 0U};
}

// The number that follows the first `mark`, or 0.
uint64_t CountAfter(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(at + mark.size());
  text = text.substr(0, text.find('\n'));
  return ParseCanonical(TakeWord(text)).value_or(0);
}

FileFormat DetectText(const Source& source, std::string_view comments, InputRole role) {
  const std::string extension = source.extension();
  if (comments.starts_with('%') && comments.find("%matrixmarket") <= 1)
    return FileFormat::kMatrixMarket;
  if (extension == ".cites" || extension == ".content") return FileFormat::kLinqs;
  if (role != InputRole::kEdges) return FileFormat::kText;
  if (extension == ".adjlist") return FileFormat::kAdjacency;
  if (extension == ".mtx") return FileFormat::kMatrixMarket;
  if (extension == ".graph" || extension == ".metis") return FileFormat::kMetis;
  if (extension == ".konect" ||
      (comments.starts_with('%') && KonectFacts(comments).first_id == 1)) {
    return FileFormat::kKonect;
  }
  const bool snap = Has(comments, "# nodes:") || Has(comments, "fromnodeid");
  return snap ? FileFormat::kSnap : FileFormat::kText;
}

std::unique_ptr<Table> OpenText(const Resources& resources, std::unique_ptr<Input> input,
                                TableRequest request, DataCheck& check) {
  ReadOptions& options = request.options;
  const Source source = input->source();
  auto window = std::make_unique<TextBuffer>(resources, std::move(input), options.encoding);
  window->Extend();
  if (options.format == FileFormat::kAuto) {
    RefuseForeignText(source.name(), window->text().substr(0, kSignatureBytes));
  }
  const std::string comments = OpeningComments(window->text());
  const FileFormat format = options.format == FileFormat::kAuto
                                ? DetectText(source, comments, request.role)
                                : options.format;
  const auto only_edges = [&] {
    if (request.role != InputRole::kEdges) {
      Fail(ErrorKind::kInput, "{}: is read as {}, which only --edges takes; save it as .npy or CSV",
           source.name(), Name(format));
    }
    return std::move(window);
  };
  GraphFacts graph;
  switch (format) {
    case FileFormat::kAdjacency:
      return OpenAdjacencyList(resources.memory, only_edges(), options);
    case FileFormat::kMetis:
      return OpenMetis(resources.memory, only_edges());
    case FileFormat::kMatrixMarket:
      return OpenMatrixMarket(resources.memory, only_edges(), check);
    case FileFormat::kKonect:
      graph = KonectFacts(comments);
      graph.first_id = 1;
      graph.stated_rows = CountAfter(comments, "\n%");
      break;
    case FileFormat::kSnap:
      graph.symmetric = Has(comments, "# undirected graph");
      graph.stated_rows = CountAfter(comments, " edges:");
      break;
    case FileFormat::kLinqs:
      graph.reversed = true;
      options.header = options.header.value_or(false);
      break;
    default:
      break;
  }
  request.doubt_is_row |= format != FileFormat::kText;
  Dialect dialect = DetectDialect(*window, request);
  if (dialect.uneven && request.role == InputRole::kEdges && request.scope == "edges=" &&
      check.remedy(Problem::kRaggedRow) == Remedy::kFail) {
    Fail(ErrorKind::kInput,
         "{}: its rows differ in length; if it is an adjacency list, with a node and then its "
         "neighbours, pass --format edges=adjlist, and if each row is one edge, --ragged-rows keep",
         source.name());
  }
  graph.weighted = graph.weighted && dialect.columns >= 3;
  return std::make_unique<DelimitedTable>(resources.memory, std::move(window), std::move(dialect),
                                          format, graph, check);
}

}  // namespace

std::unique_ptr<Table> OpenTable(const Resources& resources, const Source& source,
                                 const TableRequest& request, DataCheck& check) {
  if (const ArrowBatches* table = RegisteredInputs::TableAt(resources.fs, source.path))
    return OpenArrowTable(resources.memory, source.path, *table, request.time_cells);
  if (IsSparseMatrix(resources.fs, source)) {
    return OpenSparseMatrix(resources, source, request.role, check);
  }
  auto input = std::make_unique<Input>(resources, source);
  const std::string_view start = input->Peek();
  RefuseForeignBytes(source.name(), start);
  FileFormat format = request.options.format;
  // A signature outranks an override, which may be meant for the text files beside this one.
  if (start.starts_with(kNpyMagic)) {
    format = FileFormat::kNpy;
  } else if (start.starts_with("PAR1\x15") || start.starts_with("PARE\x15")) {
    format = FileFormat::kParquet;
  } else if (format == FileFormat::kAuto) {
    if (source.extension() == ".npy") format = FileFormat::kNpy;
    if (source.extension() == ".parquet" && !start.empty()) format = FileFormat::kParquet;
  }
  if (format == FileFormat::kNpy) return OpenNpyTable(resources, std::move(input), request);
  if (format != FileFormat::kParquet) return OpenText(resources, std::move(input), request, check);
  if (!input->plain()) {
    Fail(ErrorKind::kInput,
         "{}: Parquet is read from its end, so it must be a plain file; unpack it", source.name());
  }
  input.reset();
  return OpenParquetTable(resources, source.path, request.time_cells);
}

ColumnCursor::ColumnCursor(const Resources& resources, const Source& source, DataCheck& check)
    : table_(OpenTable(resources, source,
                       {.role = InputRole::kNodeList, .options = {.header = false}}, check)) {
  if (info().columns > 1) {
    Fail(ErrorKind::kInput, "{}: has {} columns, and should have one", info().name, info().columns);
  }
}

const Cell* ColumnCursor::Next() {
  if (next_ == batch_.rows()) {
    batch_ = table_->Next();
    next_ = 0;
  }
  return batch_.rows() == 0 ? nullptr : batch_.row(next_++).data();
}

}  // namespace sluice
