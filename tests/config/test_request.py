import pytest

from pacflow.api.requests import build_request
from pacflow.config.request import fields, validate, validate_partly
from pacflow.errors import UserError

DATA = {"data.source": "s", "data.labeled": "l", "data.unlabeled": "u"}


def settings(*assignments, config=None, options=DATA):
    return validate(build_request(config, options, list(assignments)))


def test_set_overrides_options_which_override_the_file(tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text("name: file\nseed: 1\ntrain:\n  steps: 5\n  batch_size: 7\n")
    found = settings("train.steps=9", config=config, options={**DATA, "seed": 2, "name": None})
    assert (found.name, found.seed, found.train.steps, found.train.batch_size) == ("file", 2, 9, 7)


def test_config_values_are_read_as_people_mean_them(tmp_path):
    config = tmp_path / "run.yaml"
    text = "name: 001\ntrain.learning_rate: 1e-3\naugment:\n  flip: no\ndata:\n  new_classes: [no, 010]\n  test:\n"
    config.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    found = settings(config=config)
    assert (found.name, found.train.learning_rate, found.augment.flip) == ("001", 0.001, False)
    assert (found.data.new_classes, found.data.test) == (["no", "010"], None)


def test_paths_in_a_config_file_start_from_its_folder(tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text("data: {source: photos, target: 's3://bucket/sketches/'}")
    data = settings(config=config, options={}).data
    assert (data.source, data.target) == (str(tmp_path / "photos"), "s3://bucket/sketches")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.stepz=1", "Unknown setting train.stepz. Did you mean train.steps?"),
        ("train.threshold=0.5", "Did you mean consistency.threshold?"),
        ("train.steps=many", "train.steps cannot be 'many'"),
        ("train.learning_rate=nan", "train.learning_rate cannot be"),
        ("preset=best", "'auto', 'fast' or 'paper'"),
        ("name=a/b", "name cannot be 'a/b'"),
        ("train.steps", "write KEY=VALUE"),
        ("data.target=t", "but not both"),
        ("data.shots=1", "--target, which was not given"),
        ("data.source=", "data.source is empty"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(UserError) as raised:
        settings(assignment)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"), [("seed: 1\nseed: 2", "line 2.*set twice"), ("a: [", "not valid YAML"), ("- 1", "key: value")]
)
def test_bad_config_files_are_named(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(UserError, match=f"run.yaml.*{message}"):
        settings(config=tmp_path / "run.yaml")


def test_every_setting_is_described():
    assert [key for key, field in fields() if not field.description] == []


@pytest.mark.parametrize("data", [{}, {"shots": 0}, {"test_share": 0.5}, {"labeled": "few", "shots": 3}])
def test_retraining_may_leave_inputs_out_but_its_settings_are_checked(data):
    validate_partly({"data": data})
    with pytest.raises(UserError, match="cannot be 'many'"):
        validate_partly({"data": data, "train": {"steps": "many"}})
