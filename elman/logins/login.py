"""What a way to log in declares, and what it hands to a connection.

To add one, put a subclass of `Login` into a new module of `mechanisms`, and list it in that module's
`LOGINS`. Its config keys, its variables, its JAAS options and its lines in `doctor` all follow from that.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from importlib.util import find_spec
from typing import ClassVar


class LoginError(Exception):
    """The login cannot begin. The message says why, and holds no secret."""

    def __init__(self, message: str, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary


class Kind(Enum):
    TEXT = auto()
    SECRET = auto()
    """It also gets a key that ends in `_file`, which names a file that holds it."""
    FILE = auto()


@dataclass(frozen=True, slots=True)
class LoginKey:
    """A key of `[kafka]` that belongs to one way to log in."""

    name: str
    kind: Kind = Kind.TEXT
    aliases: tuple[str, ...] = ()
    """Its names in the configs of Java, librdkafka and aiokafka."""
    jaas: tuple[str, ...] = ()
    """Its names among the options of a JAAS line."""
    required: bool = False
    default: str | None = None
    shared: bool = True
    """As `Key.shared`."""


@dataclass(frozen=True, slots=True)
class Extra:
    """An optional part of the installation, and the module that shows whether it is there."""

    name: str
    module: str


@dataclass(frozen=True, slots=True)
class Password:
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Token:
    text: str = field(repr=False)
    extensions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Exchange:
    steps: Generator[bytes, bytes, None]
    """It yields each message for the broker, and is sent the answer. It must not block."""


Credentials = Password | Token | Exchange


class Login(ABC):
    """One way to log in, with its settings. An instance lasts as long as its admin, so it may cache."""

    names: ClassVar[tuple[str, ...]]
    """The values of `sasl_mechanism` that ask for it."""
    keys: ClassVar[tuple[LoginKey, ...]]
    java_classes: ClassVar[tuple[str, ...]]
    """The login modules and callback handlers that it stands in for, without their packages."""
    harmless_options: ClassVar[str] = r"(?!)"
    """Matches each `option=value` of a JAAS line that makes no difference to elman."""
    extra: ClassVar[Extra | None] = None
    sends_secret: ClassVar[bool] = True
    """Whoever reads the connection could log in with what they see."""
    uses_acls: ClassVar[bool] = True
    source: ClassVar[str] = "the disk"
    """What `credentials` waits for, to name it if that takes too long."""

    def __init__(self, name: str, settings: Mapping[str, str]) -> None:
        self.name = name
        self.settings = {key.name: key.default for key in self.keys if key.default} | dict(settings)

    @classmethod
    def from_jaas(cls, options: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """Split a JAAS line's options into settings, and the options that stand for none."""
        names = {option: key.name for key in cls.keys for option in key.jaas}
        settings = {names[option]: value for option, value in options.items() if option in names}
        return settings, {option: value for option, value in options.items() if option not in names}

    @property
    def mechanism(self) -> str:
        """The SASL mechanism that the broker is asked for."""
        return self.name

    @property
    def user(self) -> str | None:
        """Who logs in, for audit lines and `doctor`. It is None if the settings do not say."""
        return None

    @property
    def principal(self) -> str | None:
        """The user's name in ACLs. It is None if only the broker knows that."""
        return None

    def missing_extra(self) -> str | None:
        if self.extra is None or find_spec(self.extra.module):
            return None
        install = f"pip install 'elman[{self.extra.name}]'"
        return f"{self.name} needs the library {self.extra.module}; install it with: {install}"

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each key whose value cannot work, with the cause. Required keys are checked elsewhere."""
        return iter(())

    def warnings(self) -> Iterator[tuple[str, str]]:
        return iter(())

    @abstractmethod
    def credentials(self, host: str) -> Credentials:
        """What to show the broker on this host. It may block, and is never called twice at once.

        Raises LoginError.
        """

    @abstractmethod
    def explain_refusal(self, credentials: Credentials) -> str:
        """Why the broker may have refused these, and what to check."""
