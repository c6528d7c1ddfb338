"""Which loaders run when none is named, and which options they are given."""

import pytest
from msgspec.structs import replace
from support import ROOT, SAMPLES, check

from vidcheck.checks.traits.predictions.targets import forecasts_for
from vidcheck.errors import UsageError
from vidcheck.loaders import specs
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.option_checks import refuse_bad_options
from vidcheck.results.manifests import read_manifests
from vidcheck.results.settings import Forecast, LoaderInfo, Settings, parse_loader_options
from vidcheck.run.plan import plan_of


@pytest.fixture
def install(monkeypatch):
    def install(*modules):
        monkeypatch.setattr(specs, "modules_in", lambda _, wanted: {"av", *modules} & set(wanted))

    return install


@pytest.mark.parametrize(
    ("modules", "names", "is_forecast", "unchecked"),
    [
        (["nvidia.dali", "decord"], ["dali-experimental"], True, ("decord",)),
        (["cv2", "decord"], ["decord", "opencv"], False, ()),
        (["transformers"], ["pyav"], True, ()),
    ],
)
def test_the_default_is_what_is_installed(install, modules, names, is_forecast, unchecked):
    install(*modules)
    found = specs.specs_of(Settings(), False, "/", None)
    assert [spec.name for spec in found] == names
    assert bool(forecasts_for(Settings(), found, [], None)) == is_forecast
    assert specs.installed_but_unchecked(names, None) == unchecked


def test_a_run_that_took_pyav_by_default_is_planned_with_pyav(install):
    install("decord")
    stored = read_manifests(ROOT / "tests/results/format-1/run")[-1]
    loaders, forecasts = (LoaderInfo(id="pyav", name="pyav"),), (Forecast("dali-reader", "2.4.0"),)
    environment = replace(stored.environment, loaders=loaders, forecasts=forecasts)
    plan = plan_of(replace(stored, settings=Settings(), environment=environment), print)
    assert [spec.id for spec in plan.specs] == ["pyav"]
    assert forecasts_for(plan.settings, plan.specs, loaders, None) == list(forecasts)


def test_arguments_can_be_pasted_from_a_call():
    pasted = ['step=4, name="a, b", dtype=types.FLOAT,', "size=1,2", "text=a,b"]
    expected = {"step": 4, "name": "a, b", "dtype": "types.FLOAT", "size": [1, 2], "text": "a,b"}
    assert parse_loader_options(pasted) == expected


def test_a_reader_that_is_only_forecast_still_refuses_a_typo():
    unstarted = [
        LoaderFacts.before_start(*specs.specs_of(Settings(loaders=("dali-reader",)), False, "/", None))
    ]
    refuse_bad_options(["normalized", "seed", "of_a_later_release"], unstarted, True, [])
    with pytest.raises(UsageError, match="Did you mean skip_vfr_check"):
        refuse_bad_options(["skip_vfr_chek"], unstarted, True, [])


@pytest.mark.slow
def test_pasted_options_are_named_as_ignored_and_mistakes_come_together():
    video, pasted = SAMPLES / "h264_clean.mp4", "random_shuffle=True, shard_id=1, num_shards=2, step=8"
    outcome = check(video, "--loader-option", pasted, loaders=["dali"])
    assert outcome.record["status"] == "ok"
    assert "them: num_shards, random_shuffle, shard_id." in outcome.err
    refused = check(video, "--loader-option", "stpe=4, stride=2, image_type=YCbCr, seed=1", loaders=["dali"])
    assert refused.code == 2
    assert all(part in refused.err for part in ("3 mistakes", "Did you mean step?", "--stride", "RGB"))
