#include "tests/engine/typed_model/slow_typed_model.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sluice::test {
namespace {

using TracedRow = SlowTypedModel::Row;

void AddRow(TracedRow& sum, const TracedRow& more, const Traced& factor = {1}) {
  sum.resize(more.size());
  for (size_t c = 0; c < more.size(); ++c) sum[c] = sum[c] + (factor * more[c]);
}

TracedRow MeanRow(const std::vector<TracedRow>& rows) {
  TracedRow mean;
  for (const TracedRow& row : rows) AddRow(mean, row, {1 / static_cast<double>(rows.size())});
  return mean;
}

TracedRow RowAt(const TracedRow& matrix, size_t row, size_t width) {
  TracedRow values(width);
  for (size_t c = 0; c < width; ++c) values[c] = matrix.at((row * width) + c);
  return values;
}

TracedRow TimesMatrix(const TracedRow& matrix, const TracedRow& in) {
  TracedRow out(matrix.size() / in.size());
  for (size_t i = 0; i < matrix.size(); ++i)
    out.at(i / in.size()) = out[i / in.size()] + (matrix[i] * in[i % in.size()]);
  return out;
}

TracedRow AllRectified(TracedRow row) {
  for (Traced& value : row) value = Rectified(value);
  return row;
}

TracedRow Normalised(TracedRow row, const TracedRow& weight, const TracedRow& bias) {
  const double share = 1 / static_cast<double>(row.size());
  Traced mean;
  Traced variance{1e-5};
  for (const Traced& value : row) mean = mean + (share * value);
  for (Traced& value : row) value = value + (-1 * mean);
  for (const Traced& value : row) variance = variance + (share * (value * value));
  for (size_t c = 0; c < row.size(); ++c)
    row[c] = (row[c] * Power(variance, -0.5) * weight[c]) + bias[c];
  return row;
}

TracedRow SlowAgeFeatures(Time now, Time then) {
  const double days = (static_cast<double>(now) - static_cast<double>(then)) / kOneDay;
  TracedRow features;
  for (const double scale : {1.0 / 144, 1.0 / 8, 1.0, 7.0, 30.0, 90.0, 365.0, 1825.0})
    features.push_back({std::exp(-std::max(days, 0.0) / scale)});
  return features;
}

void AddSlowNumbers(const FieldEncoder& field, const uint32_t* cells, TracedRow& numbers) {
  const bool missing = std::isnan(std::bit_cast<float>(cells[0]));
  for (size_t i = 0; i < field.width; ++i) {
    double value = std::bit_cast<float>(cells[i]);
    if (field.encoding == ColumnEncoding::kLog)
      value = value < 0 ? -std::log1p(-value) : std::log1p(value);
    numbers.push_back({missing ? 0 : std::clamp((value - field.centre) / field.unit, -5.0, 5.0)});
  }
  numbers.push_back({missing ? 1.0 : 0.0});
}

// The rows of the field's own embeddings that its cells take.
std::vector<size_t> SlowCodeRows(const FieldEncoder& field, const uint32_t* cells) {
  std::vector<size_t> codes = {cells[0]};
  if (field.encoding == ColumnEncoding::kText) {
    codes.clear();
    for (size_t i = 0; i < field.width; ++i)
      codes.insert(codes.end(), {cells[i] & 0xFFFF, cells[i] >> 16});
    std::erase(codes, 0);
  }
  for (size_t& code : codes) {
    const size_t place = std::ranges::find(field.vocabulary, code) - field.vocabulary.begin();
    code = field.buckets > 0 ? code % field.buckets : (place + 1) % (field.vocabulary.size() + 1);
  }
  return codes;
}

std::string Numbered(const std::string& prefix, size_t index) {
  return prefix + "." + std::to_string(index);
}

}  // namespace

SlowTypedModel::SlowTypedModel(const PlainTables& tables, const TypedSampling& sampling,
                               const ModelOptions& options, const Encoders& encoders,
                               const Parameters& weights, DropoutFactor dropout)
    : tables_(tables),
      sampling_(sampling),
      options_(options),
      encoders_(encoders),
      dropout_(std::move(dropout)) {
  for (const TensorSpec& spec : weights.tensors()) {
    Row& values = tensors_[spec.name];
    for (const float value : weights.values().subspan(spec.floats.begin, spec.floats.size()))
      values.push_back(tape_.Variable(value));
  }
}

size_t SlowTypedModel::TypeOf(NodeSetId set) const {
  return std::ranges::find(encoders_.nodes, tables_.nodes[set].name, &NodeEncoder::name) -
         encoders_.nodes.begin();
}

EdgeSetId SlowTypedModel::SetOf(size_t edge_type) const {
  return std::ranges::find(tables_.edges, encoders_.edges[edge_type].name, &PlainEdges::name) -
         tables_.edges.begin();
}

TracedRow SlowTypedModel::Linear(const std::string& tensor, const Row& in) const {
  return TimesMatrix(tensors_.at(tensor), in);
}

TracedRow SlowTypedModel::Encode(const std::string& name, const std::vector<FieldEncoder>& fields,
                                 const PlainCells& cells, Row extra) const {
  Row sum = std::move(extra);
  Row numbers;
  size_t first_row = 0;
  const uint32_t* next = cells.data();
  for (const FieldEncoder& field : fields) {
    if (field.coded()) {
      std::vector<Row> embeddings;
      for (const size_t row : SlowCodeRows(field, next)) {
        embeddings.push_back(
            RowAt(tensors_.at(name + ".embedding.weight"), first_row + row, options_.hidden));
      }
      if (!embeddings.empty()) AddRow(sum, MeanRow(embeddings));
      first_row += field.rows();
    } else {
      AddSlowNumbers(field, next, numbers);
    }
    next += field.width;
  }
  if (numbers.empty()) numbers = {{1}};
  AddRow(sum, Linear(name + ".lin.weight", numbers));
  AddRow(sum, tensors_.at(name + ".lin.bias"));
  return AllRectified(sum);
}

TracedRow SlowTypedModel::Input(NodeSetId set, const TimedNode& node) const {
  const NodeEncoder& type = encoders_.nodes[TypeOf(set)];
  const std::string name = Numbered("encoders", TypeOf(set));
  Row learned;
  if (node.node < type.learned_nodes) {
    const Row& table = tensors_.at(name + ".learned.weight");
    learned = Linear(name + ".lin_learned.weight",
                     RowAt(table, node.node, table.size() / type.learned_nodes));
  }
  return Encode(name, type.fields, tables_.nodes[set].CellsAt(node.node, node.time), learned);
}

SlowTypedModel::Drawn SlowTypedModel::Draw(size_t layer, size_t type, const TimedNode& node) {
  const PlainEdges& edges = tables_.edges[SetOf(type)];
  std::vector<PlainEdge> past = edges.lists[node.node];
  std::erase_if(past, [&](const PlainEdge& edge) {
    return std::max(edge.time, tables_.nodes[edges.dst].times[node.node]) > node.time;
  });
  Drawn drawn{.degree = past.size()};
  const int fanout = sampling_.fanouts[sampling_.hops() - 1 - layer][SetOf(type)];
  if (fanout != kAllNeighbours && std::ssize(past) > fanout)
    past.erase(past.begin(), past.end() - fanout);
  for (PlainEdge& edge : past) {
    Row source = Hidden(layer, edges.src, {edge.src, node.time});
    std::vector<FieldEncoder> fields = encoders_.edges[type].fields;
    if (const auto& weight = encoders_.edges[type].weight; weight && options_.edge_weights) {
      fields.push_back(*weight);
      edge.cells.push_back(std::bit_cast<uint32_t>(edge.weight));
    }
    if (!fields.empty())
      AddRow(source, Encode(Numbered("edge_encoders", type), fields, edge.cells, {}));
    drawn.sources.push_back(source);
    if (edges.timed) drawn.ages.push_back(SlowAgeFeatures(node.time, edge.time));
  }
  return drawn;
}

TracedRow SlowTypedModel::Attend(const std::string& conv, const Drawn& drawn,
                                 const Row& root) const {
  const size_t width = options_.hidden / options_.heads;
  const auto add_logits = [&](Row& logits, const std::string& vector, const Row& row) {
    const Row& attention = tensors_.at(conv + vector);
    for (size_t c = 0; c < row.size(); ++c)
      logits[c / width] = logits[c / width] + (attention[c] * row[c]);
  };
  Row out(options_.hidden);
  Row totals(options_.heads);
  for (size_t edge = 0; edge < drawn.sources.size(); ++edge) {
    const Row source = Linear(conv + ".lin.weight", drawn.sources[edge]);
    Row logits(options_.heads);
    add_logits(logits, ".att_src", source);
    add_logits(logits, ".att_dst", Linear(conv + ".lin.weight", root));
    if (!drawn.ages.empty())
      add_logits(logits, ".att_edge", Linear(conv + ".lin_edge.weight", drawn.ages[edge]));
    for (Traced& logit : logits) logit = Exp(Rectified(logit, 0.2));
    AddRow(totals, logits);
    for (size_t c = 0; c < out.size(); ++c) out[c] = out[c] + (logits[c / width] * source[c]);
  }
  for (size_t c = 0; c < out.size(); ++c) out[c] = out[c] * Power(totals[c / width], -1);
  return out;
}

TracedRow SlowTypedModel::Message(size_t layer, size_t type, const TimedNode& node,
                                  const Row& root) {
  const Drawn drawn = Draw(layer, type, node);
  if (drawn.sources.empty()) return Row(options_.hidden);
  const std::string prefix = Numbered("layers", layer);
  const std::string conv = Numbered(prefix + ".convs", type);
  const bool single = !tables_.edges[SetOf(type)].key_column.empty();
  Row out;
  if (tensors_.contains(prefix + ".basis")) {
    const size_t size = size_t{options_.hidden} * options_.hidden;
    for (size_t base = 0; const Traced& share : tensors_.at(Numbered(prefix + ".comp", type))) {
      const Row matrix = RowAt(tensors_.at(prefix + ".basis"), base++, size);
      AddRow(out, TimesMatrix(matrix, MeanRow(drawn.sources)), share);
    }
  } else if (options_.kind == ModelKind::kGat && !single) {
    out = Attend(conv, drawn, root);
  } else {
    out = Linear(conv + ".lin_l.weight", MeanRow(drawn.sources));
  }
  if (single) return out;
  Row context = MeanRow(drawn.ages);
  context.push_back({std::log1p(drawn.degree)});
  AddRow(out, Linear(Numbered(prefix + ".contexts", type) + ".weight", context));
  return out;
}

TracedRow SlowTypedModel::Layer(size_t layer, NodeSetId set, const TimedNode& node) {
  const auto name = [&](const std::string& list) {
    return Numbered(Numbered("layers", layer) + "." + list, TypeOf(set));
  };
  const PlainNodes& nodes = tables_.nodes[set];
  const Row root = Hidden(layer, set, node);
  Row sum = Linear(name("roots") + ".weight", root);
  AddRow(sum, tensors_.at(name("roots") + ".bias"));
  if (layer == 0 && nodes.timed)
    AddRow(sum,
           Linear(name("ages") + ".weight", SlowAgeFeatures(node.time, nodes.times[node.node])));
  if (options_.residual) AddRow(sum, root);
  for (size_t type = 0; type < encoders_.edges.size(); ++type) {
    if (encoders_.edges[type].dst == nodes.name) AddRow(sum, Message(layer, type, node, root));
  }
  if (options_.layer_norm) {
    sum = Normalised(sum, tensors_.at(name("norms") + ".weight"),
                     tensors_.at(name("norms") + ".bias"));
  }
  for (uint32_t c = 0; dropout_ && c < sum.size(); ++c)
    sum[c] = dropout_(layer, TypeOf(set), node, c) * sum[c];
  return AllRectified(sum);
}

const TracedRow& SlowTypedModel::Hidden(size_t layers, NodeSetId set, const TimedNode& node) {
  Row& row = hidden_[{layers, set, node}];
  if (row.empty()) row = layers == 0 ? Input(set, node) : Layer(layers - 1, set, node);
  return row;
}

TracedRow SlowTypedModel::Logits(const TimedNode& seed) {
  Row logits = Linear("head.weight", Hidden(sampling_.hops(), sampling_.seeds, seed));
  AddRow(logits, tensors_.at("head.bias"));
  return logits;
}

std::map<std::string, std::vector<double>> SlowTypedModel::Gradients(const Traced& result) const {
  const std::vector<double> derivatives = tape_.Derivatives(result);
  std::map<std::string, std::vector<double>> gradients;
  for (const auto& [name, values] : tensors_) {
    for (const Traced& value : values) gradients[name].push_back(derivatives[value.place]);
  }
  return gradients;
}

}  // namespace sluice::test
