import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from exposim import FeedModel
from exposim.analysis.figures.trade_off import utility_bound
from exposim.simulation.errors import InputError
from exposim.simulation.metrics.limit import Frontier, Point


def legend_of(ax):
    legend = ax.get_legend()
    return dict(zip([text.get_text() for text in legend.get_texts()], legend.legend_handles, strict=True))


@pytest.mark.parametrize(
    "name", ["over_rounds", "frontier", "differences", "lorenz", "exposure_by_frequency", "funnel", "groups"]
)
def test_a_figure_draws_on_the_given_axes_and_leaves_their_figure_alone(three_policies, name):
    figure = Figure((5, 4))
    ax, other = figure.subplots(2)
    assert getattr(three_policies.plot, name)(ax=ax) is ax
    assert ax.has_data() and ax.get_xlabel() and not other.has_data()
    assert figure.get_figheight() == 4


def test_a_policy_keeps_its_colour_whatever_stands_beside_it(three_policies):
    fewer = three_policies.where({"policy": ["random", "pl_icf"]})
    figures = [three_policies.plot.lorenz(), fewer.plot.frontier(), fewer.plot.over_rounds()]
    assert len({to_hex(legend_of(ax)["pl_icf"].get_color()) for ax in figures}) == 1
    assert len({to_hex(line.get_color()) for line in legend_of(figures[0]).values()}) == 4


def test_a_figure_of_its_own_shows_in_a_notebook(three_policies):
    assert three_policies.plot.differences()._repr_png_().startswith(b"\x89PNG")


def test_the_area_above_a_lorenz_curve_is_half_the_gini(three_policies):
    lines = three_policies.plot.lorenz().get_lines()[:-1]
    ginis = [1 - 2 * np.trapezoid(line.get_ydata(), line.get_xdata()) for line in lines]
    assert ginis == pytest.approx(three_policies.summary()["gini"].tolist(), abs=1e-3)


def test_exposure_by_frequency_is_the_mean_in_each_bin(invented):
    producers = pd.DataFrame(
        {"run": "r0", "candidacies": [0, 2, 2, 64, 66], "impressions": [0, 0, 1, 10, 30]}
    )
    (line,) = (
        invented({"gini": [0.5]}, tables={"producers": producers}).plot.exposure_by_frequency().get_lines()
    )
    assert line.get_xydata().tolist() == [[2, 0.5], [65, 20]]


def test_a_long_run_is_thinned_and_its_intervention_stays_sharp(invented):
    rounds = pd.DataFrame({"run": "r0", "round": range(1, 10_001)})
    rounds["utility"] = (rounds["round"] >= 5013).astype(float)
    results = invented({"intervention_rounds": ["5013"], "rounds_run": 10_000}, tables={"rounds": rounds})
    ax = results.plot.over_rounds("utility")
    values = ax.get_lines()[0].get_ydata()
    assert len(values) < 300 and set(values) == {0, 1}
    assert ax.collections[-1].get_segments()[0][0, 0] == 5013


def test_a_survival_curve_that_reached_zero_still_counts_in_the_mean(invented):
    survival = pd.DataFrame(
        {"run": ["r0", "r1", "r1", "r1"], "age": [1, 1, 2, 3], "waiting": [0, 0.8, 0.6, 0.4]}
    ).assign(milestone="follower", events=1)
    (line,) = invented({"replicate": [0, 1]}, tables={"survival": survival}).plot.survival().get_lines()
    assert line.get_ydata().tolist() == pytest.approx([1, 0.4, 0.3, 0.2])


def test_a_heat_map_puts_each_difference_in_its_cell(invented):
    rows = [
        {"policy": policy, "world.x": x, "world.y": y, "gini": x * y + (policy == "random") * (x - y)}
        for policy, x, y in product(["deterministic", "random"], [3, 1, 2], [20, 10])
    ]
    ax = invented(rows, ["world.x", "world.y"]).plot.heat_map("world.x", "world.y", baseline="deterministic")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["10", "20"]
    assert ax.images[0].get_array().tolist() == [[-9, -8, -7], [-19, -18, -17]]


def test_the_drawn_limit_of_one_run_is_its_certified_bound():
    points = [Point(0, 0.6, 0.9, 0), Point(0.5, 0.4, 0.85, 0.01), Point(2, 0.25, 0.7, 0.02)]
    limit = Frontier((*points, Point(np.inf, 0.2, np.nan, 0.01)))
    ginis = np.linspace(0.1, 0.7, 25)
    drawn = utility_bound(pd.DataFrame(limit.points).assign(run="r0", limit_floor=limit.floor), ginis)
    assert drawn == pytest.approx([limit.utility_bound(gini) for gini in ginis], nan_ok=True)


def test_no_policy_is_drawn_above_the_limit(simulated):
    policies = [{"kind": "deterministic"}, {"kind": "exposure_price"}]
    results = simulated(limit={"round": 3, "points": 5}, sweep={"replicates": 2, "policy": policies})
    limit = next(line for line in results.plot.frontier().get_lines() if line.get_linestyle() == "--")
    means = results.summary()
    ceiling = np.interp(means["limit_expected_gini"], *limit.get_data())
    assert (means["limit_expected_utility"] <= ceiling + 1e-4).all()
    assert means["limit_expected_utility"].max() == pytest.approx(limit.get_ydata().max(), abs=0.01)
    assert all(line.get_linestyle() != "--" for line in results.plot.frontier("gini").get_lines())


def test_the_follow_graph_is_sized_by_the_runs_impressions_and_keeps_ids_as_text(simulated, tmp_path):
    names = np.array(["$x_$", "=1+1", "<script>", "_a", "b"])
    edges = pd.DataFrame(
        names[np.random.default_rng(0).integers(5, size=(14, 2))], columns=["follower", "followed"]
    )
    edges.to_csv(tmp_path / "edges.csv", index=False)
    results = simulated(world={"kind": "graph", "path": tmp_path / "edges.csv"}, attention={"slate": 2})
    model = FeedModel(results.folder / "scenario.toml")
    model.run_model()
    ax = results.plot.follow_graph(model.to_networkx())
    ax.figure.savefig(io.BytesIO(), format="png")
    areas, seen = ax.collections[-1].get_sizes(), np.sort(results.producers["impressions"])[::-1]
    assert (areas / areas[0])[seen > 0] == pytest.approx((seen / seen[0])[seen > 0])
    assert {text.get_text() for text in ax.texts if not text.get_parse_math()} == set(names)
    with pytest.raises(InputError, match=r"pass model\.to_networkx"):
        results.plot.follow_graph()


def test_a_frontier_names_the_other_keys_that_its_lines_differ_in(invented):
    rows = [
        {
            "policy": "pl_icf",
            "policy.beta": beta,
            "candidates.size": size,
            "gini": beta / size,
            "utility": beta,
        }
        for size, beta in product([10, 20], range(1, 5))
    ]
    ax = invented(rows, ["policy.beta", "candidates.size"]).plot.frontier()
    dashes = legend_of(ax)["size=20"].get_linestyle()
    (line,) = [line for line in ax.get_lines() if line.get_linestyle() == dashes]
    assert line.get_xdata().tolist() == [0.05, 0.1, 0.15, 0.2]
