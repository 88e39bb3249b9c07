"""Serials from spreadsheets as they are really saved, and the labels made for them."""

import csv
import datetime
import json

import openpyxl
import pytest

from hearthbeat_cli.client.exits import Stop
from hearthbeat_cli.client.factory import batches, serials
from hearthbeat_cli.client.terminal import Terminal

WANTED = ["000123", "000124", "100125"]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "serials"
        if isinstance(content, openpyxl.Workbook):
            content.save(file)
        else:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            return serials.read(serials.SerialsFile(file, **options)).serials
        except Stop as stop:
            return str(stop)

    return read


def workbook(*values, layout="General"):
    book = openpyxl.Workbook()
    book.active.append(["Serial No.", "Colour"])
    for row, value in enumerate(values, 2):
        book.active.cell(row, 1, value).number_format = layout
    return book


@pytest.mark.parametrize(
    "content",
    [
        "000123\n000124\n100125",
        "\ufeffSERIAL\r\n 000123 \r\n\r\n000124\xa0\r\n100125\r\n\r\n",
        "Serial numbers\r\rColour,S/N\rred,000123\r,000124\r,100125\r,\r",
        "sep=;\nNote;Serial\n1,5;000123\n2,5;000124\n3,5;100125\n",
        'serial\n="000123"\n\'000124\nserial\n"100125"\n',
        "Größe;Número de serie\ngroß;000123\nweiß;000124\ngrün;100125\n".encode("cp1252"),
        "Serial\tColour\r\n000123\ta, b\r\n000124\tc\r\n100125\td\r\n".encode("utf-16"),
    ],
)
def test_a_file_gives_the_same_serials_however_it_was_saved(read, content):
    assert read(content) == WANTED


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("serial\nA1\n1.23E+11\n", "row 3 is 1.23E+11: a spreadsheet has rounded"),
        ("1,23457E+11\n1,23458E+11\n", "row 1 is 1,23457E+11: a spreadsheet has rounded"),
        ("serial\n123\n124\n100125\n", "Row 2 reads 123, and other serials have 6 digits"),
        ("sn\n12345678901234500\n12345678901234600\n", "Every long serial ends in zeros"),
        ("serial\n123.0\n124.0\n", "Row 2 reads 123.0"),
        ("serial\n1,234\n1,235\n", "Row 2 has several cells"),
        ("Nummer\nA1\nA2\n", "Row 1 reads Nummer"),
        ("serial\nA1\nA2\nTotal\n", "Row 4 reads Total"),
        ("serial\nab1\nB2\nAB1\n", "AB1 is in row 2 and in row 4"),
        ("Code,Colour\nA1,red\n", "No column has the heading Serial. Row 1 has: Code, Colour"),
        ("Serial,SN\nA1,B1\n", "Columns 1 and 2"),
        ("serial\nGröße-1\nGröße-2\n".encode("cp1252"), "Save it as CSV UTF-8"),
        ("\n".join(f"A{n}" for n in range(10_001)), "It has 10,001 serials"),
        (b"\xd0\xcf\x11\xe0", "It is an .xls file"),
        (b"PK\x03\x04", "It cannot be read as .xlsx"),
        ("", "It has no serials"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_doubt_names_its_row_and_nothing_is_guessed(read, content, said):
    assert said in read(content)


def test_an_option_settles_each_doubt(read):
    assert read("serial\n123\n124\n100125\n", digits=6) == WANTED
    assert read("serial\n9\n10\n", as_is=True) == ["9", "10"]
    assert read("Code,Colour\nA1,red\n", column=" code") == ["A1"]
    assert read("Serial,SN\nA1,B1\n", column="2") == ["B1"]
    book = workbook(*WANTED)
    book.copy_worksheet(book.active).title = "April"
    book["April"]["A2"] = "000999"
    assert "Choose one with --sheet" in read(book)
    assert read(book, sheet="april") == ["000999", *WANTED[1:]]


def test_a_workbooks_numbers_are_read_as_shown_unless_digits_are_lost(read):
    assert read(workbook(123, 124, 100125, layout="000000")) == WANTED
    assert read(workbook(123456789012, 1.23456789013e11)) == ["123456789012", "123456789013"]
    assert "keeps only 15 digits" in read(workbook(1234567890123456789))
    assert "a date" in read(workbook(datetime.date(2030, 1, 31), layout="d-mmm"))
    assert 'shows it as "SN"000' in read(workbook(1, layout='"SN"000'))


def test_labels_keep_a_serial_as_text_and_hold_no_password(tmp_path, capsys):
    file, folder = tmp_path / "devices.csv", tmp_path / "labels"
    file.write_text("serial,claimCode,password\n'=1+1,AAAA-0001,s3cret\n../<b>,AAAA-0002,s3cret\n")
    batches.draw_labels(Terminal(as_json=True), file, folder, "https://home.example.com/")
    assert json.loads(capsys.readouterr().out)["count"] == 2
    page, table = ((folder / name).read_text() for name in ("labels.html", "labels.csv"))
    assert "S/N =1+1<" in page
    assert "S/N ../&lt;b&gt;<" in page
    assert "s3cret" not in page + table
    first, second = csv.DictReader(table.splitlines())
    assert (first["serial"], first["link"]) == (
        "'=1+1",
        "https://home.example.com/#/claim/aaaa0001",
    )
    assert (folder / second["picture"]).resolve().parent == folder / "qr"
    assert (folder / second["picture"]).read_bytes().startswith(b"\x89PNG")
