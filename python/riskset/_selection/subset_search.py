"""The two searches of `best_subset`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from .. import _core
from .._errors import DataError, FormulaError
from .._types import Floats, Ints
from .candidates import Candidate, Members, Search

#: Design effects have no lower bound, so the search can rule out far fewer models.
_MOST_ROBUST_TERMS = 20
#: The terms with the best score tests, which splicing goes on to fit.
_SHORTLIST = 10
#: It swaps up to so many terms at once, and tries each of so many for each of so many.
_SWAPPED = 3


@dataclass(frozen=True)
class SubsetSearch(Search):
    #: The most terms in a model, the fixed ones included.
    max_terms: int

    def choose(self, copies: Ints) -> Candidate:
        return self.candidates.fit([self.search(None, copies)[0].members], None, copies)[0]

    def search(self, per_size: int | None, copies: Ints | None = None) -> list[Candidate]:
        """The kept models, best first. Without `per_size`, only the first matters."""
        models = [m for m in self._models(per_size, copies) if len(m.members) <= self.max_terms]
        models.sort(key=lambda model: (round(model.criterion(self.k), 7), len(model.members)))
        seen, kept = Counter[int](), []
        for model in models:
            seen[len(model.members)] += 1
            kept += [model] * (seen[len(model.members)] <= (per_size or 1))
        return kept

    def _models(self, per_size: int | None, copies: Ints | None) -> Iterable[Candidate]:
        raise NotImplementedError

    def _layout(self) -> tuple[_core.Data, dict[int, list[int]]]:
        """The engine, and each term's columns in it, in the order of a model."""
        pool = self.candidates
        everything = self._ordered(range(len(pool.terms)))
        data, (columns,) = pool.locate([everything])
        by_term, at = {}, 0
        for k, coded in zip(everything, pool.coded(everything), strict=True):
            if len(coded[0]) > 1 and coded not in pool.coded(
                self._ordered({k, *pool.margins[k], *pool.fixed})
            ):
                raise FormulaError(
                    f"The columns of {pool.label(k)} depend on other terms than its margins. Add "
                    "its margins to the scope."
                )
            width = pool.data.design.width(coded)
            by_term[k], at = columns[at : at + width], at + width
        return data.engine, by_term

    def _ordered(self, terms: Iterable[int]) -> Members:
        return tuple(sorted(terms, key=lambda k: (len(self.candidates.terms[k]), k)))


class Exhaustive(SubsetSearch):
    name = "best-subset selection"

    def _models(self, per_size: int | None, copies: Ints | None) -> Iterable[Candidate]:
        pool = self.candidates
        most = _MOST_ROBUST_TERMS if pool.robust else _core.MOST_FREE_TERMS
        if (count := len(pool.terms) - len(pool.fixed)) > most:
            raise DataError(
                f"best_subset is limited to {most} terms to choose from"
                f'{" in a robust fit" * pool.robust}, not {count:,}. Use method="splicing".'
            )
        engine, by_term = self._layout()
        bits = {k: 1 << at for at, k in enumerate(k for k in by_term if k not in pool.fixed)}
        terms = [(by_term[k], sum(bits.get(margin, 0) for margin in pool.margins[k])) for k in bits]
        fixed_columns = [j for k in by_term if k in pool.fixed for j in by_term[k]]
        per_size = per_size or (1 if self.max_terms < len(pool.terms) else None)
        limits = pool.options.max_iter, pool.options.tol
        kept = pool.weighted(engine, copies).best_subsets(
            fixed_columns, terms, self.k, per_size, *limits
        )
        return [
            pool.candidate(tuple(k for k in by_term if k in pool.fixed or mask & bits[k]), fit)
            for mask, fit in kept
        ]


class Splicing(SubsetSearch):
    """At each size, swap the weakest terms for the most promising."""

    name = "best-subset selection by splicing"

    def _models(self, per_size: int | None, copies: Ints | None) -> Iterable[Candidate]:
        seen: dict[Members, Candidate] = {}
        pool = self.candidates
        (model,) = self._fit([pool.fixed], None, copies, seen)
        largest = min(self.max_terms, len(pool.terms))
        while len(model.members) < largest and (added := self._added(model, copies, seen)):
            model = self._spliced(added[0], copies, seen)
        # Going down again finds small models whose terms help only together.
        for size in range(len(model.members) - 1, len(pool.fixed), -1):
            of_size = (m for m in seen.values() if len(m.members) == size)
            self._spliced(min(of_size, key=self._rank), copies, seen)
        return seen.values()

    def _spliced(
        self, model: Candidate, copies: Ints | None, seen: dict[Members, Candidate]
    ) -> Candidate:
        while True:
            own = set(model.members)
            fewer = self._fit([own - {k} for k in own - self.candidates.fixed], model, copies, seen)
            weak = [own.difference(m.members) for m in fewer[:_SWAPPED]]
            strong = [set(m.members) - own for m in self._added(model, copies, seen)[:_SWAPPED]]
            swaps = [own - out | new for out in weak for new in strong]
            for count in range(2, min(len(weak), len(strong)) + 1):
                swaps.append(own.difference(*weak[:count]).union(*strong[:count]))
            # The best stand-in for the weakest may be one that it hides.
            found = self._added(fewer[0], copies, seen) if fewer else []
            best = min([model, *found, *self._fit(swaps, model, copies, seen)], key=self._rank)
            if best is model:
                return model
            model = best

    def _added(
        self, model: Candidate, copies: Ints | None, seen: dict[Members, Candidate]
    ) -> list[Candidate]:
        """The model with each of the most promising terms, best first."""
        own, margins = set(model.members), self.candidates.margins
        ranked = np.argsort(-self._promise(model, copies), kind="stable").tolist()
        allowed = (k for k in ranked if k not in own and own.issuperset(margins[k]))
        return self._fit([own | {k} for k in islice(allowed, _SHORTLIST)], model, copies, seen)

    def _promise(self, model: Candidate, copies: Ints | None) -> Floats:
        """By term: roughly its score test, less the cost of its columns."""
        engine, by_term, x, owners = self._standardised
        used = self.candidates.data.observations
        weights = (1 if used.weights is None else used.weights) * (1 if copies is None else copies)
        columns = [j for k in model.members for j in by_term[k]]
        engine = engine if copies is None else engine.resampled(copies)
        residuals = np.nan_to_num(
            weights * (used.y.event - engine.expected_events((columns, model.coef)))
        )
        unit = np.sum(weights * used.y.event) * (used.mean_weight if self.candidates.robust else 1)
        scores = np.einsum("ji,i->j", x, residuals.astype(np.float32)) ** 2 / unit
        return np.asarray(np.bincount(owners, scores - self.k, len(by_term)), float)

    @cached_property
    def _standardised(self) -> tuple[_core.Data, dict[int, list[int]], np.ndarray, Ints]:
        """The layout, every column at unit variance as a row, and the term that each is of."""
        engine, by_term = self._layout()
        x = engine.values([j for columns in by_term.values() for j in columns]).T
        x = x - x.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.einsum("ji,ji->j", x, x) / x.shape[1])
        x /= np.where(spread > 0, spread, 1)[:, None]
        owners = np.repeat(list(by_term), list(map(len, by_term.values())))
        return engine, by_term, x.astype(np.float32, order="C"), owners

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_standardised"}

    def _fit(
        self,
        sets: list[set[int]],
        near: Candidate | None,
        copies: Ints | None,
        seen: dict[Members, Candidate],
    ) -> list[Candidate]:
        """Those that keep the margins of their terms, best first."""
        margins = self.candidates.margins
        models = [self._ordered(s) for s in sets if all(s.issuperset(margins[k]) for k in s)]
        new = [members for members in dict.fromkeys(models) if members not in seen]
        for model in self.candidates.fit(new, near, copies) if new else ():
            if not model.is_settled:
                raise DataError("A model did not converge, so it has no rank. Raise max_iter.")
            seen[model.members] = model
        return sorted((seen[members] for members in models), key=self._rank)

    def _rank(self, model: Candidate) -> float:
        return round(model.criterion(self.k), 7)
