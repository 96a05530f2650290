import time

import pytest

from app.http.admission import Admission
from app.problems import RefusalError

MIB = 2**20


def test_a_request_takes_places_only_once_its_body_is_here_and_gives_all_back():
    admission = Admission(max_photos=3, max_bytes=8 * MIB)
    with admission.admit(4 * MIB) as first, admission.admit(4 * MIB) as second:
        assert admission.photos == 0 and admission.bytes < MIB
        first.received(2 * MIB)
        first.enqueue(2)
        with pytest.raises(RefusalError, match="queue is full"):
            second.enqueue(2)
        first.decoded(2 * MIB)
        assert admission.photos == 2 and admission.bytes < MIB
    assert (admission.photos, admission.bytes) == (0, 0)


def test_a_batch_larger_than_the_queue_gets_in_when_it_is_empty_and_fills_it():
    admission = Admission(max_photos=3, max_bytes=MIB)
    with admission.admit(0) as ticket:
        ticket.enqueue(64)
        with pytest.raises(RefusalError), admission.admit(0):
            pass


def test_when_memory_is_short_only_a_stalled_upload_gives_way():
    admission, evicted = Admission(max_photos=3, max_bytes=4 * MIB), []
    with admission.admit(0) as stalled:
        stalled.on_evicted = lambda: evicted.append(stalled)
        stalled.received(3 * MIB)
        with pytest.raises(RefusalError, match="Too many uploads"), admission.admit(2 * MIB):
            pass
        time.sleep(1.05)
        with admission.admit(2 * MIB):
            assert evicted == [stalled]
        with pytest.raises(TimeoutError):
            stalled.received(1)
    assert admission.bytes == 0
