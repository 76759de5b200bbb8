"""`sluice report` and `sluice completion`."""

import os
import subprocess
from html.parser import HTMLParser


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
