"""The retry policy as a table. Each row says what each attempt brings, and needs no process."""

import itertools
from types import SimpleNamespace

import pytest

from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.video.loader_run import LoaderRun, ReadOptions
from vidcheck.checks.video.retries import MAX_ATTEMPTS, Attempt, Purpose, Retry, conclude, next_attempt
from vidcheck.loaders.facts import Features, LoaderFacts
from vidcheck.loaders.failures import Failure
from vidcheck.loaders.registry import Loader
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.results.settings import Settings

FRAMES = 200
FAILURES = {
    "hang": Failure(how="hang", stage="order", index=5, text="no answer"),
    "crash": Failure(how="crash", stage="order", index=5, text="it died"),
    "error": Failure(how="error", stage="order", index=5, text="it raised"),
    "full": Failure(how="machine", stage="open", text="the GPU is full", is_shortage=True),
    "tail-hang": Failure(how="hang", stage="order", index=FRAMES - 1, text="no answer"),
    "tail-error": Failure(how="error", stage="order", index=FRAMES - 1, text="it raised"),
}


def attempt(retry, outcome, device, other_streams):
    """An outcome is "fine", "wrong" or a failure. With "+late", the stalled call has returned by its end."""
    what, _, late = outcome.partition("+")
    spec = LoaderSpec(name="a", loader=Loader(""), device=device)
    info = LoaderFacts.before_start(spec).info
    stream_index = retry.options.other_stream_index or 0
    run = LoaderRun(
        loader=LoaderFacts(spec, info, True, Features(padding_setting="pad_sequences=True")),
        path="a.mp4",
        scan=SimpleNamespace(other_stream_indices=other_streams, stream_index=stream_index),
        settings=Settings(),
        options=retry.options,
        reference=None,
        frames_declared=FRAMES,
        in_order=InOrderVerdict(
            range(FRAMES), range(FRAMES), faults={3: WrongPicture(4)} if what == "wrong" else {}
        ),
        failures=(FAILURES[what],) if what in FAILURES else (),
        was_fresh=retry.options.fresh,
    )
    has_stalled_call = run.hangs or retry.keeps_stalled_call
    stalled_call = ("returned" if late else "running") if has_stalled_call else None
    return Attempt(retry.purpose, run, stalled_call, longest_wait_seconds=30 if run.hangs or late else 0)


def play(outcomes, device="cpu", other_streams=()):
    """The retries that the policy asks for, and its attempts, as far as the outcomes reach."""
    retries, attempts = [Retry(Purpose.FIRST, ReadOptions())], []
    for outcome in outcomes:
        attempts.append(attempt(retries[-1], outcome, device, other_streams))
        retries.append(next_attempt(attempts))
    return retries[1:], attempts


def in_words(retry):
    marks = {
        "x2": retry.options.timeout_factor == 2,
        "keep": retry.keeps_stalled_call,
        "wait": retry.waits_for_gpu,
    }
    return ":".join([retry.purpose.name.lower(), *(mark for mark, is_set in marks.items() if is_set)])


def verdict(run):
    words = [
        f.how + {None: "", True: ":again", False: ":once"}[f.repeats] for f in run.failures if not f.setting
    ]
    words += [f"{failure.how}:padding" for failure in run.failures if failure.setting]
    words += ["wrong" for _ in run.in_order.faults] + [warning.code for warning in run.in_order.warnings]
    words += [f"{run.first_try.code}:{run.first_try.severity}"] if run.first_try else []
    return " ".join(words)


@pytest.mark.parametrize(
    ("device", "outcomes", "asked", "concluded"),
    [
        ("cpu", "fine", "", ""),
        ("cpu", "wrong", "", "wrong"),
        ("cpu", "error", "", "error"),
        ("cpu", "hang hang", "repeat:keep", "hang:again"),
        ("cpu", "hang fine", "repeat:keep", "slow:warning"),
        ("cpu", "hang crash", "repeat:keep", "crash:once"),
        ("cpu", "hang hang+late fine+late", "repeat:keep more_time:x2", "slow:note"),
        ("cpu", "hang hang+late hang+late", "repeat:keep more_time:x2", "hang:again"),
        ("cpu", "crash crash", "repeat:x2", "crash:again"),
        ("cpu", "crash fine", "repeat:x2", "crash:once"),
        ("gpu", "crash fine", "repeat:x2", "after-others:note"),
        ("gpu", "wrong fine", "alone", "after-others:note"),
        ("gpu", "wrong wrong", "alone", "wrong"),
        ("gpu", "wrong crash fine", "alone repeat:x2", "crash:once"),
        ("gpu", "full fine", "repeat:x2:wait", ""),
        ("gpu", "full full", "repeat:x2:wait", "machine"),
        ("cpu", "tail-error fine", "without_padding", "error:padding"),
        ("cpu", "tail-error error", "without_padding", "error"),
        ("cpu", "tail-hang hang", "without_padding:keep", "hang:again"),
        ("cpu", "tail-hang fine tail-hang", "without_padding:keep repeat:keep", "hang:padding"),
        ("cpu", "tail-hang fine fine", "without_padding:keep repeat:keep", "slow:warning"),
        ("cpu", "tail-hang hang+late fine", "without_padding:keep repeat:x2", "slow:warning"),
    ],
)
def test_each_outcome_leads_to_its_attempt_and_verdict(device, outcomes, asked, concluded):
    (*retries, last), attempts = play(outcomes.split(), device)
    assert (" ".join(map(in_words, retries)), last) == (asked, None)
    assert verdict(conclude(attempts)) == concluded


@pytest.mark.parametrize(
    ("outcomes", "stream", "concluded"),
    [("fine", 0, ""), ("wrong wrong fine", 2, "other-stream"), ("wrong wrong wrong", 0, "wrong")],
)
def test_each_other_stream_is_tried_once_and_counts_only_if_it_fits_better(outcomes, stream, concluded):
    retries, attempts = play(outcomes.split(), other_streams=(1, 2))
    run = conclude(attempts)
    assert (retries[-1], run.scan.stream_index, verdict(run)) == (None, stream, concluded)


def test_the_stated_maximum_is_reached_and_never_passed():
    outcomes = ("fine", "wrong", "crash", "tail-error", "tail-hang", "tail-hang+late")
    unfinished, longest = [()], 0
    while unfinished:
        longest += 1
        assert longest <= MAX_ATTEMPTS
        stories = [(*story, outcome) for story, outcome in itertools.product(unfinished, outcomes)]
        unfinished = []
        for story in stories:
            if play(story, "gpu")[0][-1] is not None:
                unfinished.append(story)
    assert longest == MAX_ATTEMPTS
