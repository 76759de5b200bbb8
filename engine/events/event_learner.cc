#include "engine/events/event_learner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kLinksInTask = 32;
constexpr size_t kVectorTasks = 32;
// Adagrad's sums start here, so a vector that was only ever an unlikely negative hardly moves.
constexpr float kFirstSquare = 0.1F;
// A constant added to all scores changes no loss, so some slopes get only rounding for a gradient.
// This is large enough for Adam to leave those alone.
constexpr double kSlopeEpsilon = 1e-5;

size_t LinksInStep(const LinkView& view, const TrainOptions& options) {
  return std::min<uint64_t>(options.batch_size, 2 * view.task.info.train);
}

size_t MostChoices(const TrainOptions& options) {
  return options.model.fanout.front() + 1 + options.link.negatives;
}

void StepByAdagrad(std::span<const float> gradient, float lr, std::span<float> values,
                   std::span<float> squares) {
  for (size_t i = 0; i < values.size(); ++i) {
    squares[i] += gradient[i] * gradient[i];
    values[i] -= lr * gradient[i] / std::sqrt(kFirstSquare + squares[i]);
  }
}

}  // namespace

uint64_t EventLearner::Footprint(const Resources& resources, const LinkView& view,
                                 const TrainOptions& options) {
  const uint64_t links = LinksInStep(view, options);
  const uint64_t choices = links * MostChoices(options);
  return ByteStream::Footprint(EventCursor::kBufferBytes) + Arrivals::Footprint(view) +
         Activity::Footprint(view) + ChargeFor<EventQuery>(links) + ChargeFor<Link>(links) +
         ChargeFor<uint32_t>(options.link.negatives) + ChargeFor<bool>(view.dst.count) +
         ChargeFor<Choice>(choices) + ChargeFor<float>(2 * links * options.learned.dim) +
         ChargeFor<uint64_t>(choices) + ChargeFor<HistoryCurves>(CeilDiv(links, kLinksInTask)) +
         PartnerFinder::Footprint(resources, view, links, options.model.fanout.front());
}

EventLearner::EventLearner(const Resources& resources, const EventLog& log,
                           const TrainOptions& options, const Candidates* candidates,
                           uint64_t first_step)
    : resources_(resources),
      log_(log),
      options_(options),
      candidates_(candidates),
      stride_(MostChoices(options)),
      training_(resources.memory, log),
      arrivals_(resources.memory, log),
      activity_(resources.memory, log),
      queries_(
          resources.memory.AllocateArray<EventQuery>(LinksInStep(log.view(), options), "a batch")),
      links_(resources.memory.AllocateArray<Link>(queries_.size(), "a batch")),
      negatives_(resources.memory.AllocateArray<uint32_t>(options.link.negatives, "a batch")),
      is_partner_(resources.memory.AllocateArray<bool>(log.view().dst.count, "a batch")),
      choices_(resources.memory.AllocateArray<Choice>(links_.size() * stride_, "a batch")),
      vectors_(resources.memory.AllocateArray<float>(2 * links_.size() * options.learned.dim,
                                                     "a batch")),
      touches_(resources.memory.AllocateArray<uint64_t>(choices_.size(), "a batch")),
      gradients_(resources.memory.AllocateArray<HistoryCurves>(CeilDiv(links_.size(), kLinksInTask),
                                                               "a batch")),
      partners_(resources, log, links_.size(), options.model.fanout.front()) {
  std::ranges::fill(is_partner_, false);
  for (uint64_t link = 0; link < first_step * options.batch_size; ++link)
    training_.NextIn(Split::kTrain);
}

bool EventLearner::MayAnswer(uint32_t src, uint32_t node) const {
  const LinkView& view = log_.view();
  return (view.two_types() || node != src) &&
         (candidates_ == nullptr || candidates_->Has(view.first_dst + node));
}

std::span<float> EventLearner::VectorsOf(size_t link) const {
  const size_t dim = options_.learned.dim;
  return vectors_.span().subspan(2 * link * dim, 2 * dim);
}

EventLearner::Loss EventLearner::Step(RandomKey key, const Parameters& weights,
                                      OptimiserState& optimiser) {
  ReadLinks();
  if (count_ == 0) return {};
  partners_.Find(queries_.span().first(count_));
  DrawNegatives(key.With(0));
  for (size_t link = 0; link < count_; ++link) ListChoices(link);

  const HistoryWeights model(weights);
  StartPartnerVectors(key.With(1), model);
  const HistoryCurves curves(model.slopes());
  resources_.pool.ParallelFor(CeilDiv(count_, kLinksInTask), [&](size_t task, int) {
    gradients_[task] = {};
    for (size_t link = task * kLinksInTask; link < std::min((task + 1) * kLinksInTask, count_);
         ++link)
      Differentiate(link, model, curves, gradients_[task]);
  });
  StepVectors(model, HistoryWeights(optimiser.second_moment));
  StepSlopes(weights, optimiser);
  Loss loss{.links = static_cast<double>(count_)};
  for (const Link& link : links_.span().first(count_)) loss.sum += link.loss;
  return loss;
}

// A link to a node that has had no event is a miss whatever the weights, so it teaches nothing.
void EventLearner::ReadLinks() {
  count_ = 0;
  for (size_t read = 0; read < links_.size(); ++read) {
    const std::optional<Event> event = training_.NextIn(Split::kTrain);
    if (!event) break;
    queries_[count_] = arrivals_.Ask(event->src, event->time);
    if (!arrivals_.Seen(event->dst) || !MayAnswer(event->src, event->dst)) continue;
    links_[count_++] = {.dst = event->dst,
                        .arrived = static_cast<uint32_t>(arrivals_.order().size())};
  }
}

// Takes distinct nodes, and all of them if they are few enough. Those that are no candidates are
// passed over.
void EventLearner::DrawNegatives(RandomKey key) {
  const std::span<const uint32_t> order = arrivals_.order().first(links_[count_ - 1].arrived);
  const RandomPermutation shuffle(order.size(), key);
  const NodeId first = log_.view().first_dst;
  drawn_ = 0;
  for (uint64_t i = 0; i < order.size() && drawn_ < negatives_.size(); ++i) {
    const uint64_t place = shuffle(i);
    if (candidates_ == nullptr || candidates_->Has(first + order[place]))
      negatives_[drawn_++] = place;
    stands_for_ = static_cast<float>(order.size()) / static_cast<float>(i + 1);
  }
}

void EventLearner::ListChoices(size_t link) {
  Link& own = links_[link];
  const EventQuery& query = queries_[link];
  activity_.AdvanceTo(query.time);
  Choice* const first = &choices_[link * stride_];
  own.choices = 0;
  const auto add = [&](uint32_t node, float offset) {
    if (node == own.dst) own.answer = own.choices;
    first[own.choices++] = {node, offset, activity_.Of(node)};
  };
  const std::span<const Partner> partners = partners_.Of(link);
  for (const Partner& partner : partners) {
    add(partner.node, MayAnswer(query.src, partner.node) ? 0 : -INFINITY);
    is_partner_[partner.node] = true;
  }
  if (!is_partner_[own.dst]) add(own.dst, 0);
  const float offset = std::log(stands_for_);
  for (const uint32_t place : negatives_.span().first(drawn_)) {
    const uint32_t node = arrivals_.order()[place];
    if (place < own.arrived && !is_partner_[node] && node != own.dst && MayAnswer(query.src, node))
      add(node, offset);
  }
  for (const Partner& partner : partners) is_partner_[partner.node] = false;
}

// A partner vector is drawn when it is first used, so a node that training never meets keeps zeros.
// Target vectors start at zero, and get their gradient from these.
void EventLearner::StartPartnerVectors(RandomKey key, const HistoryWeights& weights) const {
  RandomStream random(key);
  const double bound = std::sqrt(3.0 / weights.shape().dim);
  for (size_t link = 0; link < count_; ++link) {
    for (const Partner& partner : partners_.Of(link)) {
      const std::span<float> vector = weights.partner(partner.node);
      if (std::ranges::any_of(vector, [](float value) { return value != 0; })) continue;
      for (float& value : vector) value = static_cast<float>(bound * ((2 * random.Unit()) - 1));
    }
  }
}

void EventLearner::Differentiate(size_t link, const HistoryWeights& weights,
                                 const HistoryCurves& curves, HistoryCurves& gradient) const {
  const std::span<const Partner> partners = partners_.Of(link);
  const std::span<Choice> choices = ChoicesOf(link);
  const std::span<float> source = VectorsOf(link).first(weights.shape().dim);
  const std::span<float> source_gradient = VectorsOf(link).last(weights.shape().dim);
  SumPartners(weights, partners, source);
  float highest = -INFINITY;
  for (size_t i = 0; i < choices.size(); ++i) {
    Choice& choice = choices[i];
    choice.value +=
        DotOf(source, weights.target(choice.node)) + curves.activity.At(choice.activity);
    if (i < partners.size()) choice.value += curves.pair.At(partners[i].positions);
    highest = std::max(highest, choice.value);
  }
  Link& own = links_[link];
  const float answer = choices[own.answer].value;
  float total = 0;
  for (Choice& choice : choices) total += choice.value = std::exp(choice.value - highest);
  own.loss = std::log(total) + highest - answer;

  std::ranges::fill(source_gradient, 0.0F);
  for (size_t i = 0; i < choices.size(); ++i) {
    Choice& choice = choices[i];
    choice.value = (choice.value / total) - (i == own.answer ? 1.0F : 0.0F);
    AddScaled(weights.target(choice.node), choice.value, source_gradient);
    gradient.activity.AddGradient(choice.activity, choice.value);
    if (i < partners.size()) gradient.pair.AddGradient(partners[i].positions, choice.value);
  }
}

void EventLearner::StepVectors(const HistoryWeights& weights, const HistoryWeights& squares) const {
  size_t count = 0;
  for (size_t link = 0; link < count_; ++link) {
    for (size_t i = link * stride_; const Choice& choice : ChoicesOf(link))
      touches_[count++] = (uint64_t{choice.node} << 32) | i++;
  }
  const std::span<uint64_t> touches = touches_.span().first(count);
  SortKeys(touches);
  const size_t dim = weights.shape().dim;
  const auto lr = static_cast<float>(options_.learned.lr);
  // A task has the nodes whose first touch is in its share.
  resources_.pool.ParallelFor(kVectorTasks, [&](size_t task, int) {
    auto [next, end] = ShareOf(count, kVectorTasks, task);
    const auto node_at = [&](size_t i) { return touches[i] >> 32; };
    while (next > 0 && next < end && node_at(next) == node_at(next - 1)) ++next;
    std::vector<float> sums(2 * dim);
    const std::span<float> as_target = std::span(sums).first(dim);
    const std::span<float> as_partner = std::span(sums).last(dim);
    while (next < end) {
      const uint64_t node = node_at(next);
      std::ranges::fill(sums, 0.0F);
      bool is_partner = false;
      for (; next < count && node_at(next) == node; ++next) {
        const auto choice = static_cast<uint32_t>(touches[next]);
        const size_t link = choice / stride_;
        AddScaled(VectorsOf(link).first(dim), choices_[choice].value, as_target);
        const std::span<const Partner> partners = partners_.Of(link);
        if (choice % stride_ >= partners.size()) continue;
        AddScaled(VectorsOf(link).last(dim), partners[choice % stride_].weight, as_partner);
        is_partner = true;
      }
      StepByAdagrad(as_target, lr, weights.target(node), squares.target(node));
      if (is_partner) StepByAdagrad(as_partner, lr, weights.partner(node), squares.partner(node));
    }
  });
}

void EventLearner::StepSlopes(const Parameters& weights, OptimiserState& optimiser) const {
  constexpr double kFirstDecay = 0.9;
  constexpr double kSecondDecay = 0.999;
  std::array<float, kAllSlopes> sums{};
  for (const HistoryCurves& some : gradients_.span().first(CeilDiv(count_, kLinksInTask))) {
    some.activity.AddToSlopes(std::span(sums).first(CurveSum::kSlopes));
    some.pair.AddToSlopes(std::span(sums).last(CurveSum::kSlopes));
  }
  const auto steps = static_cast<double>(++optimiser.steps);
  const double first_bias = 1 - std::pow(kFirstDecay, steps);
  const double second_bias = 1 - std::pow(kSecondDecay, steps);
  for (size_t i = 0; i < kAllSlopes; ++i) {
    float& slope = weights.values()[i];
    float& first = optimiser.first_moment.values()[i];
    float& second = optimiser.second_moment.values()[i];
    const double gradient =
        (sums[i] / static_cast<double>(count_)) + (options_.weight_decay * slope);
    first = static_cast<float>((kFirstDecay * first) + ((1 - kFirstDecay) * gradient));
    second =
        static_cast<float>((kSecondDecay * second) + ((1 - kSecondDecay) * gradient * gradient));
    slope -= static_cast<float>(options_.lr * (first / first_bias) /
                                (std::sqrt(second / second_bias) + kSlopeEpsilon));
  }
}

}  // namespace sluice
