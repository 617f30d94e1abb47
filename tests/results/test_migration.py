"""What users stored with a release opens whole, and gives the answers that it gave then."""

import pickle

import numpy as np
import pytest
import stored

import attenpca as ap

SAVED = pickle.loads((stored.FOLDER / "format_1.pickle").read_bytes())
FITS = [name for name in SAVED["results"] if name.endswith(("complete", "holed"))]


def assert_holds(found, expected, where):
    if isinstance(expected, dict):
        for key, value in expected.items():
            # Format 1 stored no model for complete data; its answers show that it has the same.
            if key != "format_version" and not (key == "model" and value is None):
                assert_holds(found[key], value, f"{where}: {key}")
    elif where == "summary: text":
        # Its words and numbers are stored; the rules between them are drawn on request.
        assert found.split() == [word for word in expected.split() if word.strip("=-")]
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=where)
    else:
        np.testing.assert_equal(found, expected, err_msg=where)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("name", SAVED["results"])
def test_stored_results_keep_their_contents_and_answers(name):
    opened = pickle.loads(SAVED["results"][name])
    for result in (opened, pickle.loads(pickle.dumps(opened))):
        contents = stored.plain(getattr(result, "fit_", result))
        # A transformer that is saved anew leaves its training rows behind.
        if result is opened or not hasattr(result, "fit_"):
            assert_holds(contents, SAVED["contents"][name], name)
        assert_holds(stored.answers(result, SAVED["data"]), SAVED["answers"][name], name)


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("name", FITS)
def test_stored_fits_go_on_to_further_work(name):
    fit, x = pickle.loads(SAVED["results"][name]), SAVED["data"][name.split()[1]]
    assert ap.refit(fit, x).method == fit.method.replace("pooled", "blend")
    assert ap.bootstrap(fit, x, n_resamples=5, retune=False).replicates.variances.shape == (5, 2)
    for rows in (x, SAVED["data"]["new"]):
        draws = ap.impute(fit, rows, draws=2)
        assert np.array_equal(draws[0] != draws[1], np.isnan(rows))
