"""Tables, reports and plots."""

import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import oracles
import polars as pl
import pytest

import attenpca as ap
from attenpca import frames, plots, report

NAMES = ["Größe", "a & b", "<b>", "50%_x", r"$\nope{$", "[~^#|"]
X = pl.DataFrame(oracles.spiked(np.random.default_rng(0), 80, 6, [8, 3]), schema=NAMES)
FIT = ap.fit_projector(X, 2, layout=6)
BOOT = ap.bootstrap(FIT, X, n_resamples=30)
INTERVAL = ap.confint(BOOT)
COMPARISON = ap.compare(X, 2, methods={"<i>_$": "direct", "c": "correlation"}, repeats=8)
RISK = ap.theoretical_risk(np.cov(X.to_numpy().T), 2, 10_000)
SIMULATED = ap.simulate.risk(np.cov(X.to_numpy().T), 2, 100, repeats=10)
CHOICE = ap.choose_rank(X)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_tables_hold_the_results_numbers():
    assert frames.loadings_table(FIT).row(2) == ("<b>", *FIT.loadings[2])
    assert frames.scores_table(FIT).row(5) == (5, *FIT.scores[5])
    assert frames.variance_table(FIT)["share"].to_list() == list(FIT.variances / FIT.total_variance)
    chosen = frames.path_table(FIT).filter("chosen")
    assert chosen.select("alpha", "window").rows() == [(FIT.alpha, FIT.window)]
    line = frames.interval_table(INTERVAL).filter(component="PC2", column="<b>")
    assert line.select("lower", "upper").row(0) == (INTERVAL.lower[2, 1], INTERVAL.upper[2, 1])
    assert frames.risk_table(RISK)["excess_risk"].to_list() == list(RISK.excess_risk)
    assert frames.rank_table(CHOICE).filter("chosen")["rank"].item() == CHOICE.rank


def test_gain_table_stacks_and_adjusts():
    other = ap.compare(X, 2, n_fit=20, methods=["mask"], repeats=8)
    table = frames.gain_table({"first": [COMPARISON, other]}, {"second": other})
    assert table["data"].to_list() == ["first"] * 5 + ["second"] * 2
    row = table.row(1, named=True)
    assert row["gain"] == pytest.approx(
        100 * (1 - COMPARISON.loss[1].mean() / COMPARISON.loss[0].mean())
    )
    assert row["win_rate"] == np.mean(COMPARISON.loss[1] < COMPARISON.loss[0])
    assert row["alpha_above_half"] == np.mean(COMPARISON.alpha[1] > 0.5)
    assert table["mean_alpha"][2] is None
    tested = table.drop_nulls("p_value").sort("p_value")
    holm = np.minimum(np.maximum.accumulate(tested["p_value"].to_numpy() * [4, 3, 2, 1]), 1)
    np.testing.assert_allclose(tested["p_holm"], holm)
    wide = frames.gain_table(COMPARISON, other, wide=True)
    assert wide["<i>_$"].to_list() == [
        f"{row['gain']:.2f} [{row['lower']:.2f}, {row['upper']:.2f}]",
        "",
    ]


@pytest.mark.parametrize(
    "result", [FIT, BOOT, INTERVAL, COMPARISON, RISK, SIMULATED, CHOICE, COMPARISON.gain("c")]
)
def test_reports_keep_text_as_text(result):
    summary = report.summary(result)
    page = ElementTree.fromstring(f"<div>{summary.as_html()}</div>")
    assert {element.tag for element in page.iter()} <= {"div", "p", "table", "tr", "th", "td"}
    assert not re.search(r"(?<!\\)[%_$#]|[<>~^|]|\\nope", summary.as_latex())
    if result in (FIT, BOOT, INTERVAL):
        assert set(NAMES) <= {cell.text.strip() for cell in page.iter("td")}
        assert all(name in summary.as_text() for name in NAMES)
        assert r"50\%\_x" in summary.as_latex()


def test_plots_draw_the_results_numbers():
    drawn = [
        (
            plots.scree(FIT),
            lambda ax: [bar.get_height() for bar in ax.patches],
            100 * FIT.variance_shares,
        ),
        (plots.biplot(FIT), lambda ax: ax.collections[0].get_offsets(), FIT.scores),
        (plots.alpha_curve(FIT), lambda ax: ax.lines[0].get_ydata(), FIT.path.loss[:21]),
        (plots.rank_curve(CHOICE), lambda ax: ax.lines[0].get_ydata(), CHOICE.loss),
        (plots.risk_curve(RISK, SIMULATED), lambda ax: ax.lines[0].get_ydata(), RISK.excess_risk),
        (plots.loadings(INTERVAL, 1), lambda ax: ax.lines[1].get_ydata(), FIT.loadings[:, 1]),
        (
            plots.loadings(INTERVAL, layout=(2, 3))[2],
            lambda ax: ax.images[0].get_array().ravel(),
            INTERVAL.upper[:, 0],
        ),
        (
            plots.gains(COMPARISON, COMPARISON),
            lambda ax: ax.lines[2].get_xdata(),
            [COMPARISON.gain("c").estimate] * 2,
        ),
        (
            plots.gains(COMPARISON),
            lambda ax: ax.lines[2].get_xdata(),
            [COMPARISON.gain("c").estimate],
        ),
    ]
    for ax, read, expected in drawn:
        ax.figure.canvas.draw()
        np.testing.assert_allclose(np.asarray(read(ax), dtype=float), expected)
