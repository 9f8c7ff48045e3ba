import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops import SeddError, Workspace
from sedd_ops.base.names import slug
from sedd_ops.workspace.settings import parse_settings
from tests.footage import files_of, write_renders


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[datasets.a]\nlocaton = "x"',
            "datasets.a.locaton is not a setting; did you mean location",
        ),
        ('[datasets.a]\nlocation = "x"\nrole = "real"', "datasets.a.role: should be 'reference'"),
        ('[dataset.a]\nlocation = "x"', "did you mean datasets"),
        ('[datasets."../a"]\nlocation = "x"', "cannot name a dataset"),
        ('[datasets.a]\nlocation = "C:\\Users\\x"', "single quotes"),
        ('[schedule]\ncron = "nightly"', "schedule.cron: it is not a cron line"),
        ('[schedule]\ntimezone = "Berlin"', "not a time zone"),
        ('[inbox.batches]\nnihgt = "keep"', "did you mean night"),
        ("[gate]\ntolerance = 0.1", "set max or against"),
        ("[gate]\nmax = nan", "gate.max"),
        ("format = 2", "later SEDD"),
    ],
)
def test_a_mistyped_setting_is_named_in_one_line(text, message):
    with pytest.raises(SeddError) as raised:
        parse_settings(text)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_adding_keeps_comments_and_reads_a_file_saved_on_windows(tmp_path, footage):
    (tmp_path / "sedd.toml").write_bytes(b'\xef\xbb\xbf# ours\r\n[inbox]\r\nrole = "training"\r\n')
    workspace = Workspace(tmp_path)
    workspace.add('a "b".c', footage / "flat", include=["route-1/*"])
    found = workspace.home.settings()
    assert (found.inbox.role, found.datasets['a "b".c'].include) == ("training", ("route-1/*",))
    assert "# ours" in (tmp_path / "sedd.toml").read_text()


@pytest.mark.parametrize(
    ("name", "location", "options", "message"),
    [
        ("new", "nowhere", {}, "does not exist"),
        ("new", "empty", {}, "no frames found"),
        ("../new", "frames", {}, "cannot name a dataset"),
        ("new", "frames", {"role": "real"}, "role"),
        ("flat", "frames", {}, "already names"),
        ("new", ".", {}, "inside the dataset"),
        ("new", "s3://key:secret@bucket/x", {}, "^s3://bucket/x holds credentials"),
    ],
)
def test_a_refused_dataset_leaves_the_workspace_as_it_was(
    workspace, tmp_path, monkeypatch, name, location, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    write_renders(tmp_path / "frames", routes=[0])
    before = files_of(workspace.home.root)
    with pytest.raises(SeddError, match=message):
        workspace.add(name, location, **options)
    assert files_of(workspace.home.root) == before


@pytest.mark.parametrize(
    ("role", "weights", "message"),
    [("candidate", "", "no reference"), ("reference", "missing.pth", "does not exist")],
)
def test_a_refresh_that_cannot_start_writes_nothing(
    tmp_path, footage, monkeypatch, role, weights, message
):
    monkeypatch.setenv("SEDD_WEIGHTS", weights)
    (workspace := Workspace(tmp_path)).add("real", footage / "real", role=role)
    before = files_of(tmp_path)
    with pytest.raises(SeddError, match=message):
        workspace.refresh()
    assert files_of(tmp_path) == before


def test_state_from_a_later_version_is_refused(workspace):
    (workspace.home.state / "format").write_text("2")
    with pytest.raises(SeddError, match="later SEDD"):
        workspace.refresh()


@settings(derandomize=True, max_examples=200)
@given(st.sets(st.text("aA1._- /雨é", min_size=1, max_size=4), min_size=2))
def test_slugs_are_plain_and_distinct_whatever_the_case(names):
    slugs = {slug(name).lower() for name in names}
    assert len(slugs) == len(names)
    assert all(one.isascii() and one[0].isalnum() and "/" not in one for one in slugs)


def test_adding_again_keeps_what_is_not_given(workspace, footage):
    workspace.add("real", footage / "real", max_frames=20)
    real = workspace.home.settings().datasets["real"]
    assert (real.role, real.night, real.max_frames) == ("reference", "keep", 20)


@pytest.mark.parametrize("setting", ["[inbox]\nlocation", "[storage]\noutput"])
def test_a_key_in_a_url_is_refused_and_not_shown(setting):
    with pytest.raises(SeddError, match="holds credentials") as raised:
        parse_settings(f'{setting} = "s3://AKIA:top/secret@bucket/x"')
    assert "top/secret" not in str(raised.value)
