#!/usr/bin/env python3
"""Regret and time of `optrec.minimize` beside egobox on standard functions. Needs the Python package, SciPy and egobox.

    python benchmarks/optimum.py [--repeats N] [--seed N] [--alone]

Each repeat moves the box by up to 15% of its side, and each search gets 10 runs for each input and 10 more. Regret is
how far the true value at the returned site lies above the least, as a geometric mean; below a millionth all count as
equal. The noise is a hundredth of the distance from the function's least value to its median.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import gmean, ortho_group

import optrec

Floats = NDArray[np.float64]
Function = Callable[[Floats], float]
WELLS = np.array([1, 1.2, 3, 3.2])
TURN = ortho_group.rvs(5, random_state=0)


def branin(x: Floats) -> float:
    a, b = x
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def camel(x: Floats) -> float:
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def goldstein_price(x: Floats) -> float:
    a, b = x
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


def hartmann(x: Floats) -> float:
    if len(x) == 3:
        rates = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
        centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    else:
        rates = [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
        centres = [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    return -WELLS @ np.exp(-(np.array(rates) * (x - np.array(centres) / 1e4) ** 2).sum(axis=1))


def ackley(x: Floats) -> float:
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def levy(x: Floats) -> float:
    w = (x + 3) / 4
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return np.sin(np.pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


# The function, its box and its least value.
SUITE: dict[str, tuple[Function, list[tuple[float, float]], float]] = {
    "Branin": (branin, [(-5, 10), (0, 15)], 5 / (4 * np.pi)),
    "six-hump camel": (camel, [(-3, 3), (-2, 2)], -1.0316284535),
    "Goldstein-Price": (goldstein_price, [(-2, 2)] * 2, 3),
    "Rastrigin": (lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(), [(-5.12, 5.12)] * 2, 0),
    "Hartmann 3": (hartmann, [(-0.1, 1.05)] * 3, -3.8627798),
    "Rosenbrock": (lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(), [(-2, 2)] * 3, 0),
    "Ackley": (ackley, [(-10, 10)] * 4, 0),
    "Styblinski-Tang": (lambda x: (x**4 - 16 * x**2 + 5 * x).sum() / 2, [(-5, 5)] * 4, -4 * 39.16616570377),
    "Levy": (levy, [(-10, 10)] * 5, 0),
    "rotated ellipsoid": (lambda x: np.geomspace(1, 100, 5) @ (TURN @ x) ** 2, [(-5, 5)] * 5, 0),
    "Hartmann 6": (hartmann, [(0, 1)] * 6, -3.3223680114),
}


def by_optrec(f: Function, box: Floats, budget: int, seed: int) -> Floats:
    return optrec.minimize(f, box, budget=budget, seed=seed).x


def by_egobox(f: Function, box: Floats, budget: int, seed: int) -> Floats:
    import egobox

    first = 2 * len(box) + 2
    search = egobox.Egor(box.tolist(), n_doe=first, seed=seed)
    return search.minimize(lambda X: np.array([[f(x)] for x in X]), max_iters=budget - first, seed=seed).result.x_opt


def trial(search: Callable[..., Floats], name: str, noise: float, seed: int) -> tuple[float, float]:
    """The regret and the seconds of one search."""
    (f, sides, least), rng = SUITE[name], np.random.default_rng(seed)
    box = np.array(sides) + np.diff(sides) * rng.uniform(-0.15, 0.15, (len(sides), 1))
    size = noise * (np.median([f(x) for x in rng.uniform(*box.T, (500, len(box)))]) - least)
    start = time.perf_counter()
    found = search(lambda x: f(x) + size * rng.normal(), box, 10 * len(box) + 10, seed)
    return max(f(found) - least, 1e-6), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=6)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="leave egobox out")
    arguments = parser.parse_args()
    searches = [by_optrec] if arguments.alone else [by_optrec, by_egobox]
    seeds, rows = range(arguments.seed, arguments.seed + arguments.repeats), []
    print("| Function | Inputs | Exact | egobox | Noisy | egobox |")
    for name, (_, sides, _) in SUITE.items():
        rows.append([[trial(own, name, noise, seed) for seed in seeds] for noise in (0, 0.01) for own in searches])
        print(f"| {name} | {len(sides)} |", *(f"{own:.2g} |" for own in gmean(np.array(rows[-1])[..., 0], axis=1)))
    regrets, seconds = np.moveaxis(rows, -1, 0)
    print("| Geometric mean | |", *(f"{own:.3g} |" for own in gmean(regrets, axis=(0, 2))))
    print("| Seconds for a search | |", *(f"{own:.2g} |" for own in seconds.mean(axis=(0, 2))))


if __name__ == "__main__":
    main()
