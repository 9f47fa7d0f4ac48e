from xml.etree import ElementTree

import pytest

from support.cli import run
from support.models import normal, word_model
from textembed import InputEmbedding, plot_embedding, plot_loss
from textembed.support.plotting import new_figure

WORDS = ["$x$", r"$\frac$", "指輪", "<b>&", "\x1b[2J", "_under"]
SHOWN = {"$x$", r"$\frac$", "指輪", "<b>&", r"\x1b[2J", "_under"}


def labels(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


@pytest.fixture
def model(tmp_path):
    word_model(dict(zip(WORDS, normal(len(WORDS), 8), strict=True))).save(tmp_path / "m")
    return tmp_path / "m"


def test_heat_maps_keep_tokens_as_text(tmp_path, model):
    run("embed", " ".join(WORDS), "$x$ " * 60, "-m", model, "--plot", tmp_path / "x.svg").ok()
    assert labels(tmp_path / "x.svg") >= SHOWN | {"X = E"}
    run("embed", "$x$", "-m", model, "--plot", tmp_path / "x.svg").fails(1, "--force")


def test_the_map_of_neighbors_keeps_tokens_as_text(tmp_path, model):
    run("neighbors", "$x$", "-m", model, "--plot", tmp_path / "map.svg").ok()
    assert labels(tmp_path / "map.svg") >= SHOWN
    run("neighbors", "$x$ + 指輪", "-k", 1, "-m", model, "--plot", tmp_path / "map.PNG").ok()
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")


def test_the_loss_curve_names_its_last_values(tmp_path):
    plot_loss(tmp_path / "loss.svg", {"training": [(1, 3.0), (2, 2.5)], "validation": []}, title="$a$")
    assert labels(tmp_path / "loss.svg") >= {"$a$", "training: 2.500"}


def test_a_character_that_no_font_has_is_spelled_out(tmp_path):
    with new_figure(tmp_path / "a.png", size=(2, 1)) as figure:
        axes = figure.subplots()
        axes.set_yticks([0], ["é\U000efffd"])
        axes.set_title("\U000efffd")
    assert (axes.get_yticklabels()[0].get_text(), axes.get_title("left")) == (r"é\U000efffd", r"\U000efffd")


def test_e_p_and_x_share_one_scale(tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    plot_embedding(InputEmbedding(word_model({"a": [5, -5], "b": [4, 3]})).embed(["a b", "b"]), tmp_path / "x.svg")
    limits = [image.get_clim() for axes in figures[0].axes for image in axes.images]
    assert (len(limits), len(set(limits)), len(figures[0].axes)) == (6, 1, 7)
