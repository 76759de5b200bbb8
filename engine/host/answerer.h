// What a Predictor is made of. An Answerer knows one kind of data set. Its calls share the weights,
// and each borrows a *session*, which has all else.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/budget.h"
#include "engine/nn/network.h"
#include "engine/run/run_config.h"
#include "sluice/predictor.h"
#include "storage/base/semaphore.h"

namespace sluice {

// The methods are those of Predictor, and are thread-safe.
class Answerer {
 public:
  virtual ~Answerer() = default;

  virtual const std::vector<std::string>& labels() const = 0;
  virtual const std::vector<std::string>& columns() const = 0;
  virtual std::vector<Prediction> PredictAt(std::span<const std::string> ids,
                                            const std::string& at) = 0;
  virtual Prediction PredictNew(const NewNode& node) = 0;
  virtual Prediction PredictRow(const NewRow& row) = 0;
};

// The same for a run on links.
class LinkAnswerer {
 public:
  virtual ~LinkAnswerer() = default;

  // The two lists have one length.
  virtual std::vector<float> Score(std::span<const std::string> sources,
                                   std::span<const std::string> destinations,
                                   const std::string& relation) = 0;
  // `count` is from 1 to kMaxTop.
  virtual std::vector<ScoredNode> Top(const std::string& source, uint32_t count, bool keep_known,
                                      const std::string& relation) = 0;
};

// `own` outlives the answerer.
std::unique_ptr<LinkAnswerer> OpenVectorAnswerer(OwnResources& own, RunConfig config,
                                                 const PredictorOptions& options);
std::unique_ptr<LinkAnswerer> OpenEventAnswerer(OwnResources& own, const RunConfig& config,
                                                const PredictorOptions& options);
std::unique_ptr<Answerer> OpenNodeAnswerer(OwnResources& own, RunConfig config,
                                           const PredictorOptions& options);
std::unique_ptr<Answerer> OpenTypedAnswerer(OwnResources& own, RunConfig config,
                                            const PredictorOptions& options);

// Turns a model's outputs into what the caller gets.
class Interpreter {
 public:
  Interpreter(const Resources& resources, const RunConfig& config, const PredictorOptions& options);

  Output output() const { return output_; }
  const std::vector<std::string>& labels() const { return labels_; }
  Prediction Interpret(std::span<const float> outputs) const;

 private:
  Output output_;
  LabelKind kind_;
  std::optional<RareClass> rare_class_;
  std::vector<std::string> labels_;
};

// The sessions that no call is using.
template <typename Session>
class SessionPool {
 public:
  // Makes `count` sessions, each from `arguments`. Call it once, before any Borrow.
  template <typename... Arguments>
  void Fill(uint64_t count, const Arguments&... arguments) {
    turns_ = std::make_unique<Semaphore>(count);
    while (idle_.size() < count) idle_.push_back(std::make_unique<Session>(arguments...));
  }

  // Waits for a session, and calls use(session).
  template <typename Use>
  void Borrow(const Use& use) {
    const Permit turn = turns_->Acquire(1, {});
    const auto give_back = [this](Session* session) {
      const std::scoped_lock lock(mutex_);
      idle_.emplace_back(session);
    };
    std::unique_lock lock(mutex_);
    const std::unique_ptr<Session, decltype(give_back)> session(idle_.back().release(), give_back);
    idle_.pop_back();
    lock.unlock();
    use(*session);
  }

 private:
  std::unique_ptr<Semaphore> turns_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace sluice
