"""Example data."""

from __future__ import annotations

from importlib.resources import files

import pandas as pd

__all__ = ["pharmaco_smoking"]


def pharmaco_smoking() -> pd.DataFrame:
    """A randomised trial of triple therapy against the patch alone for giving up smoking.

    There are 125 people and 89 relapses. The response is ``Surv(ttr, relapse)``, with the time to
    relapse in days, and the treatment is ``grp``.

    The data are ``pharmacoSmoking`` of Dirk F. Moore's R package asaur (CC0), which accompanies
    his *Applied Survival Analysis Using R*. The trial is that of Steinberg and others (2009).

    Examples
    --------
    >>> rs.datasets.pharmaco_smoking().shape
    (125, 14)
    """
    with (files(__name__) / "pharmaco_smoking.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)
