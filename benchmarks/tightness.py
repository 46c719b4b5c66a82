#!/usr/bin/env python3
"""Proved widths over the distance between two functions that fit, found by an independent conic solver.

    pip install cvxpy
    python benchmarks/tightness.py [CASE ...] [--seed N]

Those functions lie in a finite space, so each ratio is at least that to the exact width. The radius is a multiple of
the least norm in that space.
"""

import argparse
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.spatial import Delaunay

import optrec

Floats: TypeAlias = NDArray[np.float64]
MULTIPLES = (1.05, 1.3, 2.0)
QUERIES = 3


@dataclass
class Problem:
    """Measurements and queries, each as optrec takes them and as a solver's expressions."""

    spec: str
    dimension: int
    sites: Any
    values: Floats
    queries: Any
    measured: cp.Expression
    asked: cp.Expression
    norm: cp.Expression
    constraints: list[cp.Constraint] = field(default_factory=list)
    shape: dict[str, Any] = field(default_factory=dict)
    noise: float = 0.0


def wave(x: Floats) -> Floats:
    return np.sin(3 * x[:, 0] + 1) * np.cos(2 * x[:, -1]) + x.sum(axis=1)


def sobolev(dimension: int, rows: int, p: int, noise: float, rng: np.random.Generator) -> Problem:
    """Linear elements, on a mesh that is graded towards each site and query."""
    x = rng.uniform(0.03, 0.97, (rows + QUERIES, dimension))
    ways = np.array([way for way in itertools.product((-1, 0, 1), repeat=dimension) if 0 < np.abs(way).sum() <= 2])
    rings = [
        x[first:, None] + size * (ways + 0.1 * rng.normal(size=ways.shape))
        for first, size in ((0, 0.02), (rows, 0.05), (rows, 0.007), (rows, 0.002), (rows, 0.0005))
    ]
    lattice = np.array(list(itertools.product(np.linspace(0, 1, 25 if dimension == 2 else 7), repeat=dimension)))
    others = np.concatenate([ring.reshape(-1, dimension) for ring in rings])
    nodes = np.r_[x, lattice, others[((others > 0) & (others < 1)).all(axis=1)]]
    cells = Delaunay(nodes).simplices
    edges = nodes[cells[:, 1:]] - nodes[cells[:, :1]]
    volumes = np.abs(np.linalg.det(edges)) / math.factorial(dimension)
    cells, edges, volumes = (each[volumes > 1e-16] for each in (cells, edges, volumes))
    hats = np.linalg.inv(edges) * volumes[:, None, None] ** (1 / p)
    hats, f = np.concatenate([-hats.sum(axis=2, keepdims=True), hats], axis=2), cp.Variable(len(nodes))
    places = (np.repeat(np.arange(len(cells)), dimension + 1), cells.ravel())
    slopes = cp.vstack([sparse.csr_array((hats[:, axis].ravel(), places)) @ f for axis in range(dimension)])
    norm, spec = cp.pnorm(cp.norm(slopes, axis=0), p), f"sobolev:order=1,p={p}"
    values = wave(x[:rows]) + rng.uniform(-noise, noise, rows)
    return Problem(spec, dimension, x[:rows], values, x[rows:], f[:rows], f[rows : len(x)], norm, noise=noise)


def besov(dimension: int, rows: int, levels: int, rng: np.random.Generator) -> Problem:
    """Means over boxes, of the multilevel B-splines."""
    low = rng.uniform(0, 0.8, (rows + QUERIES, dimension))
    high = low + rng.uniform(0.05, 0.2, low.shape)
    integral = BSpline.basis_element(np.arange(5)).antiderivative()
    measured, norms = [], []
    for level in range(levels):
        ends = [integral(np.clip(2**level * end[..., None] - np.arange(-3, 2**level), 0, 4)) for end in (low, high)]
        means = (ends[1] - ends[0]) / (2**level * (high - low))[..., None]
        table = means[:, 0] if dimension == 1 else np.einsum("ij,ik->ijk", *means.swapaxes(0, 1)).reshape(len(low), -1)
        coefficients = cp.Variable(table.shape[1])
        measured.append(sparse.csr_array(table / 2 ** (level * (1.5 - dimension / 2))) @ coefficients)
        norms.append(cp.norm(coefficients))
    boxes, all_rows = [optrec.Functional.mean(a, b) for a, b in zip(low, high, strict=True)], sum(measured)
    spec, values, norm = "besov:order=1.5,p=2,q=2", wave((low + high) / 2)[:rows], cp.norm(cp.hstack(norms))
    return Problem(spec, dimension, boxes[:rows], values, boxes[rows:], all_rows[:rows], all_rows[rows:], norm)


def variation(dimension: int, rows: int, rng: np.random.Generator) -> Problem:
    """Hinges through the sites and queries, in random directions."""
    x = rng.random((rows + QUERIES, dimension))
    ways = rng.normal(size=(4000, dimension))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    through = np.r_[x, np.repeat(x[rows:], rows // 3, axis=0)]
    hinges = np.maximum(x @ ways.T - (ways * through[np.arange(len(ways)) % len(through)]).sum(axis=1), 0)
    weights = cp.Variable(len(ways))
    f = hinges @ weights + cp.Variable()
    return Problem("variation", dimension, x[:rows], wave(x[:rows]), x[rows:], f[:rows], f[rows:], cp.norm1(weights))


def convex(dimension: int, rows: int, rng: np.random.Generator) -> Problem:
    """A Lipschitz function with a range, as the greatest of a plane at each site and query. This one is exact."""
    x = rng.random((rows + QUERIES, dimension))
    f, slopes, top = cp.Variable(len(x)), cp.Variable(x.shape), 0.25 * dimension
    corners = np.array(list(itertools.product((0, 1), repeat=dimension)))
    constraints = [f >= 0]
    for k, site in enumerate(x):
        constraints += [f[k] + (x - site) @ slopes[k] <= f, f[k] + (corners - site) @ slopes[k] <= top]
    values, norm = ((x[:rows] - 0.5) ** 2).sum(axis=1), cp.max(cp.norm(slopes, axis=1))
    shape = {"convex": True, "range": (0, top)}
    return Problem("lipschitz", dimension, x[:rows], values, x[rows:], f[:rows], f[rows:], norm, constraints, shape)


CASES: dict[str, list[Callable[[np.random.Generator], Problem]]] = {
    "sobolev": [partial(sobolev, *each) for each in ((2, 20, 4, 0), (2, 80, 4, 0), (2, 40, 6, 0.03), (3, 30, 6, 0))],
    "besov": [partial(besov, 1, 12, 11), partial(besov, 2, 30, 8)],
    "variation": [partial(variation, 2, 30), partial(variation, 3, 40), partial(variation, 5, 60)],
    "convex": [partial(convex, 1, 6), partial(convex, 2, 15), partial(convex, 2, 70), partial(convex, 3, 30)],
}


def ratios(problem: Problem, multiple: float) -> Floats:
    fits = [cp.abs(problem.measured - problem.values) <= problem.noise, *problem.constraints]
    if not problem.noise:
        fits[0] = problem.measured == problem.values
    radius = multiple * cp.Problem(cp.Minimize(problem.norm), fits).solve(cp.CLARABEL)
    aim = cp.Parameter(QUERIES)
    extreme = cp.Problem(cp.Maximize(aim @ problem.asked), [*fits, problem.norm <= radius])
    widths = np.zeros(QUERIES)
    for query, side in itertools.product(range(QUERIES), (-1, 1)):
        aim.value = side * np.eye(QUERIES)[query]
        widths[query] += extreme.solve(cp.CLARABEL)
    noise, domain = f"max:{problem.noise}" if problem.noise else "none", [(0, 1)] * problem.dimension
    model = optrec.Regressor(problem.spec, radius=radius, noise=noise, domain=domain, **problem.shape)
    lower, upper = model.fit(problem.sites, problem.values).predict_interval(problem.queries)
    return (upper - lower) / widths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.cases:
        found = []
        for make in CASES[name]:
            problem = make(np.random.default_rng(arguments.seed))
            found += [ratios(problem, multiple) for multiple in MULTIPLES]
            each = np.round(found[-len(MULTIPLES) :], 2).tolist()
            print(f"  {problem.spec}, {problem.dimension} inputs, {len(problem.values)} rows: {each}", flush=True)
        print(f"{name}: least {np.min(found):.3f}, median {np.median(found):.2f}, worst {np.max(found):.2f}")


if __name__ == "__main__":
    main()
