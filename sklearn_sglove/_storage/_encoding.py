"""Turn values into plain data, which is JSON and arrays, and back.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is a JSON
object with one key, which says what it is.
"""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import numpy as np

from sklearn_sglove._storage._field_checks import require
from sklearn_sglove._storage._file_format import DTYPE

KINDS: dict[str, Any] = {}
"""Each stored class, by the name under which it is stored."""

_ITSELF = {type(None), bool, int, str}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# Values that a text or a few integers describe: the type, the way there, and the way back.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "hex": (bytes, bytes.hex, bytes.fromhex),
    "range": (range, lambda r: [r.start, r.stop, r.step], lambda bounds: range(*bounds)),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "path": (type(Path()), PurePath.as_posix, Path),
}
_SIMPLE_TAGS = {kind: tag for tag, (kind, _, _) in _SIMPLE.items()}


def find_kind(kind: str) -> Any:
    """Return the class of a kind, or None. It may be in a part that is not yet imported."""
    for part in "cooccurrence", "embedding", "pairs", "metrics", "linking", "io":
        if kind not in KINDS:
            import_module(f"sklearn_sglove.{part}")
    return KINDS.get(kind)


class LaterRelease(ValueError):
    """What was stored is from a release that is newer than this one."""

    def __init__(self, kind: str, version: object, known: int) -> None:
        super().__init__(
            f"The {kind} was stored with state version {version}, and this release reads up to "
            f"{known}. Upgrade sklearn_sglove."
        )


class Encoder:
    """Makes JSON of values, and collects their `arrays`.

    A value with no plain form is put in the list `foreign`, or without that list is refused.
    When `copying`, an immutable object goes there too, and is thus shared with the copy.
    """

    def __init__(self, foreign: list[Any] | None, *, copying: bool = False) -> None:
        self._copying = copying
        self.arrays: list[np.ndarray] = []
        self.foreign = foreign
        # An object that occurs twice is stored once. Holding it keeps its id from being reused.
        self._seen: dict[int, tuple[Any, Any]] = {}
        self._n_objects = 0
        self._numbers: dict[Any, int] = {}

    def encode(self, value: Any) -> Any:
        """Return the JSON of any value."""
        kind = type(value)
        if kind in _ITSELF or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return self._each(value)
        if kind in _COLLECTIONS.values():
            # A set's own order changes from one process to the next.
            return {kind.__name__: self._each(value if kind is tuple else sorted(value, key=repr))}
        if kind is dict:
            if set(map(type, value)) <= {str}:
                return {"fields": dict(zip(value, self._each(value.values()), strict=True))}
            return {"dict": [self._each(value), self._each(value.values())]}
        if kind in _SIMPLE_TAGS:
            return {_SIMPLE_TAGS[kind]: _SIMPLE[_SIMPLE_TAGS[kind]][1](value)}
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if KINDS.get(getattr(kind, "_kind", "")) is kind:
            if self._copying and value._is_immutable:
                return self._other(value)
            encoded = self.encode_object(value, *value._split_state())
            self._seen[id(value)] = value, {"again": self._n_objects}
            self._n_objects += 1
            return encoded
        return self._numpy(value) or self._other(value)

    def encode_object(self, value: Any, state: dict[str, Any], extra: dict[str, Any]) -> Any:
        """Return the JSON of a stored object, given its state and what a user has added to it."""
        return {"object": [value._kind, value._version, self.encode(state), self.encode(extra)]}

    def _each(self, values: Any) -> list[Any]:
        values = list(values)
        return values if set(map(type, values)) <= _ITSELF else list(map(self.encode, values))

    def _numpy(self, value: Any) -> Any:
        if isinstance(value, np.str_ | np.bytes_):
            return {"text": self.encode(value.item())}
        if type(value) is np.random.RandomState:
            state: Any = value.get_state(legacy=False)
            return state["bit_generator"] == "MT19937" and {"random_state": self.encode(state)}
        if not (type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic)):
            return None
        if value.dtype == object:
            return {"objects": [list(value.shape), self._each(value.ravel().tolist())]}
        dtype = value.dtype.newbyteorder("<")
        if not DTYPE.fullmatch(dtype.str) or value.ndim > 4:
            return None
        array = np.ascontiguousarray(value, dtype)
        if value.ndim == 0:
            return {"scalar": [dtype.str, array.tobytes().hex()]}
        # Read-only views of the same numbers are stored once.
        key = (array.ctypes.data, array.shape, dtype) if not array.flags.writeable else object()
        if (number := self._numbers.setdefault(key, len(self.arrays))) == len(self.arrays):
            self.arrays.append(array)
        return {"array": str(number)}

    def _other(self, value: Any) -> Any:
        if self.foreign is not None:
            self._seen[id(value)] = value, {"foreign": len(self.foreign)}
            self.foreign.append(value)
            return self._seen[id(value)][1]
        # These have plain equals: a frame's list of columns, pandas' times, and named tuples.
        if hasattr(value, "to_list") and len(getattr(value, "shape", ())) == 1:
            return self._each(value.to_list())
        if isinstance(value, dt.datetime) and not getattr(value, "nanosecond", 0):
            return {"datetime": value.isoformat()}
        for plain in tuple, int, float:
            if isinstance(value, plain):
                return self.encode(plain(value))  # type: ignore[arg-type]
        if isinstance(value, str):
            return str.__str__(value)
        raise TypeError(
            f"{value!r:.80} cannot be saved: a saved file holds only data and this library's own "
            "objects, and never code. Use pickle or joblib.dump instead."
        )


class OldState(dict[str, Any]):
    """The state of an earlier version, for a migration that moves fields out of nested objects."""

    parts: list[tuple[str, dict[str, Any]]]
    """The kind and the stored state of each object inside it that was migrated too."""


class Decoder:
    """Makes values of what an `Encoder` gave. It builds no class but those in `KINDS`."""

    def __init__(self, arrays: Mapping[str, np.ndarray], foreign: Sequence[Any]) -> None:
        self._arrays, self._foreign = arrays, foreign
        self._objects: list[Any] = []
        self._migrated: list[tuple[str, dict[str, Any]]] = []

    def decode(self, node: Any) -> Any:
        """Return the value that some JSON stands for."""
        if type(node) is list:
            return list(map(self.decode, node)) if {list, dict} & set(map(type, node)) else node
        if type(node) is not dict:
            return node
        ((tag, content),) = node.items()
        if tag in _SIMPLE:
            return _SIMPLE[tag][2](content)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self.decode(content))
        match tag:
            case "fields":
                return dict(zip(content, self.decode(list(content.values())), strict=True))
            case "dict":
                return dict(zip(*self.decode(content), strict=True))
            case "array":
                return self._arrays[content]
            case "objects":
                return np.fromiter(self.decode(content[1]), object).reshape(content[0])
            case "scalar":
                require(DTYPE.fullmatch(content[0]), f"no number has dtype {content[0]!r}")
                return np.frombuffer(bytes.fromhex(content[1]), content[0])[0]
            case "text":
                return self.decode(content)
            case "random_state":
                return _random_state(self.decode(content))
            case "object":
                self._objects.append(self.decode_object(node))
                return self._objects[-1]
            case "again":
                return self._objects[content]
            case "foreign":
                return self._foreign[content]
        raise ValueError(f"no value is a {tag!r}")

    def decode_object(self, node: Any, cls: Any = None) -> Any:
        """Return a stored object, as an instance of `cls` if that is given."""
        kind, version, state, extra = node["object"]
        known = getattr(find_kind(kind), "_version", 0)
        if version > known:
            raise LaterRelease(kind, version, known)
        require(cls is None or issubclass(cls, KINDS[kind]), f"it holds a {kind}")
        value = object.__new__(cls or KINDS[kind])
        n_before, state = len(self._migrated), self.decode(state)
        if version < known:
            state = OldState(state)
            state.parts = self._migrated[n_before:]
            self._migrated.append((kind, dict(state)))
        value._adopt(state, version)
        for name, attribute in self.decode(extra).items():
            require(name not in vars(value), f"{name} occurs twice")
            vars(value)[name] = attribute
        return value


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    # NumPy reads its table at this position without a check.
    require(0 <= state["state"]["pos"] <= 624, "a random state has an impossible position")
    random_state = np.random.RandomState(0)
    random_state.set_state(state)  # type: ignore[arg-type]
    return random_state
