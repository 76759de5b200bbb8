// What encoders learn, and what must not change it.
#include "engine/typed/encoders.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "engine/typed/exact_moments.h"
#include "engine/typed/field_fitter.h"
#include "tests/support/plain_tables.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr Time kFittedAt = 30 * kOneDay;
constexpr uint64_t kSchemasForEncoders = 16;

Encoders FitPlainTables(const PlainTables& tables, const TablesLayout& layout = {},
                        const std::vector<std::string>& learned = {},
                        ModelKind kind = ModelKind::kSage) {
  Sandbox box;
  const Graph graph = Store(tables, box.resources, layout);
  const Reservation rest =
      box.memory.Reserve(box.memory.available() - Encoders::FitFootprint(), "the rest");
  return Encoders::Fit(box.resources, graph,
                       TypedSampling::Of(graph, tables.labelled, {.kind = kind}), kFittedAt,
                       learned);
}

// Calls visit(type's name, cells, weight, time) for each version of a node and for each edge.
template <typename Visit>
void ForEachPlainRow(PlainTables& tables, const Visit& visit) {
  float no_weight = 0;
  for (PlainNodes& nodes : tables.nodes) {
    for (size_t i = 0; i < nodes.count(); ++i)
      visit(nodes.name, nodes.cells[i], no_weight, nodes.times[i]);
    for (PlainChange& change : nodes.changes)
      visit(nodes.name, change.cells, no_weight, change.time);
  }
  for (PlainEdges& edges : tables.edges) {
    for (size_t dst = 0; dst < edges.lists.size(); ++dst) {
      for (PlainEdge& edge : edges.lists[dst]) {
        visit(edges.name, edge.cells, edge.weight,
              std::max(edge.time, tables.nodes[edges.dst].times[dst]));
      }
    }
  }
}

void ExpectVocabulary(const FieldEncoder& field, const PlainCells& cells) {
  std::map<uint32_t, int> counts;
  for (const uint32_t cell : cells) {
    if (field.encoding != ColumnEncoding::kText) {
      ++counts[cell];
      continue;
    }
    ++counts[cell & 0xFFFF];
    ++counts[cell >> 16];
    counts.erase(0);
  }
  if (field.encoding == ColumnEncoding::kHash) {
    EXPECT_EQ(field.buckets, std::max<size_t>(64, std::bit_ceil(2 * counts.size())));
    return;
  }
  std::vector<uint32_t> common;
  for (const auto& [code, count] : counts) {
    if (count >= 10) common.push_back(code);
  }
  EXPECT_EQ(field.vocabulary, common);
  EXPECT_EQ(field.buckets, 0);
}

void ExpectScale(const FieldEncoder& field, const PlainCells& cells) {
  std::vector<double> values;
  for (const uint32_t cell : cells) {
    const double value = std::bit_cast<float>(cell);
    if (std::isnan(value)) continue;
    const bool log = field.encoding == ColumnEncoding::kLog;
    values.push_back(log ? std::copysign(std::log1p(std::abs(value)), value) : value);
  }
  const auto count = static_cast<double>(values.size());
  double centre = 0;
  double variance = 0;
  for (const double value : values)
    centre += field.encoding == ColumnEncoding::kVector ? 0 : value / count;
  for (const double value : values) variance += std::pow(value - centre, 2) / count;
  EXPECT_NEAR(field.centre, centre, 1e-5 * field.unit);
  EXPECT_NEAR(field.unit, std::sqrt(variance), 1e-5 * field.unit);
}

void ExpectFields(const std::vector<FieldEncoder>& fields, const std::vector<PlainCells>& rows) {
  size_t first = 0;
  for (const FieldEncoder& field : fields) {
    SCOPED_TRACE(Name(field.encoding));
    PlainCells cells;
    for (const PlainCells& row : rows)
      cells.insert(cells.end(), &row[first], &row[first] + field.width);
    field.coded() ? ExpectVocabulary(field, cells) : ExpectScale(field, cells);
    first += field.width;
  }
}

TEST(Encoders, LearnFromTheRowsThatWereKnown) {
  for (uint64_t schema = 0; schema < kSchemasForEncoders; ++schema) {
    SCOPED_TRACE(testing::Message() << "schema " << schema);
    PlainTables tables = RandomTables({.seed = schema, .nodes = 120});
    std::map<std::string, std::vector<PlainCells>> known;
    std::map<std::string, PlainCells> weights;
    ForEachPlainRow(tables, [&](const std::string& type, PlainCells& cells, float weight, Time at) {
      if (at > kFittedAt) return;
      known[type].push_back(cells);
      weights[type].push_back(std::bit_cast<uint32_t>(weight));
    });
    const Encoders encoders = FitPlainTables(tables);
    ASSERT_FALSE(encoders.edges.empty());
    for (const NodeEncoder& type : encoders.nodes) ExpectFields(type.fields, known[type.name]);
    for (const EdgeEncoder& type : encoders.edges) {
      ExpectFields(type.fields, known[type.name]);
      if (type.weight) ExpectScale(*type.weight, weights[type.name]);
    }
    EXPECT_EQ(Encoders::FromJson(Json::parse(encoders.ToJson().dump()), "run"), encoders);
  }
}

TEST(Encoders, DependOnNeitherLaterRowsNorSegments) {
  for (uint64_t schema = 0; schema < kSchemasForEncoders; ++schema) {
    PlainTables tables = RandomTables({.seed = schema});
    const Encoders before = FitPlainTables(tables);
    ForEachPlainRow(tables, [](const std::string&, PlainCells& cells, float& weight, Time at) {
      if (at <= kFittedAt) return;
      std::ranges::fill(cells, std::bit_cast<uint32_t>(1e9F));
      weight = 1e9F;
    });
    EXPECT_EQ(FitPlainTables(tables, {.segments = 2 + (schema % 3), .id_bytes = 8}), before)
        << schema;
  }
}

TEST(Encoders, RefuseLearnedInputsThatTheModelCannotUse) {
  const PlainTables tables = RandomTables({});
  const std::string other = tables.nodes[tables.labelled == 0 ? 1 : 0].name;
  EXPECT_THAT([&] { FitPlainTables(tables, {}, {"shops"}); },
              FailsWith(ErrorKind::kUsage, "no such node type"));
  EXPECT_THAT([&] { FitPlainTables(tables, {}, {other}, ModelKind::kNone); },
              FailsWith(ErrorKind::kUsage, "does not reach it"));
}

TEST(Encoders, NameADamagedFile) {
  const Json whole = FitPlainTables(RandomTables({})).ToJson();
  for (const auto& [member, value] : {std::pair("seeds", Json("shops")), std::pair("hops", Json(9)),
                                      std::pair("nodes", Json(1))}) {
    Json json = whole;
    json[member] = value;
    EXPECT_THAT([&] { Encoders::FromJson(json, "encoders.json"); },
                FailsWith(ErrorKind::kDamaged, "encoders.json"));
  }
}

std::vector<FieldEncoder> FitOneField(const Field& field, const PlainCells& cells,
                                      uint64_t memory = MiB(64)) {
  Sandbox box({.memory = memory});
  FieldFitter fitter(box.resources, {&field, 1}, cells.size());
  for (size_t i = 0; i < cells.size(); i += field.width) fitter.Add({&cells[i], field.width});
  return fitter.Finish();
}

// The common codes come last, when the table of counts is full and they have to be sorted.
TEST(FieldFitter, FindsTheCommonCodesAmongVeryManyAtAnyBudget) {
  PlainCells cells;
  std::vector<uint32_t> common;
  for (uint32_t code = 1000; code < 300'000; ++code) cells.push_back(code);
  for (uint32_t code = 1; code < 200; ++code) {
    cells.insert(cells.end(), 9 + (code % 2), code);
    if (code % 2 == 1) common.push_back(code);
  }
  const Field field{"zip", ColumnEncoding::kCategory};
  EXPECT_EQ(FitOneField(field, cells, Encoders::FitFootprint())[0].vocabulary, common);
  std::ranges::reverse(cells);
  EXPECT_EQ(FitOneField(field, cells)[0].vocabulary, common);
}

TEST(FieldFitter, HashesACategoryWithTooManyCommonValues) {
  const auto fitted = [](uint32_t values) {
    PlainCells cells;
    for (uint32_t code = 1; code <= values; ++code) cells.insert(cells.end(), 10, code);
    return FitOneField({"zip", ColumnEncoding::kCategory}, cells)[0];
  };
  EXPECT_EQ(fitted(4096).rows(), 4097);
  EXPECT_EQ(fitted(4097).buckets, 16384);
  EXPECT_TRUE(fitted(4097).vocabulary.empty());
}

TEST(FieldFitter, LeavesAColumnWithNoSpreadUnscaled) {
  const FieldEncoder constant = FitOneField({"n"}, PlainCells(7, std::bit_cast<uint32_t>(0.1F)))[0];
  EXPECT_EQ(constant.centre, 0.1F);
  EXPECT_EQ(constant.unit, 1);
  const FieldEncoder missing = FitOneField({"n"}, PlainCells(7, std::bit_cast<uint32_t>(NAN)))[0];
  EXPECT_EQ(missing.centre, 0);
  EXPECT_EQ(missing.unit, 1);
}

ExactMoments::Summary SummaryOf(const std::vector<float>& values) {
  ExactMoments moments;
  for (const float value : values) moments.Add(value);
  return moments.Summarise();
}

TEST(ExactMoments, AreTheSameInAnyOrder) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::vector<float> values;
  values.reserve(2000);
  for (int i = 0; i < 2000; ++i)
    values.push_back(std::ldexp(std::normal_distribution<float>()(random), (i % 80) - 40));
  const ExactMoments::Summary first = SummaryOf(values);
  std::ranges::shuffle(values, random);
  EXPECT_EQ(SummaryOf(values).mean, first.mean);
  EXPECT_EQ(SummaryOf(values).variance, first.variance);

  double mean = 0;
  double variance = 0;
  for (const double value : values) mean += value / first.count;
  for (const double value : values) variance += std::pow(value - mean, 2) / first.count;
  EXPECT_NEAR(first.mean / mean, 1, 1e-10);
  EXPECT_NEAR(first.variance / variance, 1, 1e-10);
}

TEST(ExactMoments, KeepASmallSpreadBesideALargeMeanAndTakeAnyFloat) {
  EXPECT_EQ(SummaryOf({16'777'215, 16'777'213}).variance, 1);
  EXPECT_EQ(SummaryOf({0x1p-149F, 0x1p-148F, 0}).mean, 0x1p-149);
  EXPECT_EQ(SummaryOf({0x1p127F, -0x1p127F}).variance, 0x1p254);
}

}  // namespace
}  // namespace sluice::test
