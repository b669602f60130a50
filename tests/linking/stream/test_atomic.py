"""An interrupt, a signal handler or a fork finds a stream before or after a change, not between."""

import copy
import os
import pickle
import signal
import sys
import threading
from collections import Counter
from contextlib import suppress

import pytest

import sklearn_sglove
from sklearn_sglove import LeftLinkClusterer, pairs

pytestmark = pytest.mark.compiled

PACKAGE = os.path.dirname(sklearn_sglove.__file__)
ROWS = [
    {"speaker": f"u{k % 3}", "text": f"word{k // 4} and so on", "key": k // 4, "source": k % 3}
    for k in range(24)
]
FEATURES = [pairs.Same("key"), pairs.Latest("speaker"), pairs.Similarity("text")]
OPTIONS = {
    "window": {"window": 3, "cannot_link": [pairs.Same("source")]},
    "candidates": {"candidates": [pairs.Same("key")], "cannot_link": [pairs.Same("source")]},
}
NEW, LABELS = ROWS[5:8], ["named", None, None]


def fit(options):
    model = LeftLinkClusterer(pair_features=FEATURES, random_state=0, n_jobs=1, **OPTIONS[options])
    return model.fit(ROWS, [row["key"] for row in ROWS])


def started(options):
    stream = fit(options).stream()
    stream.add(ROWS[:5], labels=["first", *[None] * 4])
    return stream


def probe(thing):
    """Return what a stream or a model goes on to do."""
    if isinstance(thing, LeftLinkClusterer):
        before = thing.n_iter_, thing.labels_.tolist(), thing.coef_.tolist()
        return before, thing.partial_fit(ROWS[6:12]).labels_.tolist(), thing.cluster_names_
    labels = thing.add(ROWS[6:12], labels=[None] * 5 + ["later"]).tolist()
    return thing.n_rows, labels, thing.cluster_names


def is_in(frame, part):
    return frame.f_code.co_filename.startswith(os.path.join(PACKAGE, part))


def holds_state(frame):
    # The table layer works on the caller's rows alone, so a call into it counts as one line.
    return is_in(frame, "") and not is_in(frame, "_tables")


def at_each_line(call, act, first_times=2, traces=holds_state):
    """Run `call`, and `act(place)` before each line, the first few times that it is reached."""
    seen = Counter()

    def line(frame, event, _):
        if event == "line":
            place = frame.f_code, frame.f_lineno
            seen[place] += 1
            if seen[place] <= first_times:
                act((*place, seen[place]))
        return line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: line if traces(frame) else None)
    try:
        call()
    finally:
        sys.settrace(before)


def in_another_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(60)
    assert results, "the lock was left closed"
    return results[0]


def interrupt_at_each_line(thing, call, observe):
    """Check that `observe` finds the state before `call` or after it, and count the lines."""
    before, done = (pickle.loads(pickle.dumps(thing)) for _ in range(2))
    call(done)
    whole, attributes, places, reached = [observe(before), observe(done)], dict(vars(thing)), [], []

    def reset():
        # No change writes to the old state, so this undoes one, and any damage would stay.
        thing.__dict__ = dict(attributes)
        # So that there is an index of members, and spare room, to be left half written.
        (thing.predict if isinstance(thing, LeftLinkClusterer) else thing.peek)(NEW)

    reset()
    at_each_line(lambda: call(thing), places.append)
    for stop in places:

        def interrupt(place, stop=stop):
            if place == stop:
                reached.append(stop)
                raise KeyboardInterrupt

        reset()
        with suppress(KeyboardInterrupt):
            at_each_line(lambda: call(thing), interrupt, 2, lambda f, s=stop: f.f_code is s[0])
        assert in_another_thread(lambda: observe(thing)) in whole, stop
    assert len(reached) > 0.95 * len(places)
    return len(reached)


CALLS = {
    "add": (started, lambda stream: stream.add(NEW, LABELS)),
    "peek": (started, lambda stream: stream.peek(NEW)),
    "partial_fit": (fit, lambda model: model.partial_fit(NEW, LABELS)),
}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", CALLS)
def test_an_interrupt_at_any_line_leaves_a_whole_state(name, options):
    make, call = CALLS[name]
    assert interrupt_at_each_line(make(options), call, probe) > 300


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", CALLS)
def test_a_signal_handler_can_pickle_and_peek_at_any_line(name, options):
    make, call = CALLS[name]
    thing, done, pickles, peeks = make(options), make(options), set(), set()
    call(done)

    def peek(each):
        return tuple((each.predict if name == "partial_fit" else each.peek)(ROWS[::-3]))

    def handler(place):
        pickles.add(pickle.dumps(thing))
        peeks.add(peek(thing))

    whole = copy.deepcopy(thing), done
    at_each_line(lambda: call(thing), handler, first_times=1)
    assert pickle.dumps(thing) == pickle.dumps(done)
    assert peeks == set(map(peek, whole))
    assert pickles == set(map(pickle.dumps, whole))


def test_a_signal_handler_s_change_is_made_whole_or_refused():
    stream, outcomes = started("window"), []

    def handler(place):
        try:
            outcomes.append(len(stream.add(ROWS[0])))
        except RuntimeError:
            outcomes.append(0)

    at_each_line(lambda: stream.add(NEW), handler, first_times=1)
    assert set(outcomes) == {0, 1}
    assert stream.n_rows == 5 + len(NEW) + sum(outcomes)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_adds_finds_the_state_before():
    stream, expected = started("candidates"), probe(started("candidates"))
    inside, forked = threading.Event(), threading.Event()

    def pause(place):
        if place[0].co_name == "_decide_allowed":
            inside.set()
            forked.wait(60)

    thread = threading.Thread(target=at_each_line, args=(lambda: stream.add(NEW, LABELS), pause))
    thread.start()
    assert inside.wait(60)
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            os._exit(probe(stream) != expected)
        finally:
            os._exit(2)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    assert stream.n_rows == 8


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", ["merge", "relabel", "remove"])
def test_an_interrupted_correction_is_made_whole_or_not_at_all(name, options):
    stream = started(options)
    stream.add(ROWS[5:7], labels=[70, 80])
    arguments = {"merge": (70, 80), "relabel": ([5, 6], 90), "remove": ([4, 6],)}[name]

    def call(each):
        getattr(each, name)(*arguments)

    def observe(each):
        return each.labels.tolist(), probe(each)

    done = copy.deepcopy(stream)
    call(done)
    assert observe(done) != observe(copy.deepcopy(stream))
    assert interrupt_at_each_line(stream, call, observe) > 20
