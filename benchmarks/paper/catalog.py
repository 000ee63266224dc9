"""The rows of Tables III and IV, in the paper's order."""

from benchmarks.paper.methods import boosting, feldman, kamishima, networks, zafar_di, zafar_dm
from benchmarks.paper.trial import Method
from benchmarks.paper.tuning import ODDS, PARITY, Dial


def _files(*modules: str) -> tuple[str, ...]:
    return tuple(f"benchmarks/paper/methods/{module}.py" for module in modules)


_TREES = (*_files("boosting"), "fagtb/boosting/*.py", "fagtb/model/*.py")

LAMBDA = Dial("λ", 0.5, 200)
ONE_UNIT = Method("FAGTB-1-Unit", boosting.fit_one_unit, _TREES, LAMBDA)
FAGTB_NN = Method("FAGTB-NN", boosting.fit_network, _TREES, LAMBDA)
STEERED = Method("Steered default", boosting.fit_steered, _TREES)

METHODS = {
    method.name: method
    for method in (
        Method("Standard GTB", boosting.fit_network, _TREES, goals=()),
        Method("Standard NN", networks.fit_standard, _files("networks"), goals=()),
        ONE_UNIT,
        FAGTB_NN,
        Method("Wadsworth 2018", networks.fit_wadsworth, _files("networks"), Dial("α", 0.5, 200)),
        Method("Zhang 2018", networks.fit_zhang, _files("networks"), Dial("α", 0.01, 150)),
        Method(
            "Zafar-DI",
            zafar_di.fit,
            (*_files("zafar_di"), "fagtb/linear/c*.py", "fagtb/linear/solver.py"),
            Dial("covariance bound", 0.5, 1e-4),
            goals=(PARITY,),
        ),
        Method(
            "Zafar-DM",
            zafar_dm.fit,
            _files("zafar_dm", "logistic"),
            Dial("penalty", 0.1, 1e4),
            goals=(ODDS,),
        ),
        Method(
            "Kamishima",
            kamishima.fit,
            _files("kamishima", "logistic"),
            Dial("η / n", 0.05, 300),
            needs_group=True,
        ),
        Method(
            "Feldman",
            feldman.fit,
            _files("feldman", "logistic"),
            Dial("repair", 0, 1),
            needs_group=True,
        ),
        STEERED,
    )
}
