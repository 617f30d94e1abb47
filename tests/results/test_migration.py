"""What users stored with a release opens whole, and gives the answers that it gave then."""

import pickle

import numpy as np
import pytest
import stored

import attenpca as ap

FORMATS = {file.stem: pickle.loads(file.read_bytes()) for file in sorted(stored.FOLDER.iterdir())}
RESULTS = [(version, name) for version, saved in FORMATS.items() for name in saved["results"]]
FITS = [(version, name) for version, name in RESULTS if name.endswith(("complete", "holed"))]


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
@pytest.mark.parametrize(("version", "name"), RESULTS)
def test_stored_results_keep_their_contents_and_answers(version, name):
    saved = FORMATS[version]
    opened = pickle.loads(saved["results"][name])
    for result in (opened, pickle.loads(pickle.dumps(opened))):
        contents = stored.plain(getattr(result, "fit_", result))
        # A transformer that is saved anew leaves its training rows behind.
        if result is opened or not hasattr(result, "fit_"):
            assert_holds(contents, saved["contents"][name], name)
        assert_holds(stored.answers(result, saved["data"]), saved["answers"][name], name)


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize(("version", "name"), FITS)
def test_stored_fits_go_on_to_further_work(version, name):
    saved = FORMATS[version]
    fit, x = pickle.loads(saved["results"][name]), saved["data"][name.split()[1]]
    assert ap.refit(fit, x).method == fit.method.replace("pooled", "blend")
    assert ap.bootstrap(fit, x, n_resamples=5, retune=False).replicates.variances.shape == (5, 2)
    for rows in (x, saved["data"]["new"]):
        draws = ap.impute(fit, rows, draws=2)
        assert np.array_equal(draws[0] != draws[1], np.isnan(rows))
