import jax.numpy as jnp
import numpy as np
from scipy.stats import chisquare

from bergm_jax.simulate.uniforms import Words, below, coin, remainder, uniform


def words(stream, number, steps=200_000):
    return Words.at(jnp.array(stream, jnp.uint32), jnp.arange(steps)).word(number)


def assert_jointly_uniform(first, second):
    cells = np.histogram2d(first, second, 24, [[0, 1], [0, 1]])[0]
    assert chisquare(cells.ravel()).pvalue > 1e-4


def test_words_are_independent_within_a_step_between_steps_and_between_streams():
    own = [np.asarray(uniform(words([1, 2], number))) for number in range(5)]
    for number in range(4):
        assert_jointly_uniform(own[number], own[number + 1])
        assert_jointly_uniform(own[number][1:], own[0][:-1])
    for stream in ([2, 2], [1, 3]):
        assert_jointly_uniform(own[0], np.asarray(uniform(words(stream, 0))))


def test_one_word_gives_an_index_a_coin_and_a_remainder_that_are_independent():
    word, n = words([5, 6], 1), jnp.int32(24)
    index = np.asarray(below(word, n))
    assert_jointly_uniform((index + 0.5) / 24, np.asarray(uniform(remainder(word, n))))
    assert chisquare(np.bincount(2 * index + np.asarray(coin(word)))).pvalue > 1e-4


def test_uniform_is_never_zero_or_one():
    assert 0 < uniform(jnp.uint32(0)) < uniform(jnp.uint32(2**32 - 1)) < 1
