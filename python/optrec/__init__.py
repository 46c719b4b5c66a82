"""Learn a function from samples, with bounds on how wrong the fit can be.

Told nothing, a `Regressor` estimates the smoothness and the noise, and calibrates its bounds on rows left out:

>>> import numpy as np
>>> import optrec
>>> X = np.linspace(0, 5, 40)[:, None]
>>> model = optrec.Regressor().fit(X, np.sin(X[:, 0]))
>>> model.predict([[2.2]]).round(3), model.basis_
(array([0.808]), 'calibrated')

Told a class, a radius and a bound on the noise, it proves bounds that no such function escapes:

>>> model = optrec.Regressor("thin-plate", radius=2, noise="none").fit(X, np.sin(X[:, 0]))
>>> lower, upper = model.predict_interval([[2.2]])
>>> bool(lower[0] <= np.sin(2.2) <= upper[0]), model.basis_
(True, 'guaranteed')
"""

from importlib import import_module
from typing import TYPE_CHECKING

from optrec._errors import (
    CellError,
    ClashError,
    ContradictionError,
    DataError,
    Error,
    ModelFileError,
    NoiseTooSmallError,
    NumericalError,
    OptrecWarning,
    OutOfMemoryError,
    RadiusTooSmallError,
    SettingError,
    TooLargeError,
)
from optrec._functional import Functional
from optrec._native import VERSION
from optrec._report import Report
from optrec._specs import (
    Affine,
    Besov,
    Distance,
    Hull,
    LeastSquares,
    Lipschitz,
    Loss,
    Matern,
    MaxNoise,
    ModelClass,
    Near,
    Noise,
    NoNoise,
    Rbf,
    Relu,
    RmsNoise,
    SdNoise,
    Set,
    Sigmoid,
    Sobolev,
    Space,
    ThinPlate,
    Union,
    Variation,
)

__version__ = VERSION
__all__ = [
    "Affine",
    "Besov",
    "Campaign",
    "CellError",
    "ClashError",
    "ContradictionError",
    "DataError",
    "Distance",
    "Error",
    "Functional",
    "Hull",
    "LeastSquares",
    "Lipschitz",
    "Loss",
    "Matern",
    "MaxNoise",
    "ModelClass",
    "ModelFileError",
    "Near",
    "NoNoise",
    "Noise",
    "NoiseTooSmallError",
    "NumericalError",
    "Optimum",
    "OptrecWarning",
    "OutOfMemoryError",
    "Plan",
    "RadiusTooSmallError",
    "Rbf",
    "Regressor",
    "Relu",
    "Report",
    "RmsNoise",
    "SdNoise",
    "Set",
    "SettingError",
    "Sigmoid",
    "Sobolev",
    "Space",
    "ThinPlate",
    "TooLargeError",
    "Union",
    "Variation",
    "learn",
    "load",
    "minimize",
    "study_learning",
    "study_widths",
    "suggest",
]

if TYPE_CHECKING:
    from optrec._design import Plan, suggest
    from optrec._learn import Campaign, learn
    from optrec._minimize import Optimum, minimize
    from optrec._regressor import Regressor, load
    from optrec._study import study_learning, study_widths
else:
    # The command starts through this package too, and must not wait for NumPy and scikit-learn.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'optrec' has no attribute {name!r}")
        modules = (
            import_module(f"optrec.{module}") for module in ("_regressor", "_design", "_learn", "_minimize", "_study")
        )
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
