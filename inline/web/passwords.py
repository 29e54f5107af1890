"""The two passwords of a line's pages, and the signed tickets that they buy."""

import hashlib
import hmac
import secrets
from enum import StrEnum
from pathlib import Path

import msgspec
from itsdangerous import BadData, URLSafeTimedSerializer

from inline.errors import InputError
from inline.files.writing import replacing
from inline.settings.places import state_folder

FILE = "passwords.json"
SHORTEST, LONGEST = 8, 200
SCRYPT = {"n": 1 << 14, "r": 8, "p": 1}


class Right(StrEnum):
    CHANGE = "change"
    LOOK = "look"


LASTS_S = {Right.CHANGE: 12 * 3600, Right.LOOK: 90 * 86_400}  # a shift; and a screen on the wall


class Hashed(msgspec.Struct):
    salt: bytes
    digest: bytes

    @classmethod
    def of(cls, password: str, salt: bytes) -> "Hashed":
        return cls(salt, hashlib.scrypt(password.encode(errors="replace"), salt=salt, **SCRYPT))

    def matches(self, password: str) -> bool:
        return hmac.compare_digest(self.digest, self.of(password, self.salt).digest)

    def signer(self) -> URLSafeTimedSerializer:
        """Keyed by the password, so that a new one signs out everyone who used the old."""
        return URLSafeTimedSerializer(self.salt + self.digest)


class Passwords(msgspec.Struct):
    version: int = 1
    hashes: dict[Right, Hashed] = {}

    @classmethod
    def load(cls, line_path: Path) -> "Passwords":
        path = state_folder(line_path) / FILE
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it, and set the passwords again.") from error

    def right_of(self, password: str) -> Right | None:
        return next((right for right, hashed in self.hashes.items() if hashed.matches(password)), None)

    def ticket(self, right: Right, name: str) -> str:
        return self.hashes[right].signer().dumps(name)

    def holder_of(self, ticket: str) -> tuple[Right, str] | None:
        """The right and the name on a ticket. When the right to change has lapsed, that to look remains."""
        for signed_as, hashed in self.hashes.items():
            for right in (signed_as, Right.LOOK):
                try:
                    return right, hashed.signer().loads(ticket, max_age=LASTS_S[right])
                except BadData:
                    continue
        return None


def set_password(line_path: Path, right: Right, password: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"a password has from {SHORTEST} to {LONGEST} characters")
    passwords = Passwords.load(line_path)
    if passwords.right_of(password) not in (None, right):
        raise InputError("the passwords to look and to change must differ")
    passwords.hashes[right] = Hashed.of(password, secrets.token_bytes(16))
    state_folder(line_path).mkdir(exist_ok=True)
    with replacing(state_folder(line_path) / FILE) as temporary:
        temporary.touch(0o600)
        temporary.write_bytes(msgspec.json.encode(passwords))
