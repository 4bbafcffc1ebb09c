import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mindcraft_jax.models.kernels.pooling import NO_CORNER, NONE_DROPPED, choose, pool


def test_the_first_largest_survivor_is_chosen():
    values = jnp.array([[1.0, 5, 5, 2], [1, 5, 5, 2], [-3, 9, -1, 9], [1, 2, 3, 4]]).T.reshape(4, 1, 1, 4)
    survives = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0]], bool).T
    choice = choose(True, values, list(survives))
    assert choice.ravel().tolist() == [1 + NONE_DROPPED, 2, 2, NO_CORNER]
    largest, sums = pool(True, values, choice, jnp.array([True, False, False, True]))
    assert (largest.ravel().tolist(), sums.tolist()) == ([5, 5, -1, 0], [[23], [85]])


@pytest.mark.parametrize(("stacked", "shape"), [(True, (8, 3, 3, 5)), (False, (2, 6, 6, 5))])
def test_the_backward_pass_is_the_gradient_of_the_forward_pass(stacked, shape):
    rng = np.random.default_rng(0)
    images, mask = rng.normal(size=shape).astype("f"), np.arange(5) < 4
    choice = choose(stacked, images, list(rng.random((4, 2, 3, 3, 5)) < 0.5))
    probes = tuple(rng.normal(size=size).astype("f") for size in ((2, 3, 3, 5), (2, 2)))

    def gradient(function):
        return jax.vjp(lambda images: function(stacked, images, choice, mask), images)[1](probes)

    np.testing.assert_allclose(gradient(pool), gradient(pool.fun), atol=1e-5)
