"""Sending models to other processes without the columns that they do not use."""

from __future__ import annotations

import io
import pickle
from dataclasses import fields
from functools import cached_property
from typing import Any, Generic, TypeVar

from .call import ModelCall

Content = TypeVar("Content")


class Parcel(Generic[Content]):
    """It is packed once, however often it is sent, and never if it stays in this process."""

    def __init__(self, content: Content) -> None:
        self.content = content

    @cached_property
    def _packed(self) -> bytes:
        _Packer(packed := io.BytesIO()).dump(self.content)
        return packed.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._packed,)


class _Packer(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if not isinstance(item, ModelCall):
            return NotImplemented
        lean = item.for_worker()
        return ModelCall, tuple(getattr(lean, field.name) for field in fields(lean))


def _unpack(packed: bytes) -> Parcel[Any]:
    return Parcel(pickle.loads(packed))
