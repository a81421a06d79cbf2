import shutil

import pandas as pd
import pytest

from datainit import InputError, load_images
from datainit.errors import DataWarning

CLEAN = "file,label\n007.png,NA\n7.png,None\nété.png,NA\n"
EXPECTED = {"in/007.png": "NA", "in/7.png": "None", "in/été.png": "NA"}


@pytest.fixture
def read(tmp_path, picture):
    for name in EXPECTED:
        picture(tmp_path / "photos" / name)

    def labels(content, table="labels.csv", **options):
        if content is not None:
            (tmp_path / table).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        data = load_images(tmp_path / "photos", tmp_path / table, **options)
        return {
            path: data.classes[label] for path, label in zip(data.paths, data.labels, strict=True)
        }

    return labels


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\n\n,\n"),
        "My photos, 2024\nmade in May\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
        CLEAN.replace(".png", ""),
        CLEAN.replace("é", "e\u0301").replace("png", "PNG"),
        CLEAN.partition("\n")[2],
        CLEAN + CLEAN,
        "id,genus,Remarks\n007,NA,blurred\n7,None\nété,NA,\n",
        'kind,picture\nNA,in/007\n"None",C:\\photos\\in\\7.png\nNA,./in/été.png\n',
        ",id,genus\n0,007,NA\n1,7,None\n2,été,NA\n",
        'note,img,Class Name\n"a; b",007,NA\n,7,None\n"two\nlines",été,NA\n',
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == EXPECTED


def test_numbers_are_the_same_however_they_are_written(read):
    assert list(read("id;y\n007;1.0\n7.0;1\nété;10,0\n").values()) == ["1", "1", "10"]
    assert list(read("id,y\n007,1.0E+00\n7,１\nété,1.50\n").values()) == ["1", "1", "1.50"]


def test_workbooks(read, tmp_path):
    table = pd.DataFrame({"id": ["007", 7, "été"], "kind": ["NA", "None", "NA"]})
    with pd.ExcelWriter(tmp_path / "labels.xlsx") as book:
        pd.DataFrame({"About": ["Our photos"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="New", startrow=2, startcol=1, index=False)
    assert read(None, "labels.xlsx") == EXPECTED
    with pd.ExcelWriter(tmp_path / "labels.xlsx", mode="a") as book:
        table.assign(kind="old").to_excel(book, sheet_name="Old", index=False)
    with pytest.raises(InputError, match="New, Old .* sheet="):
        read(None, "labels.xlsx")
    assert read(None, "labels.xlsx", sheet="New") == EXPECTED


@pytest.mark.parametrize(
    "content, message, option",
    [
        (CLEAN.encode("cp1252"), "encoding=", {"encoding": "cp1252"}),
        (
            "id,kind,who\n007,NA,a\n7,None,a\nété,NA,b\n",
            "'kind', 'who' .*label_column=",
            {"label_column": "kind"},
        ),
        (
            "a,b,label\n007,7,NA\n7,007,None\nété,été,NA\n",
            "'a', 'b' .*file_column=",
            {"file_column": "a"},
        ),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(read, content, message, option):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **option) == EXPECTED


@pytest.mark.parametrize(
    "content, message",
    [
        (
            CLEAN.replace("label\n", "label\ngone.png,x\n"),
            r"Missing images \(1\):\n  gone.png \(row 2\)",
        ),
        ("123,x\n007,NA\n7,None\n", r"Missing images \(1\):\n  123 \(row 1\)"),
        (CLEAN + "7,cat\n", r"Conflicting entries \(1\):\n  in/7.png: None and cat \(row 5\)"),
        (CLEAN.replace("None", "big, brown"), "row 3 has more cells"),
        (CLEAN.replace("None", '"None'), "quotes"),
        (CLEAN.replace("None", "#N/A"), "Spreadsheet errors.*\n  in/7.png: #N/A"),
        (CLEAN.replace("None", "\x1b[31mx\x1b[0m"), r"Colour codes.*\n  in/7.png: '\\x1b\[31mx"),
        (CLEAN.replace("None", "No\0ne"), "control characters"),
        ("subject,classname,img\np1,,007\np2,,7\n", "labels is empty"),
        ("a,b\nx,y\n", "no column names the images"),
        ("", "no two columns"),
    ],
)
def test_a_faulty_table_stops_the_work(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_name_that_fits_two_files_is_refused(read, tmp_path, picture):
    picture(tmp_path / "photos" / "other" / "7.png")
    with pytest.raises(InputError, match="7.png: in/7.png, other/7.png"):
        read(CLEAN)


def test_unlabelled_images_are_counted_and_a_new_label_is_noticed(read):
    with pytest.warns(DataWarning, match=r"without a label are left out \(1\)"):
        assert "in/7.png" not in read(CLEAN.replace("None", ""))
    assert read(CLEAN) == EXPECTED and read(CLEAN.replace("None", "cat"))["in/7.png"] == "cat"


def test_groups_and_a_table_inside_the_zip(read, tmp_path):
    (tmp_path / "photos" / "t.csv").write_text("who,kind,id\n01,a,007\n1,b,7\n1.0,a,été\n", "utf-8")
    data = load_images(
        shutil.make_archive(tmp_path / "z", "zip", tmp_path, "photos"), "t.csv", group="who"
    )
    assert load_images(tmp_path / "photos", group="who").paths == list(EXPECTED)
    assert data.groups.tolist() == ["01", "1", "1"] and data.labels.tolist() == [0, 1, 0]
