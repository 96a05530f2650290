import contextlib
import time

import pytest

from app.engine.backlog import Backlog
from app.engine.batching import Batcher, Limits
from app.metrics import Metrics
from app.problems import RefusalError
from swincap.captions.options import Options
from swincap.model import Request, prepare
from tests.conftest import eventually
from tests.scenes import scene, sentence
from tests.toy_model import ToyModel, write_toy


class Client:
    pass


@pytest.fixture
def toy(tmp_path):
    return ToyModel(write_toy(tmp_path / "toy"))


@pytest.fixture
def held(toy):
    """Starts a batcher whose one worker is held by a green photo until `toy.open` is set."""

    def start(**limits):
        batcher = stack.enter_context(contextlib.closing(Batcher(1, Metrics(), Limits(**limits))))

        def submit(colour, client=None, **options):
            request = Request(prepare(toy, scene(colour), Options()), Options(**options))
            return batcher.submit(toy, request, client or Client())

        toy.open.clear()
        submit("green")
        eventually(lambda: toy.encoded)
        return batcher, submit

    with contextlib.ExitStack() as stack:
        yield start


def finished(toy, futures):
    toy.open.set()
    return [each.result(60).caption for each in futures]


def test_what_waits_forms_batches_and_each_gets_its_own_answer(toy, held):
    batcher, submit = held()
    colours = ["red", "blue"] * 3
    futures = [submit(each) for each in colours]
    assert batcher.waiting == 6
    assert finished(toy, futures) == [sentence(each) for each in colours]
    assert toy.batches == [4, 3]


def test_costly_jobs_form_smaller_batches(toy, held):
    _, submit = held()
    finished(toy, [submit("red", num_captions=2) for _ in range(3)])
    assert toy.batches == [2, 2]


def test_a_lone_request_passes_another_clients_many(toy, held):
    (_, submit), client = held(), Client()
    finished(toy, [*(submit("red", client) for _ in range(8)), submit("blue")])
    assert toy.encoded.index("blue") == 2


def test_a_cancelled_job_is_never_encoded(toy, held):
    batcher, submit = held()
    assert submit("red").cancel() and batcher.waiting == 0
    finished(toy, [submit("blue")])
    assert toy.encoded == ["green", "blue"]


def test_a_photo_that_the_model_fails_on_or_leaves_out_fails_alone(toy, held):
    caption = toy.caption
    toy.caption = lambda batch: (e for e in caption(batch) if "red" not in e[1].caption)
    batcher, submit = held()
    bad, good = submit("red"), submit("blue")
    assert finished(toy, [good]) == [sentence("blue")]
    assert isinstance(bad.exception(60), RuntimeError) and batcher.failures == 1


def test_limits_refuse_a_long_wait_end_a_long_batch_and_report_the_work(toy, held):
    costs = []
    _, submit = held(
        waiting_seconds=1, gathering_seconds=0, on_batch=lambda cost, _: costs.append(cost)
    )
    late = submit("red")
    time.sleep(1.1)
    finished(toy, [submit("blue", num_captions=2)])
    assert late.exception().problem.status == 503 and toy.batches == [1, 1]
    eventually(lambda: costs == [1, 2])


def test_a_worker_that_is_stuck_is_not_well(toy, held):
    batcher, _ = held()
    assert batcher.is_well(60) and not batcher.is_well(0)
    toy.open.set()
    eventually(lambda: batcher.is_well(1e-3))


def accepted(backlog, clients, cost):
    with contextlib.ExitStack() as stack, contextlib.suppress(RefusalError):
        count = 0
        for client in clients:
            stack.enter_context(backlog.reserve(cost, client))
            count += 1
    return count


def test_the_backlog_takes_what_can_be_answered_in_time_at_the_measured_pace():
    backlog = Backlog(workers=2, most_seconds=10, most_photos=50)
    backlog.observe(cost=20, seconds=2)
    assert [accepted(backlog, range(99), cost) for cost in (20, 40, 9999)] == [10, 5, 1]
    for _ in range(20):
        backlog.observe(cost=20, seconds=3.9)
    assert accepted(backlog, range(99), 20) == 5


def test_the_backlog_leaves_places_for_others_but_takes_a_lone_clients_batch():
    backlog = Backlog(workers=2, most_seconds=999, most_photos=3)
    assert [accepted(backlog, each, 1) for each in (range(9), ["one"] * 9)] == [3, 9]
