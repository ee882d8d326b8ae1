"""Fits that share a process, and processes that share a model."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bergm_jax as bj
from bergm_jax.runtime.threads import working

MODEL = bj.Model("edges + gwesp(0.5, fixed=TRUE)", bj.datasets.load("flomarriage"))


def means(seed):
    return MODEL.fit(seed, ess=100, progress=False).summary()["mean"].tolist()


def test_fits_of_one_model_in_several_threads_have_the_draws_of_separate_ones():
    alone = list(map(means, range(6)))
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(means, range(6))), alone)


def test_fits_that_overlap_give_blas_its_threads_back():
    first_in, second_in = threading.Event(), threading.Event()

    def first():
        with working():
            first_in.set()
            second_in.wait()

    with working():
        pass
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        running = pool.submit(first)
        first_in.wait()
        with working():
            second_in.set()
            running.result()
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {2}


def exit_status_of_a_fit():
    with pytest.raises(bj.InputError, match=r"forked.*spawn"):
        MODEL.fit(1, progress=False)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_is_refused_at_once():
    child = multiprocessing.get_context("fork").Process(target=exit_status_of_a_fit, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.slow
def test_a_spawned_pool_takes_a_model_and_returns_its_fit():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        fit = pool.apply(MODEL.fit, (1,), {"ess": 100, "progress": False})
    assert fit.summary()["mean"].tolist() == means(1)
