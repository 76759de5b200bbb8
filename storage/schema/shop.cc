#include "storage/schema/shop.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace sluice {
namespace {

// What a random key is for.
enum ShopDraw : uint8_t {
  kUserRanks,
  kItemRanks,
  kUserRow,
  kItemRow,
  kOrderRow,
  kTurns,
  kOffset,
  kTemper,
  kMood,
  kActivity,
  kQuality,
  kPrice,
  kLabelled,
};

// Shares of the history's rows. Labels are most of the rest.
constexpr double kShareOfUsers = 0.02;
constexpr double kShareOfItems = 0.01;
constexpr double kShareOfOrders = 0.90;
constexpr double kShareLabelled = 0.58;  // The share of the users' periods that get a label.

// A mood is from 0 to 1. The chance of ordering in a period follows from the last period's.
constexpr double kLowMood = 0.4;
constexpr double kActiveAfterLowMood = 0.15;
constexpr double kActiveOtherwise = 0.95;
constexpr double kShareActive = 0.685;  // What those three come to.

constexpr Time kOpeningDay = 20'454 * kOneDay;
constexpr int64_t kFoundingDays = 365;

constexpr std::array<std::string_view, 12> kCountries = {"US", "IN", "BR", "DE", "GB", "JP",
                                                         "FR", "MX", "NG", "ID", "CA", "KR"};
constexpr std::array<std::string_view, 3> kPlans = {"free", "plus", "business"};
constexpr std::array<std::string_view, 8> kDepartments = {"grocery", "clothes", "home",   "books",
                                                          "toys",    "sport",   "garden", "tools"};
constexpr std::array<std::string_view, 3> kChannels = {"app", "web", "store"};

double UnitOf(RandomKey key) { return static_cast<double>(key.bits() >> 11) * 0x1p-53; }

// A number below `count`, where the first ones are much the most usual.
int64_t DrawSkewed(RandomStream& random, uint64_t count) {
  const double x = random.Unit();
  return std::min(static_cast<uint64_t>(x * x * x * static_cast<double>(count)), count - 1);
}

uint64_t ShareOf(uint64_t rows, double share) {
  return std::max<uint64_t>(std::llround(static_cast<double>(rows) * share), 1);
}

int64_t PeriodOf(uint64_t user, int64_t day) {
  return 1 + ((day + static_cast<int64_t>(user % Shop::kPeriodDays)) / Shop::kPeriodDays);
}

int64_t IdOf(uint64_t member) { return static_cast<int64_t>(member) + 1; }

}  // namespace

std::vector<WrittenColumn> Shop::UserColumns() {
  using enum WrittenColumn::Type;
  return {{"user_id"},
          {"signed_up", kTime},
          {.name = "age", .few_values = true},
          {"country", kWord, kCountries},
          {"plan", kWord, kPlans}};
}

std::vector<WrittenColumn> Shop::ItemColumns() {
  using enum WrittenColumn::Type;
  return {{"item_id"},
          {"listed_at", kTime},
          {"department", kWord, kDepartments},
          {"price", kHundredths},
          {"stars", kHundredths}};
}

std::vector<WrittenColumn> Shop::OrderColumns() {
  using enum WrittenColumn::Type;
  return {{"order_id"},
          {"user_id"},
          {"item_id"},
          {"placed_at", kTime},
          {.name = "quantity", .few_values = true},
          {"amount", kHundredths},
          {.name = "rating", .few_values = true},
          {"channel", kWord, kChannels}};
}

std::vector<WrittenColumn> Shop::ChurnColumns() {
  return {{"user_id"},
          {.name = "as_of", .type = WrittenColumn::Type::kTime, .few_values = true},
          {.name = "churned", .few_values = true}};
}

Time Shop::StartOfDay(int64_t day) { return kOpeningDay + (day * kOneDay); }

Shop::Shop(uint64_t rows, uint64_t seed)
    : key_(seed),
      users_{ShareOf(rows, kShareOfUsers / 2),
             {ShareOf(rows, kShareOfUsers / 2), key_.With(kUserRanks)}},
      items_{ShareOf(rows, kShareOfItems / 2),
             {ShareOf(rows, kShareOfItems / 2), key_.With(kItemRanks)}},
      slots_(ShareOf(rows, kShareOfOrders / kShareActive / kHistoryDays)) {}

// A member comes within the day before the first that counts it.
Time Shop::Population::TimeOf(uint64_t member) const {
  constexpr int64_t kSecondsPerDay = kOneDay / kOneSecond;
  const auto seconds = [&](uint64_t members, int64_t days) {
    return static_cast<int64_t>(static_cast<__uint128_t>(members) * days * kSecondsPerDay /
                                founders);
  };
  if (member < founders)
    return StartOfDay(-kFoundingDays) + (seconds(member, kFoundingDays) * kOneSecond);
  return StartOfDay(0) + ((seconds(member + 1 - founders, kHistoryDays) - 1) * kOneSecond);
}

// It never descends with the slot, and squaring gives the first ranks many slots.
uint64_t Shop::RankOfSlot(int64_t day, uint64_t slot) const {
  const double offset = UnitOf(key_.With(kOffset).With(day));
  const double x = (static_cast<double>(slot) + offset) / static_cast<double>(slots_);
  return std::min(static_cast<uint64_t>(x * x * static_cast<double>(users(day))), users(day) - 1);
}

bool Shop::HasSlot(int64_t day, uint64_t rank) const {
  const double x = std::sqrt(static_cast<double>(rank) / static_cast<double>(users(day)));
  uint64_t slot = std::max(x * static_cast<double>(slots_) - 2, 0.0);
  while (slot < slots_ && RankOfSlot(day, slot) < rank) ++slot;
  return slot < slots_ && RankOfSlot(day, slot) == rank;
}

double Shop::MoodOf(uint64_t user, int64_t period) const {
  return (0.6 * UnitOf(key_.With(kTemper).With(user))) +
         (0.4 * UnitOf(key_.With(kMood).With(user).With(period)));
}

bool Shop::IsActive(uint64_t user, int64_t period) const {
  return UnitOf(key_.With(kActivity).With(user).With(period)) <
         (MoodOf(user, period - 1) < kLowMood ? kActiveAfterLowMood : kActiveOtherwise);
}

double Shop::QualityOf(uint64_t item) const { return UnitOf(key_.With(kQuality).With(item)); }

int64_t Shop::CentsOf(uint64_t item) const {
  RandomStream random(key_.With(kPrice).With(item));
  return 199 + (100 * DrawSkewed(random, 300));
}

void Shop::WriteUser(uint64_t user, RowWriter& out) const {
  RandomStream random(key_.With(kUserRow).With(user));
  const auto age = static_cast<int64_t>(18 + random.Below(30));
  out.Write({IdOf(user), users_.TimeOf(user), age + DrawSkewed(random, 40),
             DrawSkewed(random, kCountries.size()), DrawSkewed(random, kPlans.size())});
}

void Shop::WriteItem(uint64_t item, RowWriter& out) const {
  RandomStream random(key_.With(kItemRow).With(item));
  out.Write({IdOf(item), items_.TimeOf(item), DrawSkewed(random, kDepartments.size()),
             CentsOf(item), 100 + (10 * static_cast<int64_t>(41 * QualityOf(item)))});
}

bool Shop::WriteOrder(int64_t day, uint64_t turn, uint64_t order_id, RowWriter& out) const {
  const uint64_t slot = RandomPermutation(slots_, key_.With(kTurns).With(day))(turn);
  const uint64_t user = users_.MemberOf(RankOfSlot(day, slot));
  const int64_t period = PeriodOf(user, day);
  if (!IsActive(user, period)) return false;
  const double mood = MoodOf(user, period);
  RandomStream random(key_.With(kOrderRow).With(day).With(slot));
  uint64_t item = items_.MemberOf(DrawSkewed(random, items(day)));
  const uint64_t other = items_.MemberOf(DrawSkewed(random, items(day)));
  if ((QualityOf(other) < QualityOf(item)) == (mood < kLowMood)) item = other;
  const int64_t quantity = 1 + DrawSkewed(random, 5);
  const auto rating = static_cast<int64_t>((5 * mood) + (3 * random.Unit()) - 0.5);
  // No order is at midnight, where it would be known to the label of the period that it is in.
  const auto second = static_cast<int64_t>(1 + (turn * ((kOneDay / kOneSecond) - 1) / slots_));
  out.Write({static_cast<int64_t>(order_id), IdOf(user), IdOf(item),
             StartOfDay(day) + (second * kOneSecond), quantity, quantity * CentsOf(item),
             std::clamp<int64_t>(rating, 1, 5), DrawSkewed(random, kChannels.size())});
  return true;
}

bool Shop::WriteChurn(int64_t day, uint64_t user, RowWriter& out) const {
  const int64_t period = PeriodOf(user, day);
  if (UnitOf(key_.With(kLabelled).With(user).With(period)) >= kShareLabelled) return false;
  bool orders = false;
  if (IsActive(user, period)) {
    const uint64_t rank = users_.RankOf(user);
    for (int64_t later = day; later < day + kPeriodDays && !orders; ++later)
      orders = HasSlot(later, rank);
  }
  out.Write({IdOf(user), StartOfDay(day), orders ? 0 : 1});
  return true;
}

}  // namespace sluice
