"""A small shop as CSV tables, whose labels follow from each user's past.

Every order has an amount and an item, and every item has a colour. Amounts and colours are drawn
anew for each order, so only a user's latest orders tell anything of these tasks:

    keen     class         whether the mean amount of the last RECENT orders is above 50
    spend    real          that mean
    colours  multi-label   whether the last order's item is red, and whether the mean is above 50
    member   class         with no time: a coin that was tossed for the user's club, a bare id
"""

import numpy as np

RECENT = 3
DAYS = 100
VALID_FROM = 80
TEST_FROM = 90

SCHEMA = """\
nodes:
  clubs: {{}}
  items: {{file: items.csv, id: item_id}}
  users: {{file: users.csv, id: user_id, references: {{club_id: clubs}}}}
  orders:
    file: orders.csv
    id: order_id
    time: placed_at
    references: {{user_id: users, item_id: items}}
edges:
  follows: {{file: follows.csv, src: {{follower: users}}, dst: {{followed: users}}, time: since}}
tasks:
  keen: {{{timed}, label: keen, kind: class}}
  spend: {{{timed}, label: spend, kind: real}}
  colours: {{{timed}, label: [red, high], kind: multi-label}}
  member: {{file: members.csv, node: {{user_id: users}}, label: member, split: [0.6, 0.2, 0.2]}}
  will_follow: {{edges: follows}}
"""

APPEND = """\
nodes:
  users: {{file: users.csv, id: user_id, references: {{club_id: clubs}}}}
  orders:
    file: orders.csv
    id: order_id
    time: placed_at
    references: {{user_id: users, item_id: items}}
tasks:
  keen: {{{timed}, label: keen, kind: class}}
  spend: {{{timed}, label: spend, kind: real}}
"""


def date(day):
    return str(np.datetime64("2026-01-01") + np.timedelta64(int(day), "D"))


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def timed_task(split):
    return f"file: labels.csv, node: {{user_id: users}}, time: as_of, split: {split}"


def by_time(valid_from, test_from):
    return f"{{valid_from: {date(valid_from)}, test_from: {date(test_from)}}}"


class Shop:
    """The shop's first DAYS days, and 30 more with 20 more users, for an append."""

    def __init__(self, users=200, orders_a_day=0.2, seed=0):
        random = np.random.default_rng(seed)
        self.known = users
        self.red = random.random(30) < 0.5
        self.clubs = random.integers(0, 12, users + 20)
        self.follows = random.integers(0, [users, users, DAYS], (3 * users, 3))
        self.orders, self.labels = [], []
        for user in range(users + 20):
            first = 0 if user < users else DAYS
            days = first + np.flatnonzero(random.random(DAYS + 30 - first) < orders_a_day)
            items, amounts = random.integers(0, 30, len(days)), random.integers(0, 101, len(days))
            self.orders += zip([user] * len(days), items, days, amounts, strict=True)
            for day in range(first + 20 + user % 5, DAYS + 30, 5):
                if past := np.searchsorted(days, day, "right"):
                    mean = amounts[max(past - RECENT, 0) : past].mean()
                    self.labels.append((user, day, mean, self.red[items[past - 1]], int(mean > 50)))

    def write_days(self, folder, days, users):
        folder.mkdir(parents=True, exist_ok=True)
        rows = ((f"u{user}", f"c{self.clubs[user]}", 20 + user * 7 % 40) for user in users)
        write_csv(folder / "users.csv", "user_id,club_id,age", rows)
        rows = (
            (number, f"u{user}", f"i{item}", date(day), f"{amount}.0")
            for number, (user, item, day, amount) in enumerate(self.orders)
            if day in days
        )
        write_csv(folder / "orders.csv", "order_id,user_id,item_id,placed_at,amount", rows)
        words, splits = ["no", "yes"], ["train", "train", "valid", "test"]
        rows = (
            (f"u{user}", date(day), words[high], f"{mean:.2f}", int(red), high, splits[user % 4])
            for user, day, mean, red, high in self.labels
            if day in days
        )
        write_csv(folder / "labels.csv", "user_id,as_of,keen,spend,red,high,by_user", rows)

    def write(self, folder, split=None):
        """Returns the schema's path. `split` is that of the timed tasks, as YAML."""
        self.write_days(folder, range(DAYS), range(self.known))
        rows = ((f"i{item}", "red" if red else "blue") for item, red in enumerate(self.red))
        write_csv(folder / "items.csv", "item_id,colour", rows)
        rows = ((f"u{a}", f"u{b}", date(day)) for a, b, day in self.follows if a != b)
        write_csv(folder / "follows.csv", "follower,followed,since", rows)
        rows = ((f"u{user}", ["in", "out"][self.clubs[user] % 2]) for user in range(self.known))
        write_csv(folder / "members.csv", "user_id,member", rows)
        timed = timed_task(split or by_time(VALID_FROM, TEST_FROM))
        (folder / "graph.yaml").write_text(SCHEMA.format(timed=timed))
        return folder / "graph.yaml"

    def write_later(self, folder):
        """Returns the path of the append's schema, whose examples are in all three splits."""
        self.write_days(folder, range(DAYS, DAYS + 30), range(self.known, self.known + 20))
        timed = timed_task(by_time(DAYS + 10, DAYS + 20))
        (folder / "later.yaml").write_text(APPEND.format(timed=timed))
        return folder / "later.yaml"
