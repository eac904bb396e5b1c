"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "failed", "unknown"]
    found: str
    mend: str = ""

    def __str__(self) -> str:
        level = self.level if self.level in ("ok", "unknown") else self.level.upper()
        return f"{level:<9}{self.check}: {self.found}" + (f"\n{'':<9}mend: {self.mend}" if self.mend else "")

    @classmethod
    def of_error(cls, check: str, error: Exception, mend: str = "") -> "Finding":
        """Our errors give their cause, a semicolon and their mend."""
        cause, _, own_mend = str(error).partition("; ")
        return cls(check, "failed", cause, own_mend or mend)
