"""Components: the settings that `kind` chooses between, ours or a user's."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from pathlib import Path
from pickle import PicklingError
from typing import Any, ClassVar, NamedTuple, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_snake

from exposim.simulation.config.nested import mapped
from exposim.simulation.config.plugins import import_class
from exposim.simulation.config.settings import Settings, folder_of, key_error
from exposim.simulation.errors import InputError, suggest


class Footprint(NamedTuple):
    """What a component adds to a run's memory: bytes for each of something, newcomers and follows."""

    per_consumer: float = 0
    per_producer: float = 0
    per_impression: float = 0
    """For each impression of one round."""
    new_consumers: float = 0
    new_producers: float = 0
    follows_per_impression: float = 0
    """The most follows that an impression makes, on average."""
    most_follows: float = math.inf
    """Of one consumer."""


class Component(Settings):
    """One stage's behaviour. Its fields are its keys in a scenario file, and never change.

    A direct subclass is a family, such as `Policy`. A built-in class joins its family by giving `kind`
    a default. A user's class is named as `file.py:Class`, `module:Class` or by an entry point.
    """

    kind: str = Field("", description="Which component this is.")

    family: ClassVar[type["Component"]]
    default_kind: ClassVar[str] = ""
    """The family's kind when a table names none."""
    built_in: ClassVar[dict[str, type["Component"]]]
    _defined: ClassVar[dict[str, type]] = {}
    """Classes that were given from Python, by the text that names them."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if Component in cls.__bases__:
            cls.family, cls.built_in = cls, {}
        kind = cls.model_fields["kind"].default
        if kind and cls.__module__.startswith("exposim.simulation."):
            cls.built_in.setdefault(kind, cls)
        Component._defined[cls._own_kind()] = cls

    @classmethod
    def _own_kind(cls) -> str:
        kind: str = cls.model_fields["kind"].default
        return kind if cls.built_in.get(kind) is cls else f"{cls.__module__}:{cls.__qualname__}"

    @classmethod
    def named(cls, kind: str, folder: Path) -> tuple[str, type[Self]]:
        """A kind's proper spelling, and its class in this family."""
        found: Any
        if ":" in kind:
            found = Component._defined.get(kind) or import_class(kind, folder)
        elif (spelling := kind.strip().lower().replace("-", "_")) in cls.built_in:
            kind, found = spelling, cls.built_in[spelling]
        else:
            installed = entry_points(group="exposim.components")
            if kind not in installed.names:
                raise InputError(
                    f"unknown kind '{kind}'. {suggest(kind, {*cls.built_in, *installed.names})} "
                    'A class of your own is named as "my_file.py:MyClass".'
                )
            found = installed[kind].load()
        if not (isinstance(found, type) and issubclass(found, cls.family)):
            raise InputError(
                f"'{kind}' does not fit here. Make it a subclass of exposim.{cls.family.__name__}."
            )
        if missing := sorted(found.__abstractmethods__):
            raise InputError(f"'{kind}' is incomplete. Give it the method {missing[0]}().")
        return kind, found  # type: ignore[return-value]

    @model_validator(mode="wrap")
    @classmethod
    def _choose_class(cls, data: Any, check: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if isinstance(data, str):
            data = {"kind": data}
        if not isinstance(data, dict):
            return check(data)
        if cls is not cls.family:
            return check({"kind": cls._own_kind(), **data})
        try:
            if not (kind := str(data.get("kind", cls.default_kind))):
                raise InputError(f"this key is required. {suggest('', cls.built_in)}")
            kind, chosen = cls.named(kind, folder_of(info))
        except InputError as error:
            raise key_error("kind", str(error)) from None
        return chosen.model_validate({**data, "kind": kind}, context=info.context)

    def dump(self, defaults: bool = True) -> dict[str, Any]:
        if ":" in self.kind and Component._defined.get(self.kind, type(self)) is not type(self):
            raise InputError(
                f"{self.kind}: a newer class has the same name. Make the component again from that one or, "
                "if you mean two components, give the classes two names or one class a field."
            )
        return super().dump(defaults)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__private_attributes__:
            raise InputError(
                f"{self.kind} cannot set self.{name}: a component is shared by runs and threads. Keep what "
                "changes in a column made with declare(), or in the `values` of the state or the platform."
            )
        super().__setattr__(name, value)

    @property
    def is_built_in(self) -> bool:
        """Whether it is ours, and so held to its contract by the tests and not on every call."""
        return type(self) is self.built_in.get(self.kind)

    def named_classes(self) -> dict[str, type]:
        return {} if self.is_built_in else {self.kind: type(self)}

    @property
    def label(self) -> str:
        """Its name in streams and columns, which holds no path."""
        return to_snake(type(self).__name__) if ":" in self.kind else self.kind

    @classmethod
    def owner_name(cls) -> str:
        """The name under which it keeps its state, such as "the feedback 'exit'"."""
        kind = cls.model_fields["kind"].default
        name = kind if cls.built_in.get(kind) is cls else cls.__name__
        return f"the {cls.family.__name__.lower()} '{name}'"

    def footprint(self, rounds: int) -> Footprint:
        """What it needs in a run of so many rounds, if that is more than a few columns."""
        return Footprint()

    def checked(
        self, method: str, result: Any, shape: tuple[int, ...], holds: str = "numbers"
    ) -> NDArray[Any]:
        """What a method returned, once it is known to be an array of that shape and sort."""
        kinds = {"numbers": "fiub", "integers": "iu", "booleans": "b"}[holds]
        if not isinstance(result, np.ndarray):
            problem = type(result).__name__
        elif result.shape != shape:
            problem = f"an array shaped {result.shape}"
        elif result.dtype.kind not in kinds:
            problem = f"an array of {result.dtype}"
        elif result.dtype.kind == "f" and result.size and math.isnan(np.minimum.reduce(result, None)):
            problem = "NaN"
        else:
            return result
        raise InputError(
            f"{self.kind}: {method}() returned {problem}. It must return a NumPy array of {holds}, "
            f"shaped {shape} here, with no NaN."
        )


def require_copyable(settings: Any) -> None:
    """Refuse a component with a private attribute that its fields do not decide, as a copy would lose it."""

    def check(_: str, leaf: Any) -> None:
        for each in leaf.walk() if isinstance(leaf, Settings) else ():
            if isinstance(each, Component) and (given := each.__pydantic_private__):
                copied = type(each).parse(each.dump(defaults=False)).__pydantic_private__ or {}
                for name in given:
                    if name not in copied or _contents(given[name]) != _contents(copied[name]):
                        raise InputError(
                            f"{each.kind}: its attribute {name} was set apart from its fields, and runs get "
                            f"a copy that is made from those alone. Make {name.lstrip('_')} a field or, if "
                            "an earlier model set it, make the component again."
                        )

    mapped(settings, check)


def _contents(value: Any) -> Any:
    try:
        return cloudpickle.dumps(value)
    except (TypeError, PicklingError):  # a lock has none
        return type(value)


def check_distinct(key: str, components: Iterable[Component]) -> None:
    """Refuse a list that holds a kind twice: the two would share their draws and their columns."""
    for label, count in Counter(component.label for component in components).items():
        if count > 1:
            raise key_error(key, f"'{label}' is listed {count} times. Keep one.")
