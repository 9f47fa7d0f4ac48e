import io

import numpy as np
import pytest

from support.cli import run
from support.models import word_tokenizer
from textembed import InputEmbedding
from textembed.errors import ModelError

TOKENIZER = word_tokenizer(["the", "ring", "##s"])
TABLE = np.float32([[0.5, -1, 2e-3], [3, 4, 5], [-0.25, 100, 0]])
PLAIN = "0.5 -1 2e-3\n3 4 5\n-.25 1E+2 0\n"
CSV = PLAIN.replace(" ", ",")


def labelled(header, labels, text=CSV):
    return header + "".join(f"{label},{line}\n" for label, line in zip(labels, text.splitlines(), strict=True))


def saved(save, **keywords):
    save(file := io.BytesIO(), TABLE, **keywords)
    return file.getvalue()


FORMS = {
    "spaces": PLAIN,
    "commas": CSV,
    "commas and spaces": PLAIN.replace(" ", ", "),
    "tabs": PLAIN.replace(" ", "\t"),
    "european": PLAIN.replace(" ", ";").replace(".", ","),
    "typeset": PLAIN.replace(" -", " −"),
    "windows": CSV.replace("\n", ",\r\n,,,\r\n").encode("utf-16"),
    "json": str(TABLE.tolist()),
    "numpy": repr(TABLE),
    "printed": str(TABLE),
    "torch": "Parameter containing:\ntensor([[0.5, -1, 2e-3],\n [3, 4,\n 5], [-.25, 100., 0]], requires_grad=True)\n",
    "a list on each line": "".join(f"{row}\n" for row in TABLE.tolist()),
    "savetxt": saved(np.savetxt, header="my table"),
    "npy by another name": saved(np.save),
    "title and header": "My table 2\n\nd0,d1,d2\n" + CSV,
    "pandas": labelled(",0,1,2\n", "012"),
    "pandas with no index": "0,1,2\n" + CSV,
    "r": labelled('"V1","V2","V3"\n', "123"),
    "tokens": labelled("", ["the", "ring", "##s"]),
    "ids and tokens": labelled("id,token,a,b,c\n", ["0,the", "1,ring", "2,##s"]),
    "tokens last": "a,b,c,word\n3,4,5,ring\n0.5,-1,2e-3,the\n-.25,100,0,##s\n",
    "tokens in another order": labelled("token,a,b,c\n", ["##s", "ring", "the"], "\n".join(CSV.split()[::-1])),
}


def load(tmp_path, content, keyword="table"):
    (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return InputEmbedding(TOKENIZER, 3, **{keyword: tmp_path / "table"}).model


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    assert np.array_equal(load(tmp_path, FORMS[form]).table, TABLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "nor text with a row of numbers"),
        (PLAIN.replace("3 4 5", "3 4"), "table:2: expected 3 cells, as in the first row, not 2"),
        (PLAIN.replace("3 4 5", "3 nan 5"), "table:2: .*not 'nan'"),
        (PLAIN.replace("3 4 5", "3 1e99 5"), "table:2: .*not '1e99'"),
        (PLAIN.replace("-1", "-l"), "table:1: .*not '-l'"),
        (CSV.replace("3,4,5", "3,,5"), "table:2: .*not ''"),
        ("[[1, ..., 2],\n [3, ..., 4]]", r"table:1: .*not '\.\.\.'"),
        (PLAIN + "1 2 3\n", "4 rows.*needs 3"),
        (labelled("", ["the", "dog", "##s"]), "'dog' is no token"),
        (labelled("", ["the", "the", "##s"]), "'the' has two rows"),
        ("the 1 2 3\n##s 4 5 6\n", "no row for the token 'ring'"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(ModelError, match=message):
        load(tmp_path, content)


def test_positions_can_be_typed_too(tmp_path):
    assert np.array_equal(load(tmp_path, FORMS["pandas"], "position_table").positions.table, TABLE)
    with pytest.raises(ModelError, match="table:1: this may be a header"):
        load(tmp_path, FORMS["pandas with no index"], "position_table")


def test_the_command(tmp_path):
    TOKENIZER.save(tmp_path / "vocab.json")
    (tmp_path / "W.csv").write_text(CSV)
    assert run("embed", "ring", "--table", "W.csv", "--show", "E", cwd=tmp_path).ok().out == "3 4 5\n"
