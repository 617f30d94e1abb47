import itertools

import numpy as np
import oracles
import pytest

import attenpca as ap


@pytest.mark.parametrize("rate", [0.0, 0.2, 0.75])
def test_mask_identity_by_enumeration(rng, rate):
    x = rng.normal(size=(9, 5)) * [3, 1, 2, 0.5, 1]
    basis = np.linalg.qr(rng.normal(size=(5, 2)))[0]
    projector, cov, kept = basis @ basis.T, x.T @ x / 9, 1 - rate
    enumerated = sum(
        kept ** sum(mask) * rate ** (5 - sum(mask)) * np.sum((x - (x * mask) @ projector) ** 2) / 9
        for mask in itertools.product((0, 1), repeat=5)
    )
    target = ap.attenuate(cov, ap.mask_rate_to_alpha(rate))
    assert enumerated == pytest.approx(
        np.trace(cov) - kept * (2 - kept) * np.vdot(projector, target)
    )


def test_rate_conversions_are_inverse():
    rates = np.array([0, 0.25, 0.9])
    np.testing.assert_allclose(ap.alpha_to_mask_rate(ap.mask_rate_to_alpha(rates)), rates)
    assert ap.mask_rate_to_alpha(0.25) == 0.2
    with pytest.raises(ap.InputError, match=r"\[0, 0.5\)"):
        ap.alpha_to_mask_rate(0.5)


@pytest.mark.parametrize("layout", [(45,), (3, 5), (2, 1, 4)])
@pytest.mark.parametrize("window", [0.5, 3, np.inf])
def test_pooling_is_the_literal_average(rng, layout, window):
    cov = np.cov(rng.normal(size=(np.prod(layout), 20)))
    expected = cov + 0.6 * (oracles.pooled(cov, layout, window) - cov)
    np.testing.assert_allclose(
        ap.attenuate(cov, 0.6, layout=layout, window=window), expected, atol=1e-13
    )


@pytest.mark.parametrize(
    ("cov", "fault"),
    [
        (np.ones((2, 3)), "square"),
        ([[1, 0.5], [0.2, 1]], "symmetric"),
        ([[1, np.nan], [np.nan, 1]], "finite"),
        ([[1, 2], [2, 1]], "semi-definite"),
        ([[1e20, 0, 0], [0, 1, 2], [0, 2, 1]], "semi-definite"),
    ],
)
def test_a_bad_covariance_is_refused_with_its_fault(cov, fault):
    for use in (
        lambda: ap.attenuate(cov, 0.5),
        lambda: ap.theoretical_risk(cov, 1, 10),
        lambda: ap.simulate.risk(cov, 1, 10),
        lambda: ap.baselines.masked_linear_map(cov, 1, 0.5),
    ):
        with pytest.raises(ap.InputError, match=fault):
            use()
