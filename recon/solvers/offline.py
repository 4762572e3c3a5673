"""What the methods that want all the data at once have in common."""

from collections.abc import Callable, Iterable

from recon.arrays import Floats
from recon.solvers.greedy import best_columns
from recon.solvers.problem import Batch, Estimate, Problem, Solver
from recon.solvers.sketch import Sketch


def offline(solve: Callable[[Problem, Floats], Estimate]) -> Solver:
    """Every method gets the same compressed problem, sparse start and estimate of the noise."""

    def solver(batches: Iterable[Batch], start: Floats | None) -> Estimate:
        sketch = Sketch()
        for batch in batches:
            sketch.absorb(batch)
        problem = sketch.problem()
        start = best_columns(problem) if start is None else start / problem.units
        return problem.in_units(solve(problem.judged_by(start), start))

    return solver
