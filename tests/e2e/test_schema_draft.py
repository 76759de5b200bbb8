"""`sluice schema` drafts what a person would write, and says where it has guessed."""

import numpy as np
import pandas as pd
import pytest
import yaml

RANDOM = np.random.default_rng(0)


@pytest.fixture
def draft(sluice, tmp_path):
    """Writes tables as CSV, and returns their drafted schema, which must import, and its doubts."""

    def run(imports=True, **tables):
        (tmp_path / "export").mkdir(exist_ok=True)
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(tmp_path / f"export/{name}.csv", index=False)
        report = sluice("schema", tmp_path / "export", "--out", tmp_path / "graph.yaml")
        if imports:
            sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml")
        text = (tmp_path / "graph.yaml").read_text()
        assert text.count("# UNSURE: ") == len(report["doubts"])
        return yaml.safe_load(text), "\n".join(report["doubts"])

    return run


def days(count, start="2026-01-01"):
    return pd.Timestamp(start) + pd.to_timedelta(RANDOM.integers(200, size=count), "D")


def test_f1s_thirteen_foreign_keys_are_found_and_no_others(sluice, real_data, tmp_path):
    report = sluice("schema", real_data / "f1", "--out", tmp_path / "graph.yaml")
    drafted = yaml.safe_load((tmp_path / "graph.yaml").read_text())
    known = yaml.safe_load((real_data / "f1/graph.yaml").read_text())
    assert report["references"] == 13
    for section, keys in (("nodes", ["id", "time", "references"]), ("tasks", ["node", "label"])):
        assert set(drafted[section]) == set(known[section])
        for name, entry in known[section].items():
            assert [drafted[section][name].get(key) for key in keys] == list(map(entry.get, keys))
    sluice("import", tmp_path / "data", "--schema", tmp_path / "graph.yaml")


def test_the_draft_of_a_generated_warehouse_is_its_schema(sluice, tmp_path):
    sluice("generate", tmp_path / "shop", "--tables", "--rows", 200_000)
    drafted = yaml.safe_load(sluice("schema", tmp_path / "shop")["text"])
    known = yaml.safe_load((tmp_path / "shop/graph.yaml").read_text())
    for name, entry in known["nodes"].items():
        for key in ("id", "time", "references"):
            assert drafted["nodes"][name].get(key) == entry.get(key)
    for key in ("node", "time", "label"):
        assert drafted["tasks"]["churn"][key] == known["tasks"]["churn"][key]


def test_a_small_count_is_no_key_though_its_values_are_ids(draft):
    orders = {
        "id": range(1, 3001),
        "buyer_user_id": RANDOM.integers(1, 2001, 3000),
        "quantity": RANDOM.integers(1, 9, 3000),
        "n_users": RANDOM.integers(1, 9, 3000),
        "status_id": RANDOM.integers(1, 5, 3000),
    }
    schema, doubts = draft(users={"id": range(1, 2001), "age": 30}, orders=orders)
    assert schema["nodes"]["orders"]["references"] == {"buyer_user_id": "users"}
    assert schema["nodes"]["orders"]["encode"] == {"status_id": "category"}
    assert '"status_id" looks like a key' in doubts


def test_keys_with_other_names_are_found_by_value_and_marked(draft):
    accounts = [f"acct-{i}" for i in range(5000)]
    schema, doubts = draft(
        accounts={"account": accounts, "label": RANDOM.choice(["ok", "bad"], 5000)},
        payments={
            "payee": RANDOM.choice(accounts, 9000),
            "payer": RANDOM.choice(accounts[:40], 9000),
            "amount": RANDOM.lognormal(3, 2, 9000),
            "ts": 1_767_225_600_000 + RANDOM.integers(10**9, size=9000),
        },
    )
    assert schema["edges"]["payments"] == {
        "file": "export/payments.csv",
        "time": "ts",
        "time_unit": "ms",
        "src": {"payer": "accounts"},
        "dst": {"payee": "accounts"},
        "encode": {"amount": "log"},
    }
    assert schema["tasks"]["accounts_label"]["label"] == "label"
    assert '"payer" refers to accounts by its values alone' in doubts


def test_a_date_that_follows_its_row_is_excluded_and_a_birthday_is_no_time(draft):
    placed = days(300)
    schema, doubts = draft(
        users={"user_id": range(50), "date_of_birth": days(50, "1980-01-01")},
        orders={
            "order_id": range(300),
            "user_id": pd.Series(RANDOM.integers(50, size=300)).where(np.arange(300) % 7 > 0),
            "refunded_on": (placed + pd.Timedelta(days=9)).where(np.arange(300) % 5 == 0),
            "placed": placed,
        },
    )
    assert "time" not in schema["nodes"]["users"]
    orders = schema["nodes"]["orders"]
    assert (orders["time"], orders["exclude"]) == ("placed", ["refunded_on"])
    assert orders["references"] == {"user_id": "users"}
    assert "refunded_on" in doubts


@pytest.mark.parametrize(("last_day", "pattern"), [(28, "%d/%m/%Y"), (12, None)])
def test_a_local_date_gets_a_format_only_if_one_fits(draft, last_day, pattern):
    dates = [f"{day:02}/03/2026" for day in range(1, last_day + 1)]
    visits = {"visit_id": range(last_day), "user_id": 1, "date": dates}
    schema, doubts = draft(users={"user_id": [1, 2]}, visits=visits, imports=bool(pattern))
    assert schema["nodes"]["visits"].get("time_format") == pattern
    assert ("time_format" in doubts) == (pattern is None)


def test_odd_names_stay_text_and_stray_files_are_named(draft, tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    schema, doubts = draft(
        users={"user_id": [1, 2, 3], "a: {b}, #c": ["x", "y", "x"], "null": ["u", "v", "u"]},
        orders={"order_id": [1, 2, 3], "user_id": [1, 2, 9]},
        rates={"currency": ["EUR", "USD"], "rate": [1.0, 1.1]},
        imports=False,
    )
    assert schema["nodes"]["users"]["encode"] == {"a: {b}, #c": "category", "null": "category"}
    assert set(schema["nodes"]) == {"users", "orders"}
    for words in ('"photo.png" is left out', '"rates" is left out', "33% of the values"):
        assert words in doubts


def test_no_table_and_no_earlier_draft_is_replaced_unasked(draft, sluice, tmp_path):
    draft(users={"user_id": [1, 2]}, orders={"order_id": [1, 2], "user_id": [2, 1]})
    export = tmp_path / "export"
    assert "--force" in sluice.fails("schema", export, "--out", tmp_path / "graph.yaml")
    sluice.fails("schema", export, "--out", export / "users.csv", "--force")
    assert (export / "users.csv").read_text() == "user_id\n1\n2\n"
    assert "is not a folder" in sluice.fails("schema", export / "users.csv")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d", "%s"])
def test_a_later_date_is_excluded_however_it_is_written(draft, form):
    placed = days(200)
    times = {"closed_at": placed + pd.Timedelta(days=9), "placed_at": placed}
    orders = {name: one.strftime(form) for name, one in times.items()}
    schema, _ = draft(
        users={"user_id": [1, 2]}, orders={"order_id": range(200), "user_id": 1} | orders
    )
    drafted = schema["nodes"]["orders"]
    assert (drafted["time"], drafted["exclude"]) == ("placed_at", ["closed_at"])


def test_one_empty_cell_does_not_cost_a_table_its_time(draft):
    orders = {
        "order_id": range(200),
        "user_id": 1,
        "placed_at": days(200).where(np.arange(200) > 0),
    }
    schema, doubts = draft(users={"user_id": [1, 2]}, orders=orders, imports=False)
    assert schema["nodes"]["orders"]["time"] == "placed_at"
    assert "is empty in 1 rows" in doubts


@pytest.mark.parametrize("own_id", [{}, {"purchase_id": range(2000)}])
def test_a_lone_table_of_purchases_becomes_a_recommendation_task(draft, sluice, tmp_path, own_id):
    pairs = {"user_id": RANDOM.integers(100, size=2000), "item_id": RANDOM.integers(80, size=2000)}
    schema, doubts = draft(purchases=own_id | pairs)
    assert schema["nodes"] == {"users": {}, "items": {}}
    ends = {"src": {"user_id": "users"}, "dst": {"item_id": "items"}}
    unused = {"exclude": ["purchase_id"]} if own_id else {}
    assert schema["edges"]["purchases"] == {"file": "export/purchases.csv"} | ends | unused
    assert schema["tasks"]["purchases_links"]["edges"] == "purchases"
    assert "no labels were found" in doubts
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", "--epochs", 1)
    assert "recall@20" in report["test_scores"]


def test_users_are_not_movies_though_their_numbers_are_among_the_movies(draft):
    ratings = {"userId": RANDOM.integers(1, 50, 900), "movieId": RANDOM.integers(1, 300, 900)}
    schema, _ = draft(movies={"movieId": range(1, 300), "year": 1999}, ratings=ratings)
    assert schema["edges"]["ratings"]["src"] == {"userId": "users"}
    assert schema["edges"]["ratings"]["dst"] == {"movieId": "movies"}


@pytest.mark.parametrize(
    ("names", "types"),
    [
        ("src dst", "nodes nodes"),
        ("source target", "nodes nodes"),
        ("follower_id followee_id", "nodes nodes"),
        ("user_id friend_id", "users users"),
        ("from_account to_account", "accounts accounts"),
        ("user1_id user2_id", "users users"),
        ("user item", "users items"),
        ("customer_id sku", "customers skus"),
        ("CustomerID StockCode", "customers stocks"),
        ("card_id merchant_id", "cards merchants"),
        ("person_id company_id", "persons companies"),
    ],
)
def test_the_ends_of_a_lone_table_share_a_type_only_if_their_names_say_so(draft, names, types):
    schema, _ = draft(pairs={name: RANDOM.integers(100, size=900) for name in names.split()})
    ends = schema["edges"]["pairs"]["src"] | schema["edges"]["pairs"]["dst"]
    assert ends == dict(zip(names.split(), types.split(), strict=True))


def test_a_lone_table_of_dated_purchases_trains_as_drafted(draft, sluice, tmp_path):
    pairs = {name: RANDOM.integers(50, size=900) for name in ("user", "item")}
    schema, _ = draft(purchases=pairs | {"bought_at": days(900)})
    assert schema["edges"]["purchases"]["time"] == "bought_at"
    report = sluice("train", tmp_path / "data", "--out", tmp_path / "run", "--epochs", 1)
    assert report["links"]["valid"] > 0


@pytest.mark.parametrize(("label", "classes"), [("target", 2), ("target", 40), ("class_id", 40)])
def test_a_table_of_labels_is_a_task_and_no_edges(draft, label, classes):
    ids = np.arange(5000, 5300)
    schema, _ = draft(
        users={"user_id": ids, "age": 30},
        follows={"user_id": RANDOM.choice(ids, 900), "friend_id": RANDOM.choice(ids, 900)},
        answers={"user_id": ids, label: RANDOM.integers(classes, size=300)},
    )
    assert list(schema["edges"]) == ["follows"]
    assert {name: task["label"] for name, task in schema["tasks"].items()} == {"answers": label}


def test_a_lone_table_with_labels_keeps_its_ids_and_its_two_kinds_of_key(draft):
    keys = {name: RANDOM.integers(50, size=900) for name in ("card_id", "merchant_id")}
    labels = {"is_fraud": RANDOM.integers(2, size=900)}
    schema, _ = draft(transactions={"transaction_id": range(900)} | keys | labels)
    assert schema["nodes"]["transactions"]["id"] == "transaction_id"
    references = {"card_id": "cards", "merchant_id": "merchants"}
    assert schema["nodes"]["transactions"]["references"] == references


@pytest.mark.parametrize("own_id", [{}, {"payment_id": range(600)}])
def test_a_list_of_other_ids_is_not_taken_for_the_nodes_to_predict(draft, sluice, tmp_path, own_id):
    payments = {name: RANDOM.integers(100, size=600) for name in ("from_account", "to_account")}
    payments |= {"amount": RANDOM.integers(100, size=600), "is_fraud": RANDOM.integers(2, size=600)}
    draft(accounts={"account_id": range(100), "age": 30}, payments=own_id | payments)
    sluice("train", tmp_path / "data", "--out", tmp_path / "run", "--epochs", 1)
    predict = ["predict", tmp_path / "run", "--out", tmp_path / "out.csv", "--nodes"]
    for header in ("from_account", "amount", "account_id"):
        (tmp_path / "list.csv").write_text(f"{header},note\n1,a\n2,b\n")
        assert 'does not hold ids of "payments"' in sluice.fails(*predict, tmp_path / "list.csv")
    (tmp_path / "list.csv").write_text("from_account,node\n1,500\n2,501\n")
    sluice(*predict, tmp_path / "list.csv")
    assert pd.read_csv(tmp_path / "out.csv").node.tolist() == [500, 501]
