"""The roles of a model's classes. A class with no stated role is `other`."""

from dataclasses import dataclass

from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.vision.manifest import Manifest
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import stated_roles


@dataclass(frozen=True)
class Roles:
    by_class: tuple[Role, ...]
    unstated: tuple[str, ...]  # the classes that have no role and are not listed under ignore

    @property
    def rival_crops(self) -> tuple[int, ...]:
        """The crop classes that a weed could be mistaken for. A model without a weed class has none."""
        return tuple(index for index, role in enumerate(self.by_class) if role == "crop" and "weed" in self.by_class)


def assign_roles(manifest: Manifest, settings: PerceptionSettings) -> Roles:
    stated = stated_roles(manifest.classes, settings, manifest.roles)
    return Roles(
        tuple(stated.get(name, "other") for name in manifest.classes),
        tuple(name for name in manifest.classes if name not in stated),
    )
