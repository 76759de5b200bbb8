// A made-up shop of any size, whose every row is a function of the seed, so that it needs no
// memory.
//
// Each user's life is cut into periods of kPeriodDays. In each period the user has a hidden mood. A
// user in a low mood buys worse items, rates them lower, and is likely to buy nothing in the next
// period. That is churn, so a model can tell it from past orders and their items, and hardly at all
// from the user's own row.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/base/keyed_random.h"
#include "storage/dataset/time.h"
#include "storage/parquet/row_writer.h"

namespace sluice {

class Shop {
 public:
  static constexpr int64_t kHistoryDays = 100;  // So a further day adds about 1% to the rows.
  static constexpr int64_t kPeriodDays = 10;

  // The columns of each table, in the order in which the methods below write them.
  static std::vector<WrittenColumn> UserColumns();
  static std::vector<WrittenColumn> ItemColumns();
  static std::vector<WrittenColumn> OrderColumns();
  static std::vector<WrittenColumn> ChurnColumns();

  static Time StartOfDay(int64_t day);  // Day 0 is 2026-01-01.

  // A shop whose first kHistoryDays have about `rows` rows in all.
  Shop(uint64_t rows, uint64_t seed);

  // The users and items that exist when `day` starts. They are numbered as they came.
  uint64_t users(int64_t day) const { return users_.CountOn(day); }
  uint64_t items(int64_t day) const { return items_.CountOn(day); }
  // The chances of an order in each day.
  uint64_t slots() const { return slots_; }

  void WriteUser(uint64_t user, RowWriter& out) const;
  void WriteItem(uint64_t item, RowWriter& out) const;
  // Writes the order of a day's `turn`-th chance, if it is taken. Turns are in the order of time.
  bool WriteOrder(int64_t day, uint64_t turn, uint64_t order_id, RowWriter& out) const;
  // Writes whether the user orders nothing in the period that starts on `day`, if one does and it
  // is among those that are labelled.
  bool WriteChurn(int64_t day, uint64_t user, RowWriter& out) const;
  // The first user whose periods start on `day`. Those of every kPeriodDays-th after it do too.
  static uint64_t FirstUserDue(int64_t day) {
    return (kPeriodDays - (day % kPeriodDays)) % kPeriodDays;
  }

 private:
  // Users or items. The founders were there before day 0, and as many again come in the history.
  struct Population {
    uint64_t CountOn(int64_t day) const { return founders + (founders * day / kHistoryDays); }
    Time TimeOf(uint64_t member) const;
    // The member of a rank in popularity. The most popular are scattered among the founders.
    uint64_t MemberOf(uint64_t rank) const { return rank < founders ? shuffle(rank) : rank; }
    uint64_t RankOf(uint64_t member) const {
      return member < founders ? shuffle.Inverse(member) : member;
    }

    uint64_t founders;
    RandomPermutation shuffle;
  };

  uint64_t RankOfSlot(int64_t day, uint64_t slot) const;
  bool HasSlot(int64_t day, uint64_t rank) const;
  double MoodOf(uint64_t user, int64_t period) const;
  bool IsActive(uint64_t user, int64_t period) const;
  double QualityOf(uint64_t item) const;
  int64_t CentsOf(uint64_t item) const;

  RandomKey key_;
  Population users_;
  Population items_;
  uint64_t slots_;
};

}  // namespace sluice
