import numpy as np

import attenpca as ap


def test_missingness_mechanisms():
    x = ap.simulate.spiked().x
    seen = {
        name: ~np.isnan(ap.simulate.missing(x, name)) for name in ("H1", "H2", "H3", "H4", "value")
    }
    shares = [
        seen["H1"],
        seen["H2"],
        seen["H3"][:, ::2],
        seen["H3"][:, 1::2],
        seen["H4"][::2],
        seen["H4"][1::2],
    ]
    np.testing.assert_allclose(
        [part.mean() for part in shares], [0.05, 0.05, 0.19, 0.01, 0.18, 0.02], rtol=0.08
    )
    assert seen["H2"].mean(axis=1).std() > 2.5 * seen["H1"].mean(axis=1).std()
    assert x[seen["value"]].mean() > 0.3 * x.std()
