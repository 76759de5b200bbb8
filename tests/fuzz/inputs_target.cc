// Users' files. A form feed and a file's name on a line start each file after the first.
#include <fmt/ranges.h>
#include <zlib.h>

#include "engine/partition/partition.h"
#include "net/rpc/address.h"
#include "sluice/flags.h"
#include "storage/import/import.h"
#include "storage/input/npy_header.h"
#include "storage/input/table.h"
#include "storage/open/open_table.h"
#include "tests/fuzz/targets.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using namespace std::string_literals;

SandboxOptions SmallBox() { return {.memory = MiB(12), .threads = 1, .io = IoBackend::kPread}; }

// Those that an input may name. The first is for the file that has no name.
constexpr std::array kFileNames = {"a",
                                   "b",
                                   "c",
                                   "d",
                                   "metadata.yaml",
                                   "raw/edge.csv",
                                   "raw/num-node-list.csv",
                                   "raw/node-feat.csv",
                                   "raw/node-label.csv",
                                   "raw/data.npz",
                                   "split/s/train.csv",
                                   "split/s/valid.csv",
                                   "split/s/test.csv"};

void WriteFiles(const Path& folder, std::string_view input) {
  for (std::string_view name = kFileNames.front(); !input.empty();) {
    const size_t end = std::min(input.find("\n\f"), input.size() - 1) + 1;
    if (std::ranges::find(kFileNames, name) != kFileNames.end()) {
      std::filesystem::create_directories((folder / name).parent_path());
      WriteBytes(folder / name, input.substr(0, end - (end < input.size() ? 1 : 0)));
    }
    input.remove_prefix(std::min(end + 1, input.size()));
    name = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(name.size() + 1, input.size()));
  }
}

std::string Then(std::string_view name, std::string_view bytes) {
  return fmt::format("\n\f{}\n{}", name, bytes);
}

// The low bits of `choice` give the role, and the next whether to remedy ragged rows.
void ReadCells(uint8_t choice, FileFormat format, std::string_view input, const char* member = "") {
  const Sandbox box(SmallBox());
  WriteBytes(box.folder / "in.npz", input);
  if (*member == 0) std::filesystem::rename(box.folder / "in.npz", box.folder / "in");
  const Path path = box.folder / (*member == 0 ? "in"s : "in.npz:"s + member);
  DataCheck check({.ragged_rows = (choice & 8) == 0 ? Remedy::kFail : Remedy::kKeep});
  const auto table = OpenTable(
      box.resources, ListSources(box.resources.fs, {&path, 1}).at(0),
      {.role = static_cast<InputRole>((choice & 7) % 6), .options = {.format = format}}, check);
  size_t cells = 0;
  for (CellBatch batch = table->Next(); batch.rows() > 0 && cells < 20'000; batch = table->Next()) {
    for (const Cell& cell : std::span(batch.cells, batch.rows() * batch.columns)) {
      Digits spare;
      std::vector<Cell> items;
      AppendItems(cell, ",| ", items);
      NumberOf(cell, table->info().decimal);
      if (cell.kind != Cell::Kind::kList) IntegerOf(TextOf(cell, spare));
      Quote(cell);
    }
    cells += batch.rows() * std::max<size_t>(batch.columns, 1);
  }
}

void ImportFiles(uint8_t choice, std::string_view input) {
  const Sandbox box(SmallBox());
  const Path in = box.folder / "in";
  WriteFiles(in, input);
  const auto given = [&](const char* name) {
    return std::filesystem::exists(in / name) ? in / name : Path();
  };
  ImportOptions options;
  if (!given("metadata.yaml").empty()) {
    options.graphbolt = in;
  } else if (!given("raw").empty()) {
    options.ogb = in;
  } else if ((choice & 8) != 0) {
    options.triples = {in / "a", in / "b", in / "c"};
  } else {
    options = {.edges = {in / "a"},
               .undirected = (choice & 1) != 0,
               .labels = given("c"),
               .split = given("d")};
    if (!given("b").empty()) options.features = {in / "b"};
  }
  if ((choice & 2) != 0) {
    options.remedies = {Remedy::kKeep, Remedy::kLast,  Remedy::kFill, Remedy::kClamp,
                        Remedy::kKeep, Remedy::kFirst, Remedy::kSum};
  }
  if ((choice & 4) != 0) options.scaling = FeatureScaling::kStandard;
  Import(box.resources, box.folder / "out", options);
}

template <typename Options>
void SetByFlag(std::string_view name, std::string_view text) {
  Options options;
  for (const auto& flag : FlagsOf(options))
    if (flag.name == name) flag.set(text);
}

void ParseValue(uint8_t choice, std::string_view text) {
  if (choice == 0) ParseBytes(text);
  if (choice == 1) SetByFlag<TrainOptions>("--fanout", text);
  if (choice == 2) SetByFlag<EngineOptions>("--device", text);
  if (choice == 3) SetByFlag<TrainOptions>("--class-weights", text);
  if (choice == 4) Address::Parse(text, "it");
}

template <typename T>
std::string Npy(std::string_view descr, const std::vector<uint64_t>& shape,
                std::initializer_list<T> values) {
  return FormatNpyHeader(descr, shape) +
         std::string(reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T));
}

std::string Deflated(std::string bytes, int window_bits) {
  std::string out(bytes.size() + 100, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  deflateInit2(&stream, Z_NO_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

// An archive whose one member is x.npy.
std::string Npz(const std::string& bytes, bool deflates) {
  const auto number = [](uint64_t value, size_t size) {
    return std::string(reinterpret_cast<const char*>(&value), size);
  };
  const std::string data = deflates ? Deflated(bytes, -15) : bytes;
  const std::string header =
      number(20, 4) + number(deflates ? 8 : 0, 6) +
      number(crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4) +
      number(data.size(), 4) + number(bytes.size(), 4) + number(5, 4);
  const std::string local = "PK\3\4" + header + "x.npy" + data;
  const std::string central = "PK\1\2" + number(20, 2) + header + std::string(14, '\0') + "x.npy";
  return local + central + "PK\5\6" + number(0, 4) + number(1, 2) + number(1, 2) +
         number(central.size(), 4) + number(local.size(), 6);
}

}  // namespace

FuzzTarget TextTarget() {
  const auto folder = std::make_shared<TempFolder>();
  Store(RandomGraph({.nodes = 4, .degree = 2, .split = 1}), folder->path());
  const std::string nodes =
      "id,x,tags,label,split\nann,1.5,\"[1, 2]\",a,train\nbob,2,\"[3, 4]\",b,test\n";
  const std::string matrix =
      "%%MatrixMarket matrix coordinate real symmetric\n% a\n3 3 2\n2 1 0.5\n3 1 1e3\n";
  return {
      {Seed(0x00, "src,dst,weight\r\n1,2,0.5\r\n\"2\",3,1\r\n"), Seed(0x02, nodes),
       Seed(0x02, "\xEF\xBB\xBFsep=;\nid;x\n\"a\"\"\nb\";1,5\nc;2,5\n"),
       Seed(0x00,
            "\xFF\xFE"
            "1\0\t\0002\0\n\0"s),
       Seed(0x00, "# Undirected graph\n# Nodes: 3 Edges: 2\n0 1\n1  2\n"),
       Seed(0x00, "% bip posweighted\n% 2 2 2\n1 1 3\n2 2 4\n"), Seed(0x00, matrix),
       Seed(0x40, "% a\n3 2 011 1\n1 2 5\n1 1 5 3 6\n1 2 6\n"), Seed(0x50, "7\t8\n8\t9\n"),
       Seed(0x80, "src,dst\nann,bob\n" + Then("b", nodes)), Seed(0x81, matrix),
       Seed(0x86, "0,1\n1,2\n" + Then("b", "1.5,NA\n3,4\n5,6\n") +
                      Then("c", "node,label\n0,a\n0,b\n1,b\n2,a\n") +
                      Then("d", "node,split\n0,train\n1,valid\n")),
       Seed(0x88, "a\tr\tb\nb\ts\tc\n" + Then("b", "a\tr\tc\n") + Then("c", "c\ts\ta\n")),
       Seed(0x90, "node,part\n0,0\n1,1\n2,0\n3,1\n"), Seed(0xA0, "1.5GiB"), Seed(0xA1, "10,all"),
       Seed(0xA2, "cuda:0,cuda:1"), Seed(0xA3, "a=1,b=2.5"), Seed(0xA4, "[::1]:80")},
      [folder](uint8_t choice, std::string_view input) {
        if (choice < 0x80) {
          ReadCells(choice,
                    choice >> 4 == 4 ? FileFormat::kMetis
                                     : (choice >> 4 == 5 ? FileFormat::kLinqs : FileFormat::kAuto),
                    input);
        } else if (choice < 0x90) {
          ImportFiles(choice, input);
        } else if (choice == 0x90) {
          const Sandbox box({.memory = MiB(64), .threads = 1, .io = IoBackend::kPread});
          WriteBytes(box.folder / "parts.csv", input);
          Partition(box.resources, folder->path(), {.from = box.folder / "parts.csv"});
        } else {
          ParseValue(choice & 7, input);
        }
      }};
}

FuzzTarget ArraysTarget() {
  const std::string edges = Npy<int64_t>("'<i8'", {3, 2}, {0, 1, 1, 2, 2, 0});
  const std::string features = Npy<float>("'<f4'", {3, 2}, {1, 2, 3, 4, 5, 6});
  std::string by_column = Npy<uint16_t>("'>f2'", {2, 2}, {1, 2, 3, 4});
  by_column.replace(by_column.find("False"), 5, "True ");
  const std::string yaml =
      "graph:\n  nodes:\n  - num: 3\n  edges:\n  - {format: csv, path: a}\n"
      "feature_data:\n- {domain: node, name: feat, format: numpy, path: b}\n";
  return {
      {Seed(0x00, edges), Seed(0x02, features), Seed(0x02, by_column),
       Seed(0x00, Deflated(edges, 31)),
       Seed(0x05, Npy<char32_t>("'<U2'", {2}, {'a', 'b', 0x20AC, 0})),
       Seed(0x03, Npy<char>("'|b1'", {2}, {1, 0})),
       Seed(0x00,
            "\x28\xB5\x2F\xFD\x20\x04\x21\0\0"
            "1,2\n"s),
       Seed(0x40, Npz(edges, false)), Seed(0x42, Npz(features, true)),
       Seed(0x80, edges + Then("b", features) + Then("c", Npy<int32_t>("'<i4'", {3}, {0, 2, -1}))),
       Seed(0x80, "0,1\n1,2\n" + Then("b", features) + Then("metadata.yaml", yaml)),
       Seed(0x80, "-" + Then("raw/edge.csv", "0,1\n1,2\n") + Then("raw/num-node-list.csv", "3\n") +
                      Then("raw/node-feat.csv", "1\n2\n3\n") +
                      Then("raw/node-label.csv", "0\n1\n0\n") + Then("split/s/train.csv", "0\n") +
                      Then("split/s/valid.csv", "1\n") + Then("split/s/test.csv", "2\n"))},
      [](uint8_t choice, std::string_view input) {
        choice >> 4 == 8 ? ImportFiles(choice, input)
                         : ReadCells(choice, FileFormat::kAuto, input, choice >> 4 == 4 ? "x" : "");
      }};
}

}  // namespace sluice::test
