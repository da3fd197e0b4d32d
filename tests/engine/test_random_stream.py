import statistics

import numpy as np

from blobwire.engine.random_stream import RandomStream


def test_words_are_the_mersenne_twisters_however_many_are_taken_at_once():
    counts = [5000, 1, 2048, 0, 623, 624 * 5, 3, 100_001, 7]
    stream = RandomStream(1701)
    expected = np.random.RandomState(1701).randint(2**32, size=sum(counts), dtype=np.uint32)
    np.testing.assert_array_equal(np.concatenate([stream.words(count) for count in counts]), expected)


def test_a_restored_stream_repeats_its_draws():
    stream = RandomStream(1)
    stream.words(3000)
    state = stream.state()
    first = [stream.gaussian(50, 0, 1), stream.gaussian(50, 0, 1), stream.words(3000)]
    stream.restore(state)
    np.testing.assert_equal([stream.gaussian(50, 0, 1), stream.gaussian(50, 0, 1), stream.words(3000)], first)
    assert not np.array_equal(first[0], first[1])


def test_gaussian_values_are_normal_and_unrelated():
    values = RandomStream(1).gaussian(200_001, 3, 2)
    quantiles = [statistics.NormalDist(3, 2).inv_cdf(share) for share in (0.01, 0.2, 0.5, 0.9)]
    np.testing.assert_allclose(np.quantile(values, [0.01, 0.2, 0.5, 0.9]), quantiles, atol=0.05)
    assert abs(np.corrcoef(values[:100_000], values[100_001:])[0, 1]) < 0.01
