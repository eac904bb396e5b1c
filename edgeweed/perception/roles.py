"""The roles of a model's classes. A class with no stated role is `other`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.vision.manifest import Manifest
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import plain_role, stated_roles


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


@dataclass(frozen=True)
class ClassUses:
    """What a run does with each class, by name."""

    protected: tuple[str, ...]
    treated: tuple[str, ...]
    crop_treated: tuple[str, ...]  # crop by the model's own account, and treated by the config's

    def __str__(self) -> str:
        return f"protects: {', '.join(self.protected) or 'nothing'}; treats: {', '.join(self.treated) or 'nothing'}"

    @property
    def alarm(self) -> str | None:
        if not (names := ", ".join(map(repr, self.crop_treated))):
            return None
        return (
            f"THE MODEL'S CROP WILL BE TREATED: {names}; unless you mean to kill it, list it under crop in [perception]"
        )


def class_uses(mode: str, classes: Sequence[str], roles: Sequence[Role], recorded: Mapping[str, Role]) -> ClassUses:
    """`roles` are those in force, and `recorded` those in the model's file."""

    def having(*wanted: Role) -> tuple[str, ...]:
        return tuple(name for name, role in zip(classes, roles, strict=True) if role in wanted)

    treated = {"model": having("weed"), "indirect": ("all other green plants",), "green": ("all green plants",)}
    unspared = having("weed", "soil") if mode == "indirect" else having("weed")
    crop_treated = tuple(name for name in unspared if "crop" in (recorded.get(name), plain_role(name)))
    return ClassUses(having("crop"), treated[mode], crop_treated)


def trained_crop_share(manifest: Manifest, roles: Sequence[Role]) -> float | None:
    """It holds only while the same classes are crop as in training."""
    in_force = zip(manifest.classes, roles, strict=True)
    same = all((role == "crop") == (manifest.roles.get(name) == "crop") for name, role in in_force)
    return manifest.crop_share if same else None
