"""`sluice report` and `sluice completion`."""

import os
import subprocess
from html.parser import HTMLParser

import numpy as np
from node_tables import SMALL, import_nodes, predictions, thirds


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_the_page_stands_alone_and_users_text_stays_text(sluice, small_graph, tmp_path):
    name = "<script>alert(1)<\\script>\"'&amp;<img src=x onerror=y>"
    (tmp_path / f"{name} data").symlink_to(small_graph)
    run = tmp_path / name
    sluice(
        "train",
        tmp_path / f"{name} data",
        "--out",
        run,
        "--fanout",
        "3,3",
        "--hidden",
        16,
        "--epochs",
        3,
    )
    sluice("report", run)
    page = Page(run / "report.html")
    assert name in page.text
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert page.tags.count("svg") == 6
    for words in (
        "Training loss",
        "Validation accuracy",
        "time went",
        "Memory",
        "Disk",
        "changing",
    ):
        assert words in page.text
    assert "--force" in sluice.fails("report", run)
    sluice("report", run, "--force")
    sluice("verify", run)


def test_the_page_leads_with_the_model(sluice, tmp_path):
    rare = "<b onclick=x>&amp;"
    x = np.random.default_rng(0).standard_normal(500)
    labels = np.where(np.arange(500) % 19 == 0, rare, np.where(x > 0, "up", "down"))
    data = import_nodes(
        sluice, tmp_path / "data", {"x": x}, {"label": labels}, "--label-kind", "class"
    )
    run = tmp_path / "run"
    report = sluice("train", data, "--out", run, *SMALL, "--epochs", 20, "--lr", 0.03)
    written = predictions(sluice, run, "--split", "test").prediction
    names = [row["label"] for row in report["breakdown"]["labels"]]
    assert names[2] == rare
    assert report["breakdown"]["confusion"] == [
        [((labels[written.index] == true) & (written == given)).sum() for given in names]
        for true in names
    ]
    commonest = (labels[thirds(500) == "test"] == names[0]).mean()
    sluice("report", run)
    page = Page(run / "report.html")
    assert "onclick" not in page.attributes
    order = [f'flags nothing as "{rare}"', f"test accuracy{report['test']:.4f}{commonest:.4f}"]
    order += ["precision", "Confusion", "Training loss", "Most worth changing", "time went"]
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)


def test_thousands_of_classes_make_a_short_page(sluice, tmp_path):
    labels = {"label": [f"kind {i % 3001}" for i in range(15_005)]}
    features = {"x": np.linspace(-1, 1, 15_005)}
    data = import_nodes(sluice, tmp_path / "data", features, labels, "--label-kind", "class")
    run = tmp_path / "run"
    breakdown = sluice("train", data, "--out", run, *SMALL, "--epochs", 1)["breakdown"]
    assert (len(breakdown["labels"]), breakdown["other_labels"]) == (100, 2901)
    assert np.shape(breakdown["confusion"]) == (13, 13)
    assert np.sum(breakdown["confusion"]) == 3001
    sluice("report", run)
    assert "2,901 more are not listed" in Page(run / "report.html").text
    assert (run / "report.html").stat().st_size < 60_000


def test_the_advice_follows_the_run(sluice, social, tmp_path):
    def advice(*flags):
        sluice("embed", social, "--out", tmp_path / "run", "--walks", 2, "--force", *flags)
        sluice("report", tmp_path / "run")
        return Page(tmp_path / "run/report.html").text

    assert "was on disk" not in advice()
    assert "Raise --memory. The table" in advice("--table-memory", "256KiB")


def test_only_a_run_has_a_report(sluice, small_graph, tmp_path):
    assert str(small_graph) in sluice.fails("report", small_graph, "--out", tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


def test_bash_completes_commands_flags_and_choices(sluice):
    def completed(*words):
        script = """source <(sluice completion bash)
            COMP_WORDS=(sluice "$@"); COMP_CWORD=$#; _sluice; echo "${COMPREPLY[*]}" """
        env = os.environ | {"PATH": f"{sluice.path.parent}:{os.environ['PATH']}"}
        return subprocess.check_output(
            ["bash", "-c", script, "-", *words], env=env, text=True
        ).split()

    assert completed("p") == ["partition", "predict"]
    assert completed("train", "--batch-s") == ["--batch-size", "--batch-servers"]
    assert completed("train", "--model", "g") == ["gcn", "gat", "gin"]
    assert completed("train", "--out", "") == []
