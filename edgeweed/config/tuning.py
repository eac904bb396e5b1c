"""The keys that may change while the robot runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from edgeweed.config.perception import EXG_THRESHOLD, SEMANTIC_WEED_CONF
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError, suggest


@dataclass(frozen=True)
class Knob:
    table: str
    key: str
    label: str
    hint: str
    low: float
    high: float
    step: float
    value: float = 0.0
    index: int = 0  # among the tools

    @property
    def table_key(self) -> str:
        """Where there are several tools, `key` has the tool's name before this, as in "grass.margin_mm"."""
        return self.key.rpartition(".")[2]


_LOWER = "Sensitivity: lower finds more weeds, and more that are not."
_WEED_CONF = Knob("perception", "weed_conf", "Least confidence for a weed", _LOWER, 0.05, 0.95, 0.01)
_NEAR_CROP = "Lower finds more weeds beside the crop, and takes more crop for weed."
_NOT_CROP_CONF = Knob(
    "perception", "weed_conf", "Least confidence that a weed is not crop", _NEAR_CROP, 0.5, 0.99, 0.01
)
_GREEN = Knob("perception", "exg_threshold", "Least greenness for a weed", _LOWER, 0.025, 0.5, 0.005)
_TOOL = (
    Knob("tool", "vote_share", "Share of sightings for a weed", _LOWER, 0.05, 1, 0.05),
    Knob("tool", "margin_mm", "Margin, mm", "Treated before and after a weed.", 0, 100, 1),
    Knob("tool", "crop_buffer_mm", "Crop buffer, mm", "No shot lands this close to crop.", 5, 100, 1),
)


def knobs(config: Config, gives_scores: bool, weighs_crop: bool = False) -> list[Knob]:
    """With their values. None of them makes crop harder to find."""
    see, found = config.perception, [knob for index in range(len(config.tools)) for knob in _of_tool(config, index)]
    if see.mode != "model" and see.exg_threshold != "otsu":
        found.insert(0, replace(_GREEN, value=see.exg_threshold or EXG_THRESHOLD))
    elif see.mode == "model" and gives_scores:
        found.insert(0, replace(_WEED_CONF, value=see.weed_conf or see.conf))
    elif see.mode == "model" and weighs_crop:
        found.insert(0, replace(_NOT_CROP_CONF, value=see.weed_conf or SEMANTIC_WEED_CONF))
    return [replace(knob, low=min(knob.low, knob.value), high=max(knob.high, knob.value)) for knob in found]


def _of_tool(config: Config, index: int) -> list[Knob]:
    tool = config.tools[index]
    idle = {"crop_buffer_mm": not tool.spare, "vote_share": tool.kind == "hoe", "margin_mm": tool.kind != "spray"}
    found = [replace(knob, value=getattr(tool, knob.key), index=index) for knob in _TOOL if not idle[knob.key]]
    if len(config.tools) == 1:
        return found
    return [replace(knob, key=f"{tool.name}.{knob.key}", label=f"{tool.name}: {knob.label}") for knob in found]


def tuned(config: Config, allowed: list[Knob], values: Mapping[str, object]) -> Config:
    by_key = {knob.key: knob for knob in allowed}
    for key, value in values.items():
        if (knob := by_key.get(key)) is None:
            raise InputError(f"{key[:40]} cannot be tuned here; {suggest(key[:40], by_key)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not knob.low <= value <= knob.high:
            raise InputError(f"{key} must be a number from {knob.low:g} to {knob.high:g}")
        if knob.table == "tool":
            config = config.with_tool(knob.index, **{knob.table_key: float(value)})
        else:
            config = config.model_copy(update={"perception": config.perception.model_copy(update={key: float(value)})})
    return config
