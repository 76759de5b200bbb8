// A prediction reaches Python as the tuple (label, score, values), and a scored node as (id,
// score).
#include "sluice/predictor.h"

#include "tools/python/bindings.h"
#include "tools/python/calls.h"
#include "tools/python/definitions.h"

namespace sluice::python {
namespace {

using Texts = std::vector<std::string>;

Predictor OpenPredictor(const std::filesystem::path& run,
                        const std::optional<std::filesystem::path>& dataset,
                        const std::vector<int>& fanout, bool embeddings, bool other_edges,
                        const std::optional<std::string>& memory, int threads) {
  return Opened([&](const Hooks& hooks) {
    return Predictor(run, {dataset.value_or(""), fanout, embeddings, {}, other_edges},
                     ResourcesOf(memory, threads), hooks);
  });
}

Object TuplesOf(const Prediction& one) { return Tuple(one.label, one.score, one.values); }
Object TuplesOf(const ScoredNode& one) { return Tuple(one.id, one.score); }

template <typename T>
Object TuplesOf(const std::vector<T>& all) {
  Object list = Object::List();
  for (const T& one : all) list.Append(TuplesOf(one));
  return list;
}

// The result of request(), which runs without the GIL.
template <typename Request>
Object Answer(const Request& request) {
  return TuplesOf([&] {
    const WithoutGil released;
    return request();
  }());
}

Texts LabelNames(Predictor& self) { return self.labels(); }
Texts ColumnNames(Predictor& self) { return self.columns(); }

Object PredictNodes(Predictor& self, const Texts& ids, const std::optional<std::string>& at) {
  return Answer([&] { return at ? self.PredictAt(ids, *at) : self.Predict(ids); });
}

Object PredictNew(Predictor& self, const std::vector<float>& features, const Texts& neighbours) {
  return Answer([&] { return self.PredictNew({features, neighbours}); });
}

Object PredictRow(Predictor& self, const std::map<std::string, std::string>& cells,
                  const std::string& at) {
  return Answer([&] { return self.PredictRow({cells, at}); });
}

std::vector<float> ScorePairs(Predictor& self, const Texts& sources, const Texts& destinations,
                              const std::string& relation) {
  return self.Score(sources, destinations, relation);
}

Object Top(Predictor& self, const std::string& source, uint32_t count, bool keep_known,
           const std::string& relation) {
  return Answer([&] { return self.Top(source, count, keep_known, relation); });
}

}  // namespace

void BindPredictor(const Object& module) {
  DefineClass<OpenPredictor>(
      module, "sluice._core.Predictor",
      {Method<Predictor, LabelNames>("labels"), Method<Predictor, ColumnNames>("columns"),
       Method<Predictor, PredictNodes>("predict"), Method<Predictor, PredictNew>("predict_new"),
       Method<Predictor, PredictRow>("predict_row"),
       Method<Predictor, ScorePairs, Gil::kReleased>("score"), Method<Predictor, Top>("top")});
}

}  // namespace sluice::python
