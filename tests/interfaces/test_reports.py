"""Tables, reports and plots."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest

import attenpca as ap
from attenpca import frames, plots, report

NAMES = ["Größe", "a & b", "<b>", "50%_x", r"$\nope{$", "[~^#|"]
X = pl.DataFrame(oracles.spiked(np.random.default_rng(0), 80, 6, [8, 3]), schema=NAMES)
FIT = ap.fit_projector(X, 2, alpha=np.arange(21) / 20, layout=6)
BOOT = ap.bootstrap(FIT, X, n_resamples=30)
INTERVAL = ap.confint(BOOT)
COMPARISON = ap.compare(X, 2, methods={"<i>_$": "direct", "c": "correlation"}, repeats=8)
RISK = ap.theoretical_risk(np.cov(X.to_numpy().T), 2, 10_000)
SIMULATED = ap.simulate.risk(np.cov(X.to_numpy().T), 2, 100, repeats=10)
CHOICE = ap.choose_rank(X)
ROTATION = ap.rotate(FIT, "promax")
FAR = ap.outliers(FIT, X, level=0.8)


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
    "result",
    [FIT, BOOT, INTERVAL, COMPARISON, RISK, SIMULATED, CHOICE, COMPARISON.gain("c"), ROTATION, FAR],
)
def test_reports_keep_text_as_text(result):
    summary = report.summary(result)
    page = ElementTree.fromstring(f"<div>{summary.as_html()}</div>")
    assert {element.tag for element in page.iter()} <= {"div", "p", "table", "tr", "th", "td"}
    assert not re.search(r"(?<!\\)[%_$#]|[<>~^|]|\\nope", summary.as_latex())
    assert result._repr_html_() == summary.as_html()
    assert "<b>" not in summary.as_markdown()
    if result in (FIT, BOOT, INTERVAL, ROTATION):
        assert set(NAMES) <= {cell.text.strip() for cell in page.iter("td")}
        assert all(name in summary.as_text() for name in NAMES)
        assert r"50\%\_x" in summary.as_latex()


def test_plots_draw_the_results_numbers():
    drawn = [
        (
            plots.scree(FIT, count=2),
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


def wide_bootstrap():
    x = oracles.spiked(np.random.default_rng(1), 40, 600, [30, 15])
    names = [f"the expression of a gene with a long name, number {j}" for j in range(600)]
    x = pl.DataFrame(x, schema=names)
    return ap.bootstrap(ap.fit_projector(x, 2, alpha=0), x, n_resamples=30)


def test_the_report_table_is_sorted_and_widens_what_it_picks():
    table, sizes = frames.report_table(BOOT, digits=3), np.abs(FIT.loadings)
    order = [NAMES.index(name) for name in table["column"]]
    keys = [(sizes[j].argmax(), -sizes[j].max()) for j in order]
    assert keys == sorted(keys) and len(keys) == 6
    for top, interval in ((None, INTERVAL), (1, ap.confint(BOOT, simultaneous=True))):
        name, cell = frames.report_table(BOOT, top=top, digits=3).row(0)[:2]
        values = (
            part[NAMES.index(name), 0]
            for part in (interval.estimate, interval.lower, interval.upper)
        )
        assert cell == "{:.3f} [{:.3f}, {:.3f}]".format(*values)
    with pytest.raises(ap.InputError, match="simultaneous"):
        frames.report_table(INTERVAL, top=1)


def test_results_print_in_one_screen():
    boot = wide_bootstrap()
    for result in (boot, boot.fit, ap.confint(boot), ap.rotate(boot.fit)):
        assert len(f"{result}\n{report.summary(result)}".splitlines()) <= 40
    assert len(str(report.summary(boot, top=600)).splitlines()) > 600


def test_latex_lines_up_the_bounds():
    summary = report.Summary(
        "", {"": {"a": ["x", "y"], "b": ["1.0 [0.5, 12.0]", "-1.0 [-2.0, 0.5]"]}}
    )
    assert r"1.0 [\phantom{--}0.5, 12.0]" in summary.as_latex()
    assert r"--1.0 [--2.0, \phantom{0}0.5]" in summary.as_latex()


def test_tables_keep_the_types_of_labels():
    days = pd.date_range("2020-01-01", periods=80)
    x = pd.DataFrame(X.to_numpy(), index=days, columns=range(400, 406))
    fit = ap.fit_projector(x, 2)
    assert frames.scores_table(fit)["row"].to_list() == list(days)
    assert frames.outlier_table(ap.outliers(fit, x))["row"].to_list() == list(days)
    assert frames.loadings_table(fit)["column"].to_list() == list(range(400, 406))
    assert plots.loadings(fit).lines[1].get_xdata().tolist() == list(range(400, 406))


def test_scores_are_coloured_by_group_inside_their_ellipses(rng):
    groups = rng.choice(["b", "a"], 4000)
    x = oracles.spiked(rng, 4000, 5, [4, 2]) + 3 * (groups == "a")[:, None]
    fit = ap.fit_projector(x, 2, alpha=0)
    ax = plots.scores(fit, groups, level=0.9)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
    for name, points, outline in zip("ab", ax.collections, ax.lines, strict=True):
        np.testing.assert_allclose(points.get_offsets(), fit.scores[groups == name])
        assert outline.get_path().contains_points(points.get_offsets()).mean() == pytest.approx(
            0.9, abs=0.02
        )


def test_labels_stay_inside_the_figure_and_apart():
    boot = wide_bootstrap()
    for ax in (plots.biplot(boot.fit), plots.loadings(boot, top=12), plots.outlier_map(FAR)):
        ax.figure.canvas.draw()
        texts = [text for text in ax.texts if text.get_text()] or ax.get_yticklabels()
        boxes = [text.get_window_extent() for text in texts]
        assert 4 < len(boxes) <= 12
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_maps_are_the_right_way_up():
    ax = plots.loadings(FIT, layout=(2, 3), coordinates=([60, 50], [0, 5, 10]))
    mesh = ax.collections[0]
    assert ax.get_ylim() == (45, 65) and mesh.get_coordinates()[0, 0, 1] == 65
    np.testing.assert_allclose(mesh.get_array()[0], FIT.loadings[:3, 0])


def test_the_scree_plot_goes_past_the_rank():
    values = np.linalg.eigvalsh(np.cov(X.to_numpy().T))[::-1]
    bars = plots.scree(ap.fit_projector(X, 2, alpha=0)).patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], 100 * values / values.sum())


def test_one_bad_candidate_does_not_flatten_the_search():
    losses = np.r_[10 + np.linspace(0, 0.1, 20), 50]
    path = ap.SearchPath(np.arange(21) / 20, losses)
    assert plots.alpha_curve(replace(FIT, path=path, alpha=0, window=None)).get_ylim()[1] < 10.5
