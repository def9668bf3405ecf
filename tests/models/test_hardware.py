import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pacflow.models.hardware import batches_apart, threads_apart


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores on Linux")
def test_threads_keep_off_the_callers_core_and_are_set_free_afterwards():
    def cores():
        return {int(thread): os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")}  # noqa: PTH208

    allowed, threads = os.sched_getaffinity(0), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with threads_apart():
            own = os.sched_getaffinity(0)
            assert len(own) == 1
            assert sorted(found == allowed - own for found in cores().values())[:2] == [False, True]
    finally:
        torch.set_num_threads(threads)
    assert all(found == allowed for found in cores().values())


def test_batches_keep_their_order_on_a_thread_each_and_the_callers_threads_return():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with batches_apart(torch.device("cpu")) as each:
            assert list(each(lambda n: (n, torch.get_num_threads()), range(9))) == [(n, 1) for n in range(9)]
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
