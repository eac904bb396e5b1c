"""Describe a run's model, cameras and speed source to the control step."""

from collections.abc import Sequence
from dataclasses import replace

from edgeweed.cameras.camera import Camera
from edgeweed.config.robot import Config
from edgeweed.control.inputs import Equipment
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.errors import InputError
from edgeweed.odometry.sources.source import SpeedSource
from edgeweed.perception.perceiver import Perceiver
from edgeweed.perception.roles import ClassUses, class_uses, trained_crop_share


def describe_classes(perceiver: Perceiver) -> ClassUses:
    recorded = perceiver.manifest.roles if perceiver.manifest else {}
    return class_uses(perceiver.settings.mode, perceiver.classes, perceiver.roles, recorded)


def describe_model(perceiver: Perceiver) -> Equipment:
    """The part of the equipment that is the model's."""
    try:
        perceiver.check_roles()
        role_error = None
    except InputError as error:
        role_error = str(error)
    settings, uses, manifest = perceiver.settings, describe_classes(perceiver), perceiver.manifest
    return Equipment(
        backend=perceiver.backend,
        gives_scores=perceiver.gives_scores,
        weighs_crop=perceiver.weighs_crop,
        model=settings.model.name if settings.model else "",
        protected=uses.protected,
        treated=uses.treated,
        crop_treated=uses.crop_treated,
        crop_share=trained_crop_share(manifest, perceiver.roles) if manifest else None,
        role_error=role_error,
        roles=dict(zip(perceiver.classes, perceiver.roles, strict=True)),
    )


def describe_equipment(
    config: Config, perceiver: Perceiver, source: SpeedSource, cameras: Sequence[Camera] = ()
) -> Equipment:
    """Without `cameras`, the caller has its own devices, and those that the config names are not opened."""
    return replace(
        describe_model(perceiver),
        dry_run=config.board.kind == "none" and all(tool.kind != "point" for tool in config.tools),
        measures_speed=source.knows_motion,
        speed_from_board=source.needs_counts,
        recorded_source=any(camera.recorded for camera in cameras),
        unsafe_wiring=unsafe_wiring(config) if cameras else None,
    )


def unsafe_wiring(config: Config) -> Cause | None:
    """Why these devices may be armed only in a dry run or a bench test, if that is so."""
    if config.link().is_relay and (hoes := [tool.name for tool in config.tools if tool.kind == "hoe"]):
        return Cause(Reason.HOE_ON_RELAYS, repr(hoes[0]))
    numbered = [camera.source for camera in config.camera if camera.source.startswith("/dev/video")]
    if len(numbered) > 1:
        return Cause(Reason.CAMERAS_UNNAMED, " and ".join(numbered))
    return Cause(Reason.LANES_UNCHECKED) if config.safety.needs_lane_check else None
