"""Fit the figures in gemm/kernels/tuned/tiles.py to times from `tools.time_tiles`. Needs SciPy.

python -m tools.fit_tiles times.pickle ...
"""

import pickle
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from gemm._matmul.registry import candidates
from gemm.kernels.tuned import tiles, tuning
from gemm.kernels.tuned.model import seconds_for, set_up, stacked
from gemm.kernels.tuned.problem import Problem
from gemm.kernels.tuned.tiles import TileCost, TileTraffic

FITTED = [name for name in TileCost._fields if name != "registers"]
Trial = tuple[Problem, tuning.Choice, float]
STAYING = 0.1  # how strongly a figure keeps its old value


def form_of(trial: Trial) -> str:
    return repr((trial[0].form, trial[0].c_turned))


def row_of(tile: Any) -> Any:
    """As the tables have it."""
    return tile._replace(cols=tile.widest) if getattr(tile, "widest", 0) else tile


class Model:
    """`seconds(figures)` for trials that are in order of their problems' forms."""

    def __init__(self, trials: list[Trial]) -> None:
        problems = {problem for problem, _, _ in trials}
        self.costs = {tile: cost for p in problems for tile, cost in candidates(p).items()}
        kinds = [type(tile) for tile in self.costs]
        self.kind = max(kinds, key=kinds.count)  # whose traffic is fitted
        rows = {tile: i for i, tile in enumerate(self.costs)}
        self.groups: list[Any] = []
        for _, alike in groupby(trials, form_of):
            each = []
            for problem, (tile, parts, _, _, copies), _ in alike:
                setup = set_up(problem, row := row_of(tile), self.costs[row], copies)
                numbers = rows[row], isinstance(row, self.kind), tile.cols, parts
                each.append((problem[:3], problem.pitches, setup, *numbers))
            (m, k, n), pitches, *rest = stacked(each)
            self.groups.append((problem._replace(m=m, k=k, n=n, pitches=pitches), *rest))
        old = [getattr(cost, name) for cost in self.costs.values() for name in FITTED]
        self.old = np.array([*old, *tiles.TRAFFIC[self.kind]], float)

    def split(self, figures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.costs) * len(FITTED)
        return figures[:count].reshape(-1, len(FITTED)), figures[count:]

    def seconds(self, figures: np.ndarray) -> np.ndarray:
        (costs, traffic), found = self.split(figures), []
        for problem, setup, row, fitted, cols, parts in self.groups:
            mine = dict(zip(FITTED, costs.T[:, row.astype(int)], strict=True))
            both = zip(traffic, setup.traffic, strict=True)
            setup = setup._replace(
                cost=setup.cost._replace(**mine),
                traffic=TileTraffic._make(np.where(fitted, new, old) for new, old in both),
            )
            found.append(seconds_for(problem, setup, cols, parts)[0].ravel())
        return np.concatenate(found)


def main(*paths: str) -> None:
    from scipy.optimize import least_squares  # type: ignore

    trials = [trial for path in paths for trial in pickle.loads(Path(path).read_bytes())]
    trials = sorted((x for x in trials if row_of(x[1].tile) in candidates(x[0])), key=form_of)
    numbered: dict[Problem, int] = {}
    which = np.array([numbered.setdefault(problem, len(numbered)) for problem, _, _ in trials])
    model, times = Model(trials), np.array([seconds for _, _, seconds in trials])
    best = np.full(len(numbered), np.inf)
    np.minimum.at(best, which, times)
    weights = (best[which] / times) ** 3  # a poor choice need not be judged closely

    def misses(figures: np.ndarray) -> np.ndarray:
        """What all of a problem's choices miss by does not change which is best: it counts less."""
        errors = np.log(model.seconds(figures) / times)
        common = np.bincount(which, weights * errors) / np.bincount(which, weights)
        moved = (figures - model.old) / (abs(model.old) + 0.5)
        return np.concatenate([weights * (errors - 0.7 * common[which]), STAYING * moved])

    least = np.zeros_like(model.old)
    model.split(least)[0][:, FITTED.index("turning")] = -1
    most = np.full_like(least, np.inf)
    model.split(most)[1][TileTraffic._fields.index("crowding")] = 1
    start = np.clip(model.old, least + 0.01, most - 0.01)
    fit = least_squares(misses, start, bounds=(least, most), x_scale="jac", ftol=1e-3)
    for name, figures in (("Before", model.old), ("After", fit.x.round(2))):
        order = np.lexsort((model.seconds(figures), which))
        lost = times[order[np.unique(which[order], return_index=True)[1]]] / best
        mean, rare = np.mean(lost), np.percentile(lost, 99)
        print(f"{name}: the choice takes {mean:.3f} of the best time, and {rare:.2f} once in 100")
    costs, traffic = model.split(fit.x.round(2))
    for (tile, old), new in zip(model.costs.items(), costs.tolist(), strict=True):
        print(f"{tile}: {old._replace(**dict(zip(FITTED, new, strict=True)))[:]}")
    print(f"{model.kind.__name__}: TileTraffic{tuple(traffic.tolist())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
