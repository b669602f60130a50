"""The base of every stored object: its plain state, and the files and pickles made of that."""

import copy
import inspect
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from sklearn_sglove._files import PathLike, write_atomically
from sklearn_sglove._sklearn import renew_metadata_request
from sklearn_sglove._storage import _file_format
from sklearn_sglove._storage._encoding import KINDS, Decoder, Encoder, LaterRelease, find_kind
from sklearn_sglove._storage._field_checks import Maybe, check_field, require
from sklearn_sglove._storage._migrations import STEPS, _first_release

STATE_VERSION = 2
"""The version of the arguments of `restore`. Each kind of object has a version of its own too."""

# In place of a pickle protocol, for a copy within this process.
_COPYING = object()
# The key under which `__getstate__` gives the state, beside the attributes that a user has added.
_PACKED = "_sglove_state"
_Class = TypeVar("_Class", bound=type["Stored"])
# The files whose class is not public.
_OPENED_BY = {
    "LinkState": "Use ClusterStream.load.",
    "Checkpoint": "Only fit(..., checkpoint=path) opens it.",
}


def stored(kind: str, version: int = 1) -> Callable[[_Class], _Class]:
    """Give a class the name that it is stored under for good, and its state's present version."""

    def register(cls: _Class) -> _Class:
        cls._kind, cls._version = kind, version
        KINDS[kind] = cls
        return cls

    return register


class Stored:
    """An object that turns into plain state and back.

    The state is an estimator's parameters, and the attributes in `_fields`, each under its name
    without the underscores at its ends. An estimator has all of its fields, or before a fit none.
    """

    _kind: ClassVar[str]
    _version: ClassVar[int]
    _fields: ClassVar[dict[str, Any]] = {}
    """What each stored attribute may hold: a type, an `Array` or a `Maybe`."""
    _derived: ClassVar[tuple[str, ...]] = ()
    """The attributes that are not stored, since they can be made again."""
    _maps_arrays: ClassVar[bool] = False
    """Whether a pickle keeps the arrays apart, so that joblib can map them into memory."""
    _is_immutable: ClassVar[bool] = False
    """Whether copies share this object, which then keeps what storing would leave out."""

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Move what belongs to the state out of `attributes`."""
        for name in self._derived:
            attributes.pop(name, None)
        state = {key.strip("_"): attributes.pop(key) for key in self._fields if key in attributes}
        if defaults := _defaults(self._kind):
            state["params"] = {key: attributes.pop(key) for key in defaults if key in attributes}
        return state

    def _from_state(self, state: dict[str, Any]) -> None:
        """Set the attributes of a blank object. A parameter that is new gets its default."""
        if defaults := _defaults(self._kind):
            params = defaults | state.pop("params")
            require(params.keys() == defaults.keys(), f"unknown parameters among {list(params)}")
            # A subclass may have other parameters, and lack one that has no default.
            given = {key: v for key, v in params.items() if v is not inspect.Parameter.empty}
            require(
                len(given) == len(params) or type(self) is not KINDS[self._kind], "no parameters"
            )
            vars(self).update(given)
        needed = [key for key, expected in self._fields.items() if not isinstance(expected, Maybe)]
        is_fitted = not defaults or any(key.strip("_") in state for key in needed)
        for key, expected in self._fields.items():
            if (name := key.strip("_")) in state or (is_fitted and key in needed):
                vars(self)[key] = check_field(state.pop(name), expected, name)
        require(not state, f"unknown fields {list(state)}")
        if is_fitted:
            self._complete()

    def _complete(self) -> None:
        """Check the loaded fields against each other, and make the derived attributes."""

    def _adopt(self, state: dict[str, Any], version: int) -> None:
        for earlier in range(version, self._version):
            require((self._kind, earlier) in STEPS, f"a {self._kind} has no version {earlier}")
            state = STEPS[self._kind, earlier](state)
        self._from_state(state)

    def _split_state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the state, and the attributes that a user or scikit-learn has added."""
        attributes = vars(self).copy()
        return self._to_state(attributes), attributes

    def _pack(self, state: dict[str, Any], *, copying: bool = False) -> tuple[Any, ...]:
        """Return the arguments of `restore`, but for the last."""
        encoder, file = Encoder(foreign=[], copying=copying), io.BytesIO()
        header = {"kind": self._kind, "state": encoder.encode_object(self, state, {})}
        _file_format.write_header(file, header, encoder.arrays)
        if not self._maps_arrays:
            _file_format.write_arrays(file, encoder.arrays)
        apart = encoder.arrays if self._maps_arrays else None
        return STATE_VERSION, file.getvalue(), apart, encoder.foreign

    def __getstate__(self) -> dict[str, Any]:
        # skops stores an object by its class and this.
        state, extra = self._split_state()
        return {_PACKED: self._pack(state), **extra}

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        subclass = None if type(self) is KINDS[self._kind] else type(self)
        # A user's subclass may have its own `__getstate__`, which need not call ours.
        extra = dict(self.__getstate__() if subclass else vars(self))
        if (packed := extra.pop(_PACKED, None)) is None:
            packed = self._pack(self._to_state(extra), copying=protocol is _COPYING)
        return restore, (*packed, subclass), extra

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        if self._is_immutable:
            return self
        make, arguments, *extras = self.__reduce_ex__(_COPYING)
        copied: Self = make(*(arguments if memo is None else copy.deepcopy(arguments, memo)))
        if memo is not None:
            # What a user has added may refer back to this object.
            memo[id(self)] = copied
            extras = copy.deepcopy(extras, memo)
        vars(copied).update(*extras)
        return copied

    __copy__ = __deepcopy__

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        extra = dict(attributes)
        if _PACKED in extra:
            vars(self).update(vars(restore(*extra.pop(_PACKED), type(self))))
        elif not vars(self):
            # Only a pickle of the first release starts from a blank object, without `restore`.
            with _refusing("This pickle", self._kind):
                state, extra = _first_release.pickled_state(
                    self._kind, extra, _defaults(self._kind)
                )
                self._adopt(state, 1)
        vars(self).update(extra)
        renew_metadata_request(self)


class Saveable(Stored):
    """A stored object that users write to a file of its own."""

    def save(self, path: PathLike) -> None:
        """Write a versioned file without pickle. An old file is replaced only by a whole new one.

        A file holds no code. So an object with a function of yours, or with a transformer from
        another library, is refused; pickle such an object instead.

        Parameters
        ----------
        path : str or path-like
            The file.
        """
        encoder = Encoder(foreign=None)
        header = {"kind": self._kind, "state": encoder.encode_object(self, *self._split_state())}
        with write_atomically(path) as file:
            _file_format.write_header(file, header, encoder.arrays)
            _file_format.write_arrays(file, encoder.arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this or any earlier release. It never unpickles.

        Parameters
        ----------
        path : str or path-like
            The file.

        Returns
        -------
        object
            What was saved.
        """
        return cls._load(path, mapped=False)

    @classmethod
    def _load(cls, path: PathLike, mapped: bool) -> Self:
        with open(path, "rb") as file:
            header = _file_format.read_header(file, path)
            kind = header["kind"]
            if kind != cls._kind and not issubclass(find_kind(kind) or Stored, cls):
                advice = _OPENED_BY.get(kind, f"Use {kind}.load.")
                raise ValueError(f"{path} holds a {kind}, not a {cls._kind}. {advice}")
            arrays = _file_format.read_arrays(file, header, path, mapped)
        with _refusing(path, kind):
            state = (
                _first_release.saved_state(header) if header["version"] == 1 else header["state"]
            )
            return Decoder(arrays, ()).decode_object(state, cls if kind == cls._kind else None)


def restore(version: int, *payload: Any) -> Any:
    """Return the object that a pickle holds."""
    if version > STATE_VERSION:
        raise LaterRelease("pickle", version, STATE_VERSION)
    name = "This pickle"
    data, apart, foreign, subclass = payload
    file = io.BytesIO(data)
    header = _file_format.read_header(file, name)
    if apart is None:
        arrays = _file_format.read_arrays(file, header, name, mapped=False)
    else:
        arrays = dict(zip(header["arrays"], map(np.ascontiguousarray, apart), strict=True))
        _file_format.check_arrays(arrays, header, name)
    with _refusing(name, header["kind"]):
        return Decoder(arrays, foreign).decode_object(header["state"], subclass)


@contextmanager
def _refusing(name: object, kind: str) -> Iterator[None]:
    """Report whatever wrong state makes the code trip over as one kind of error."""
    try:
        yield
    except LaterRelease as error:
        raise ValueError(f"{name}: {error}") from None
    except (
        ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError
    ) as error:  # fmt: skip
        cause = error if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{name} does not hold a valid {kind}: {cause}") from error


@cache
def _defaults(kind: str) -> dict[str, Any]:
    """Return the parameters of a kind of estimator with their defaults, or nothing for others."""
    cls = KINDS[kind]
    if not hasattr(cls, "get_params"):
        return {}
    return {name: value.default for name, value in inspect.signature(cls).parameters.items()}
