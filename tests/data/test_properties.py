"""Seeded properties of splitting, the holdout, sampling and the readers."""

import csv
import io
from collections import Counter
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from samples import encoded, shape

from pacflow.config.request import as_assignments, parse_assignments, parse_settings
from pacflow.config.settings import DataSettings
from pacflow.data.columns import Columns, whole_number
from pacflow.data.holdout import enter, set_aside
from pacflow.data.label_files import read_label_file
from pacflow.data.ledger import Ledger
from pacflow.data.listing import Listed
from pacflow.data.sampling import stable_sample
from pacflow.data.snapshot import Entry, Snapshot
from pacflow.data.splitting import draw_split
from pacflow.data.tables import _as_cell
from pacflow.errors import UserError
from pacflow.standalone.decode import DecodeError, decode

DATA = DataSettings(source="s", unlabeled="u", holdout_after=2, holdout_share=0.5)
names = (
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=8)
    .map(str.strip)
    .filter(lambda name: name and name[0] != "'" and whole_number(name) == name)
)
entries = st.builds(
    Entry,
    st.sampled_from(["labeled"] * 4 + ["source", "unlabeled", "validation"]),
    st.integers(0, 25).map(str),
    st.sampled_from("ab"),
    st.text("xyz", max_size=3),
)


@given(st.lists(st.integers(4, 30), min_size=2, max_size=5), st.integers(0, 3), st.integers(0, 99), st.randoms())
def test_a_split_gives_each_image_one_role_whatever_its_name_or_place(sizes, shots, seed, random):
    target = [Entry("unlabeled", f"{k}-{n}", str(k), "") for k, size in enumerate(sizes) for n in range(size)]
    data = DataSettings(source="s", target="t", shots=shots, validation_shots=1)
    split = draw_split(target, set(), {}, data, seed).entries
    assert sorted(entry.image for entry in split) == sorted(entry.image for entry in target)
    counts = Counter((entry.role, entry.label) for entry in split)
    assert all((counts["labeled", str(k)], counts["validation", str(k)]) == (shots, 1) for k in range(len(sizes)))
    copies = [entry._replace(uri="copy") for entry in random.sample(target * 2, 2 * len(target))]
    assert {entry[:3] for entry in draw_split(copies, set(), {}, data, seed).entries} == {entry[:3] for entry in split}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 14)), min_size=30, max_size=90), st.integers(0, 99))
def test_no_group_is_scored_on_one_side_of_a_split_and_trains_on_the_other(images, seed):
    target = [Entry("unlabeled", str(number), label, "") for number, (label, _) in enumerate(images)]
    groups = {str(number): f"group {group}" for number, (_, group) in enumerate(images)}
    split = draw_split(target, set(), groups, DataSettings(source="s", target="t"), seed, lambda _: None).entries
    known = {(groups[entry.image], entry.role) for entry in split if entry.label}
    assert len(known) == len(dict(known))
    assert all(dict(known)[groups[entry.image]] == "labeled" for entry in split if not entry.label)


@given(st.lists(st.lists(entries, min_size=10, max_size=40), min_size=2, max_size=5), st.integers(1, 3))
def test_the_holdout_stays_honest_however_files_come_go_and_move(days, size):
    ledger, held, trained = Ledger(wanted={"0": "holdout", "1": "train"}), set(), set()
    groups = {str(image): str(image // size) for image in range(26)}
    for given_entries in days:
        final = set_aside(given_entries, [], ledger, groups, DATA)
        assert sorted(set_aside(given_entries[::-1], [], ledger, groups, DATA)) == sorted(final)
        enter(ledger, Snapshot([], final), (), {})
        held |= {groups[entry.image] for entry in final if entry.role == "holdout"}
        trained |= {groups[entry.image] for entry in final if entry.role in ("source", "labeled", "validation")}
        assert not held & trained
        assert not held & {groups[entry.image] for entry in final if entry.role != "holdout"}


def test_the_first_labels_of_a_class_train_and_a_share_of_the_rest_is_held_out():
    many = [Entry("labeled", str(number), "ab"[number < 2], "") for number in range(1000)]
    counts = Counter((entry.role, entry.label) for entry in set_aside(many, [], Ledger(), {}, DATA))
    assert counts["labeled", "b"] == 2
    assert 450 < counts["holdout", "a"] < 550


def test_a_sample_of_a_stream_is_bounded_stable_and_mostly_recent():
    def sample(days, root="s3://a"):
        files = [Listed(f"{root}/{day}/{n}", 1, "", 86_400 * day, None) for day in range(days) for n in range(200)]
        return {file.uri.removeprefix(root) for file in stable_sample(files, root, 400, 7)}

    today, tomorrow = sample(60), sample(61)
    assert len(today) == len(tomorrow) == 400
    assert all(uri.startswith("/60/") for uri in tomorrow - today)
    assert sample(60, "/moved") == today
    by_fortnight = Counter(int(uri.split("/")[1]) // 15 for uri in today)
    assert by_fortnight[3] > 200 > by_fortnight[0] > 10


@given(
    st.lists(st.tuples(names, names), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["", "\ufeff", "My labels\r\n\r\n"]),
)
def test_a_table_gives_back_what_was_written(rows, delimiter, start):
    rows = [(f"{name}.png".replace("\\", "/").replace("/", "-"), label) for name, label in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("Path", "LABEL"), (), *(map(_as_cell, row) for row in rows)])
    assert [
        row[1:3] for row in read_label_file((start + text.getvalue()).encode(), "labels.csv", Columns()).rows
    ] == rows


@given(st.text(), st.lists(names, min_size=1))
def test_any_text_is_read_or_refused_and_assignments_round_trip(text, classes):
    with suppress(UserError):
        assert all(row.path for row in read_label_file(f"path,label\n{text}".encode(), "labels.csv", Columns()).rows)
    with suppress(UserError):
        assert isinstance(parse_settings(text, "config"), dict)
    tree = {"data": {"new_classes": classes}}
    assert parse_assignments(as_assignments(tree)) == tree


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 400), st.binary(max_size=4))
def test_a_damaged_image_decodes_or_is_named(kind, position, damage):
    content = encoded(shape("triangle", 0), kind)
    with suppress(DecodeError):
        assert decode(content[:position] + damage + content[position + 3 :], 8).shape == (8, 8, 3)
