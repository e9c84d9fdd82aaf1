"""The questions that are put to R."""

import random
from pathlib import Path

SMOKING = "grp + gender + race + employment + yearsSmoking + levelSmoking + ageGroup4"
COLUMNS = "x0 + x1 + x2 + x3 + x4 + x5"


def random_formula(seed):
    """A formula for tests/data/formulas.csv that mixes the algebra, functions and specials."""
    rng = random.Random(seed)
    numbers = ["x", "z", "w", "age", "xna", "`my var`", "log(w)", "I(x^2)", "scale(z)", "sqrt(age)"]
    numbers += ["pmax(z, 0)", "round(x, 1)", "I(age%/%7-x)", "ifelse(ana=='a1',x,-z)", "poly(z,2)"]
    numbers += [
        "ns(w, 2)",
        "ns(k, df=3)",
        "bs(x, degree=2)",
        "as.numeric(factor(b))",
        "I(z-median(z))",
    ]
    factors = [
        "a",
        "b",
        "g",
        "h",
        "flag",
        "trt",
        "ana",
        "factor(sex)",
        "ordered(b)",
        "I(xna>2|flag)",
    ]
    factors += [
        "cut(x, quantile(x, 0:2/2), include.lowest=T)",
        "interaction(g,h)",
        "(z>=1)",
        "cut(age,2)",
    ]
    pool = rng.sample(numbers, 3) + rng.sample(factors, 3)

    def terms(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(pool)
        operator = rng.choice(["+", "+", "+", "+", "*", ":", "/", "%in%", "^"])
        if operator == "^":
            return f"({terms(0)} + {terms(0)} + {terms(0)})^2"
        text = f"{terms(depth - 1)} {operator} {terms(depth - 1 if operator == '+' else 0)}"
        return f"({text})" if rng.random() < 0.5 else text

    extras = ["", "", "", " + strata(class)", " + cluster(id)", " + offset(z/4)", " - 1"]
    extras += [f" - {rng.choice(pool)}", f" + {rng.choice(pool)}*strata(class)"]
    text = f"Surv(time, event) ~ {terms(2)}{rng.choice(extras)}"
    # Beside these two, R pastes the formula together again and loses the parentheses.
    return text.replace("(z>=1)", "I(z>=1)") if "strata" in text or "cluster" in text else text


def random_cox(seed):
    rng = random.Random(seed)
    response = rng.choice(["Surv(stop, event)", "Surv(start, stop, event)"])
    specials = [term for term in ("strata(g)", "offset(off)", "cluster(id)") if rng.random() < 0.4]
    return {
        "data": f"random/{seed}",
        "formula": f"{response} ~ " + " + ".join(["x0", "x1", "a", *specials]),
        "ties": rng.choice(["efron", "breslow"]),
        "weights": rng.choice([None, "whole", "share"]),
    }


def _formula():
    written = (Path(__file__).parent / "formulas.txt").read_text(encoding="utf-8").splitlines()
    return [
        {"data": "formulas", "formula": text}
        for text in [*written, *map(random_formula, range(80))]
    ]


def _cox():
    real = [
        ("cancer", "Surv(time, status) ~ age + sex + ph.ecog + wt.loss", None),
        (
            "cancer",
            "Surv(time, status) ~ ns(age, 3) + ph.karno + strata(sex) + cluster(inst)",
            "whole",
        ),
        ("veteran", "Surv(time, status) ~ trt * karno + age + strata(celltype)", None),
        (
            "heart",
            "Surv(start, stop, event) ~ age + year + surgery + transplant + cluster(id)",
            None,
        ),
        (
            "cgd",
            "Surv(tstart, tstop, status) ~ treat + age + inherit + strata(hos.cat) + cluster(id)",
            "share",
        ),
        (
            "pbc",
            "Surv(time, status == 2) ~ age + log(bili) + factor(edema) + chol + offset(albumin/10)",
            None,
        ),
        ("retinopathy", "Surv(futime, status) ~ trt + laser + risk + cluster(id)", None),
        (
            "colon",
            "Surv(time, status) ~ rx + nodes + I(2 * nodes) + factor(extent) + strata(etype)",
            "share",
        ),
    ]
    cases = [
        {"data": f"survival/{name}", "formula": formula, "weights": weights, "ties": ties}
        for name, formula, weights in real
        for ties in ("efron", "breslow")
    ]
    return [
        *cases,
        {"data": "smoking", "formula": f"Surv(ttr, relapse) ~ {SMOKING}"},
        *map(random_cox, range(24)),
    ]


def _km():
    return [
        {"data": "survival/cancer", "formula": "Surv(time, status) ~ 1"},
        {
            "data": "survival/cancer",
            "formula": "Surv(time, status) ~ sex + ph.ecog",
            "weights": "whole",
        },
        {"data": "survival/veteran", "formula": "Surv(time, status) ~ celltype"},
        {"data": "survival/veteran", "formula": "Surv(time, status) ~ trt", "weights": "share"},
        {"data": "survival/heart", "formula": "Surv(start, stop, event) ~ surgery"},
        {"data": "survival/retinopathy", "formula": "Surv(futime, status) ~ trt", "cluster": "id"},
        {"data": "survival/cgd", "formula": "Surv(tstart, tstop, status) ~ treat", "cluster": "id"},
    ]


def _survdiff():
    pairs = [
        ("survival/cancer", "Surv(time, status) ~ ph.ecog"),
        ("survival/veteran", "Surv(time, status) ~ trt + prior + strata(celltype)"),
        ("smoking", "Surv(ttr, relapse) ~ grp"),
    ]
    return [
        {"data": data, "formula": formula, "rho": rho} for data, formula in pairs for rho in (0, 1)
    ]


def _survey():
    def case(data, response, terms, **design):
        formula = f"Surv({response}) ~ {' + '.join(terms)}"
        return {"data": data, "formula": formula, "terms": terms, **design}

    return [
        case("survival/veteran", "time, status", ["celltype", "karno", "age"], weights="share"),
        case("survival/retinopathy", "futime, status", ["trt", "laser", "risk"], cluster="id"),
        case("random/2", "start, stop, event", ["x0", "a", "x1"], cluster="id", weights="share"),
    ]


def _selection():
    def case(data, formula, lower, upper, direction, k=2):
        return {
            "data": data,
            "formula": formula,
            "scope": {"lower": lower, "upper": upper},
            "direction": direction,
            "k": k,
        }

    starts = {"forward": "grp", "both": "grp", "backward": SMOKING}
    smoking = [
        case("smoking", f"Surv(ttr, relapse) ~ {start}", "~ grp", f"~ {SMOKING}", direction, k)
        for direction, start in starts.items()
        for k in (2, 4.828313737302301)
    ]
    lung, other = "Surv(time, status) ~ ", "Surv(time, event) ~ "
    return [
        *smoking,
        case(
            "survival/veteran",
            lung + "1",
            "~ 1",
            "~ (trt + celltype + karno + age + prior)^2",
            "both",
        ),
        case(
            "survival/veteran", lung + "celltype * karno * trt + age", "~ 1", "~ . + prior", "both"
        ),
        case("formulas", other + "x + I(2 * x) + a + z", "~ 1", "~ . + w + b", "both", 0.5),
        case("formulas", other + "x:a + x:b + z", "~ 1", "~ . + x + a:g", "both", 0.7),
        case(
            "formulas",
            "Surv(start, stop, event) ~ b:a + a + b + ns(x, 3)",
            "~ a",
            "~ . + z*w",
            "both",
            1,
        ),
    ]


def _path():
    smoking = [
        {
            "data": "smoking/positive",
            "formula": f"Surv(ttr, relapse) ~ {SMOKING}",
            "alpha": alpha,
            "ties": ties,
        }
        for alpha in (0, 0.5, 1)
        for ties in ("efron", "breslow")
    ]
    options = [
        {"penalty_factor": [0, 1, 2, "Inf", 0.5, 1]},
        {"penalty_factor": [0, 1, 2, 1, 0.5, 1], "alpha": 0.3},
        {"lower_limits": [-1, -0.05, 0, -1, -1, 0], "upper_limits": [0.2, 1, 1, 0, 1, 1]},
        {"standardize": False, "alpha": 0.7},
        {"strata": "g"},
        {"weights": "share"},
        {"offset": "off"},
        {"formula": f"Surv(start, stop, event) ~ {COLUMNS}"},
        {
            "formula": f"Surv(start, stop, event) ~ {COLUMNS}",
            "strata": "g",
            "weights": "whole",
            "offset": "off",
        },
    ]
    base = {"formula": f"Surv(stop, event) ~ {COLUMNS}"}
    return smoking + [
        {"data": f"random/{3 * k + 1}", "ties": ties, **base, **option}
        for k, option in enumerate(options)
        for ties in ("efron", "breslow")
    ]


def _group():
    formulas = ["a + g + x0 + ns(x1, 3) + poly(x2, 2) + x4", "a * x0 + bs(x4, 5) + x1"]
    return [
        {"data": f"untied/{seed}", "formula": f"Surv(stop, event) ~ {terms}"}
        for seed in range(3)
        for terms in formulas
    ]


def _cv():
    def grid(first, ratio, count):
        return [first * ratio ** (k / 99) for k in range(count)]

    smoking = {
        "data": "smoking/positive",
        "formula": f"Surv(ttr, relapse) ~ {SMOKING}",
        "n_folds": 5,
    }
    smoking["lambdas"] = grid(0.2433926650783, 1e-4, 55)
    genes = {"data": "survset/DLBCL", "formula": "Surv(time, event) ~ .", "n_folds": 10}
    other = {
        "data": "random/4",
        "formula": f"Surv(stop, event) ~ {COLUMNS}",
        "n_folds": 4,
        "lambdas": grid(0.4, 1e-9, 15),
    }
    cases = [
        smoking,
        {**smoking, "measure": "C"},
        {**genes, "lambdas": grid(0.2330984896715, 0.01, 25)},
        {**other, "weights": "share", "alpha": 0.5},
        {**other, "weights": "whole", "measure": "C"},
        {**other, "strata": "g", "penalty_factor": [0, 1, 2, 1, 0.5, 1]},
        {**other, "offset": "off", "formula": f"Surv(start, stop, event) ~ {COLUMNS}"},
    ]
    return [{"ties": "breslow", "measure": "deviance", **case} for case in cases]


def _relaxed():
    base = {"formula": f"Surv(stop, event) ~ {COLUMNS}", "ties": "breslow", "n_folds": 4}
    base["lambdas"] = [0.2 * 0.7**k for k in range(8)]
    options = [
        {},
        {"alpha": 0.5, "weights": "share"},
        {"strata": "g", "penalty_factor": [0, 1, 2, 1, 0.5, 1]},
        {"offset": "off", "formula": f"Surv(start, stop, event) ~ {COLUMNS}"},
    ]
    return [{"data": f"random/{3 * k + 1}", **base, **option} for k, option in enumerate(options)]


def _concordance():
    sets = [
        ("survival/cancer", "Surv(time, status) ~ ph.karno", 400),
        ("survival/veteran", "Surv(time, status) ~ age + strata(celltype)", 100),
        ("survival/retinopathy", "Surv(futime, status) ~ risk + cluster(id)", 40),
        ("smoking", "Surv(ttr, relapse) ~ priorAttempts", 56),
        ("survival/heart", "Surv(start, stop, event) ~ age + strata(surgery) + cluster(id)", 100),
    ]
    return [
        {"data": data, "formula": formula, "method": method, "tau": tau, "weights": weights}
        for data, formula, limit in sets
        for method in ("harrell", "uno")
        for tau, weights in ((None, None), (limit, None if data == "smoking" else "share"))
        if not (method == "uno" and "start" in formula)
    ]


def _brier():
    return [
        {
            "data": "smoking",
            "formula": f"Surv(ttr, relapse) ~ {SMOKING}",
            "times": [1, 14, 30.5, 56, 170],
        },
        {
            "data": "survival/cancer",
            "formula": "Surv(time, status) ~ age + sex",
            "times": [92, 105, 177, 222, 500],
        },
        {
            "data": "survival/veteran",
            "formula": "Surv(time, status) ~ karno + celltype",
            "times": [25, 87, 100, 231],
            "weights": "whole",
        },
    ]


CASES = {
    make.__name__[1:]: make
    for make in (
        _formula,
        _cox,
        _km,
        _survdiff,
        _selection,
        _path,
        _group,
        _cv,
        _relaxed,
        _concordance,
        _brier,
        _survey,
    )
}
