"""An interrupt, a signal handler or a fork finds a stream before or after a change, not between."""

import copy
import itertools
import os
import pickle
import signal
import sys
import threading

import pytest

from sklearn_sglove import LeftLinkClusterer, pairs

pytestmark = pytest.mark.compiled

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


def at_each_line(call, act, first_times=2):
    """Run `call`, and `act` before each of our lines, the first few times that it is reached."""
    seen = {}

    def line(frame, event, _):
        place = frame.f_code, frame.f_lineno
        seen[place] = seen.get(place, 0) + (event == "line")
        if event == "line" and seen[place] <= first_times:
            act()
        return line

    before = sys.gettrace()
    sys.settrace(
        lambda frame, *_: line if "sklearn_sglove" in frame.f_globals["__name__"] else None
    )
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


CALLS = {
    "add": (started, lambda stream: stream.add(NEW, LABELS)),
    "peek": (started, lambda stream: stream.peek(NEW)),
    "partial_fit": (fit, lambda model: model.partial_fit(NEW, LABELS)),
}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", CALLS)
def test_an_interrupt_at_any_line_leaves_a_whole_state(name, options):
    make, call = CALLS[name]
    data = pickle.dumps(make(options))
    done = pickle.loads(data)
    call(done)
    whole = [probe(pickle.loads(data)), probe(done)]
    for stop in itertools.count():
        thing, countdown = pickle.loads(data), itertools.count(stop, -1)
        # So that there is an index of members, and spare room, to be left half written.
        (thing.predict if name == "partial_fit" else thing.peek)(NEW)

        def interrupt(countdown=countdown):
            if next(countdown) == 0:
                raise KeyboardInterrupt

        try:
            at_each_line(lambda thing=thing: call(thing), interrupt)
        except KeyboardInterrupt:
            assert in_another_thread(lambda thing=thing: probe(thing)) in whole, stop
        else:
            break
    assert stop > 300


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", CALLS)
def test_a_signal_handler_can_pickle_and_peek_at_any_line(name, options):
    make, call = CALLS[name]
    thing, done, pickles, peeks = make(options), make(options), set(), set()
    call(done)

    def peek(each):
        return tuple((each.predict if name == "partial_fit" else each.peek)(ROWS[::-3]))

    def handler():
        pickles.add(pickle.dumps(thing))
        peeks.add(peek(thing))

    whole = copy.deepcopy(thing), done
    at_each_line(lambda: call(thing), handler, first_times=1)
    assert pickle.dumps(thing) == pickle.dumps(done)
    assert peeks == set(map(peek, whole))
    assert pickles == set(map(pickle.dumps, whole))


def test_a_signal_handler_s_change_is_made_whole_or_refused():
    stream, outcomes = started("window"), []

    def handler():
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

    def pause():
        if sys._getframe(2).f_code.co_name == "_decide_allowed":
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
    data = pickle.dumps(stream)

    def state(each):
        return each.labels.tolist(), probe(each)

    getattr(stream, name)(*arguments)
    whole = [state(pickle.loads(data)), state(stream)]
    assert whole[0] != whole[1]
    for stop in itertools.count():
        stream, countdown = pickle.loads(data), itertools.count(stop, -1)
        stream.peek(NEW)

        def interrupt(countdown=countdown):
            if next(countdown) == 0:
                raise KeyboardInterrupt

        try:
            at_each_line(lambda stream=stream: getattr(stream, name)(*arguments), interrupt)
        except KeyboardInterrupt:
            assert in_another_thread(lambda stream=stream: state(stream)) in whole, stop
        else:
            break
    assert stop > 20
