"""The one legend of a set of masks: from its files, which must agree, or else the two common defaults."""

from dataclasses import replace
from pathlib import Path

from edgeweed.core.errors import InputError
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key, plain_role
from edgeweed.datasets.legend_files import (
    LEGEND_FILE,
    Colour,
    Legend,
    checked_legend,
    is_legend_file,
    own_classes,
    read_legend,
)
from edgeweed.datasets.names import find_names
from edgeweed.datasets.tree import Tree

DEFAULT_LEGEND = Legend(
    ("soil", "crop", "weed"),
    {(0, 0, 0): 0, (1, 1, 1): 1, (2, 2, 2): 2, (0, 255, 0): 1, (255, 0, 0): 2},
    {},
    "0 or black as soil, 1 or green as crop, 2 or red as weed",
)
_PHENOBENCH_LEGEND = replace(
    DEFAULT_LEGEND,
    numbers=DEFAULT_LEGEND.numbers | {(3, 3, 3): 1, (4, 4, 4): 2},  # plants that the photo's edge cuts
    origin="PhenoBench's 0 as soil, 1 and 3 as crop, 2 and 4 as weed",
)


def find_legend(tree: Tree, folders: list[Path]) -> Legend:
    """For the masks and photos in `folders`. The defaults hold only where no file says anything else."""
    paths = tree.describing(folders, is_legend_file)
    own = {path: read_legend(path) for path in paths if path.name.lower() == LEGEND_FILE}
    if own:
        legend = _joined(own)
        for path in paths:
            if path not in own:
                _check_not_swapped(path, legend, next(iter(own)))
        return legend
    if paths:
        return _joined({path: read_legend(path) for path in paths})
    named = [plain_role(name) for name in find_names(tree, folders)]
    if named not in ([], ["crop", "weed"], ["soil", "crop", "weed"]):
        raise own_classes(tree.root)
    if any(folder.name == "semantics" and folder.with_name("plant_instances").is_dir() for folder in folders):
        return _PHENOBENCH_LEGEND
    return DEFAULT_LEGEND


def _joined(legends: dict[Path, Legend]) -> Legend:
    """Each split may have a file of its own. No value or name may mean two things."""
    values: dict[Colour, tuple[Path, str]] = {}
    roles: dict[str, Role] = {}
    for path, legend in legends.items():
        for colour, number in legend.numbers.items():
            name = legend.names[number]
            first_path, first_name = values.setdefault(colour, (path, name))
            if class_key(first_name) != class_key(name):
                raise _disagreement(colour, first_path, first_name, path, name)
            role = legend.roles.get(name)
            if role and roles.setdefault(class_key(name), role) != role:
                raise InputError(f"{next(iter(legends))} and {path} give {name} two roles; make them agree")
    names = tuple(dict.fromkeys(name for legend in legends.values() for name in legend.names))
    numbers = {colour: names.index(name) for colour, (_, name) in values.items()}
    stated = {name: roles[class_key(name)] for name in names if class_key(name) in roles}
    return checked_legend(next(iter(legends)), names, numbers, stated)


def _check_not_swapped(path: Path, own: Legend, own_path: Path) -> None:
    """classes.toml may rename, merge or ignore a tool's classes, but not turn one plant into another."""
    try:
        theirs = read_legend(path)
    except InputError:  # classes.toml is the mend for a list that cannot be read
        return
    roles = {class_key(name): role for name, role in own.roles.items()}
    for colour in sorted(own.numbers.keys() & theirs.numbers.keys()):
        name, their_name = own.names[own.numbers[colour]], theirs.names[theirs.numbers[colour]]
        if {own.roles[name], roles.get(class_key(their_name)) or plain_role(their_name)} == {"crop", "weed"}:
            raise _disagreement(colour, own_path, name, path, their_name)


def _disagreement(colour: Colour, path: Path, name: str, other_path: Path, other_name: str) -> InputError:
    value = colour[0] if len(set(colour)) == 1 else f"#{bytes(colour).hex()}"
    return InputError(
        f"the mask value {value} is {name!r} in {path} but {other_name!r} in {other_path}; "
        "correct or remove the one that is wrong"
    )
