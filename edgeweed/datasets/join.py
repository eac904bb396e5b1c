"""Two data sets as one."""

from dataclasses import replace

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.core.vision.roles import class_key
from edgeweed.datasets.dataset import Dataset


def join(first: Dataset, other: Dataset, first_name: str, other_name: str) -> Dataset:
    """Classes are matched by name, in any order. A role that only one of the two states holds for both."""
    keys, other_keys = ([class_key(name) for name in each.classes] for each in (first, other))
    if sorted(keys) != sorted(other_keys):
        raise InputError(
            f"{other_name} has the classes {', '.join(other.classes)}, and {first_name} has "
            f"{', '.join(first.classes)}; give both the same, or join classes by role with --merge"
        )
    roles = dict(first.roles)
    for name, role in other.roles.items():
        if (stated := roles.setdefault(first.classes[keys.index(class_key(name))], role)) != role:
            raise InputError(
                f"{name} is {role} in {other_name} and {stated} in {first_name}; say which with --crop or --weed"
            )
    recoded = np.arange(256, dtype=np.uint8)
    recoded[1 : len(keys) + 1] = [keys.index(key) + 1 for key in other_keys]
    samples = first.samples + tuple(replace(sample, codes=recoded[sample.codes]) for sample in other.samples)
    return replace(first, roles=roles, samples=samples, has_masks=first.has_masks and other.has_masks)
