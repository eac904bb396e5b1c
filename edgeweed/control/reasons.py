"""Every reason for a closed lane, a fault or a refused command, and its words."""

from dataclasses import dataclass
from enum import Enum


class Reason(str, Enum):
    """A value is the short name that the status, the metrics and recordings use."""

    # These close lanes for as long as they last.
    DISARMED = "disarmed"
    SPEED_UNKNOWN = "speed unknown"
    REVERSING = "reversing"
    TOO_SLOW = "too slow"
    WAITING_FOR_CROP = "waiting for crop"
    CROP_SCARCE = "too little crop"
    CROP_MISSING = "crop missing"
    OUT_OF_VIEW = "out of view"
    CAMERA_LOST = "camera lost"
    UNSEEN = "unseen"
    INSIDE_A_TURN = "inside a turn"
    CAMERA_BACKWARD = "camera upside down"
    CAMERA_TURNED = "camera turned"
    CAMERA_MIRRORED = "camera mirrored"
    CAMERAS_SWAPPED = "cameras swapped"
    CAMERA_DISAGREES = "camera and speed disagree"
    CAMERA_TOO_LATE = "camera too late"
    NO_POSITION = "no position"
    OUTSIDE_FIELD = "outside the field"
    IN_ZONE = "no-spray zone"
    SECTION_OFF = "section off"
    NO_SECTION_SIGNAL = "no section signal"
    SECTIONS_DIFFER = "sections differ"
    BOARD_FAILED = "board failed"
    TREATED_EARLIER = "treated earlier"

    # These latch.
    EMERGENCY_STOP = "emergency stop"
    BOARD_FAULT = "board fault"
    BRIDGE_LOST = "bridge lost"
    NOT_CLOSED = "not closed"
    MODEL_HUNG = "model hung"
    MODEL_OUTPUT = "bad model output"
    CROP_LOST = "crop lost"
    CLIENT_SILENT = "client silent"
    EARLIER_FAULT = "earlier fault"
    RECORDED_FAULT = "recorded fault"

    # These refuse a command, or stop a lane test.
    EXPIRED = "expired"
    OVERTAKEN = "overtaken"
    SWITCH_OFF = "switch off"
    FOLLOWS = "follows"
    NO_ROLE = "no role"
    MOTION_ASSUMED = "motion assumed"
    HOE_ON_RELAYS = "hoe on relays"
    CAMERAS_UNNAMED = "cameras unnamed"
    LANES_UNCHECKED = "lanes unchecked"
    TESTING = "testing"
    NOT_DISARMED = "not disarmed"
    BOARD_NOT_READY = "board not ready"
    MOVING = "moving"
    SPEED_SENSOR_FAILED = "speed sensor failed"
    NOT_SWITCHED = "not switched"
    BAD_VALUE = "bad value"
    PRIME_RELEASED = "prime released"
    PRIME_LAPSED = "prime lapsed"
    PRIME_TOO_LONG = "prime too long"


WORDS = {
    Reason.DISARMED: "it was disarmed",
    Reason.SPEED_UNKNOWN: "the speed is not known",
    Reason.REVERSING: "the robot is taken to be reversing; if it is not, stop, disarm, arm, and drive forward",
    Reason.TOO_SLOW: "the robot is slower than [tool] min_speed_m_s",
    Reason.WAITING_FOR_CROP: (
        "nothing is treated until crop has been seen; drive into the rows, and if you are there, check that the model "
        'is for this crop; fallow ground needs mode = "green"'
    ),
    Reason.CROP_SCARCE: (
        "crop is far less of the plants than the {} expected, so it may be taken for weed; nothing is treated until "
        "it returns; if crop stands here, check the lens, the light and that the model is for this crop; "
        "if it is found, and the field is just weedier than that, set [perception] crop_share lower"
    ),
    Reason.CROP_MISSING: (
        "far less crop is found than before, so a hoe may cut what the model misses; nothing is treated until it "
        "returns; check the lens and the light, and if the crop is just smaller here, disarm and arm again"
    ),
    Reason.OUT_OF_VIEW: "no camera sees the whole of the lane, and of the crop buffer beside it",
    Reason.CAMERA_LOST: "the lane's camera gives no usable frames",
    Reason.UNSEEN: "the ground under the lane was not seen",
    Reason.INSIDE_A_TURN: "the lane moves too slowly, on the inside of a turn",
    Reason.CAMERA_BACKWARD: (
        "the picture shows the robot going backward; if it is going forward, the camera is upside down, so turn it "
        "until the top of the picture is forward; if it did reverse, drive forward as far, or stop, disarm and arm"
    ),
    Reason.CAMERA_TURNED: "the ground crosses the picture sideways; turn the camera until its top edge is forward",
    Reason.CAMERA_MIRRORED: (
        "the picture has left and right exchanged, as the turns or the next camera show; switch the camera's mirror "
        "or flip setting off; with two encoders, also check that the right one is on the right"
    ),
    Reason.CAMERAS_SWAPPED: "two cameras each show the other's ground; exchange their sources in the config",
    Reason.CAMERA_DISAGREES: (
        "the picture and the speed source disagree on the speed; check view_width_mm, the speed source and its scale, "
        "and that the camera sees the ground"
    ),
    Reason.CAMERA_TOO_LATE: (
        "the camera is a third of a second or more later than stated; measure it with edgeweed calibrate delay"
    ),
    Reason.NO_POSITION: "a field is set, and the robot's place in it is not known; check the receiver and its fix",
    Reason.OUTSIDE_FIELD: "the lane is outside the field's boundary, or within the margin of it",
    Reason.IN_ZONE: "the lane is in a no-spray zone, or within the margin of one",
    Reason.BOARD_FAILED: "the lane's board has failed; mend it, then disarm and arm again",
    Reason.SECTION_OFF: "the guidance computer has the lane's section off for this ground",
    Reason.NO_SECTION_SIGNAL: "the guidance computer's section switches are not heard",
    Reason.SECTIONS_DIFFER: "the guidance computer's sections are not those of [sections]",
    Reason.TREATED_EARLIER: "the ground under the lane was treated earlier in this job",
    Reason.EMERGENCY_STOP: "the emergency stop was pressed, or its wire to the board is open",
    Reason.BOARD_FAULT: "{}",
    Reason.BRIDGE_LOST: "{}",
    Reason.NOT_CLOSED: "the board could not be told to switch off; a valve may be open",
    Reason.MODEL_HUNG: "the model has not answered for {} s",
    Reason.MODEL_OUTPUT: "{}",
    Reason.CROP_LOST: "no crop seen for {}; check the model, the lens and the light",
    Reason.CLIENT_SILENT: (
        'no command came for {}; while armed, send one at least every 100 ms, if only {{"cmd": "beat"}}'
    ),
    Reason.EARLIER_FAULT: "before this start, {}",
    Reason.RECORDED_FAULT: "{}",
    Reason.EXPIRED: "the request was held up on its way, and is too old; ask again",
    Reason.OVERTAKEN: "the robot was disarmed or stopped after this request was made; ask again",
    Reason.SWITCH_OFF: "the cab switch is off; turn it on, and if it is on, check its wires",
    Reason.FOLLOWS: "this section follows the boom's leader; arm and tune on the dashboard of section {}",
    Reason.NO_ROLE: "{}",
    Reason.MOTION_ASSUMED: (
        "will not arm a real board on {}, which cannot tell whether the robot moves; "
        "for a test with water, set bench_test = true under [safety]"
    ),
    Reason.HOE_ON_RELAYS: (
        "will not arm the hoe {} on relays, which hold a blade in the row if the computer or a cable fails; "
        'use [board] kind = "edgeweed", or for a test away from crop, set bench_test = true under [safety]'
    ),
    Reason.CAMERAS_UNNAMED: (
        "will not arm with {}, whose numbers can swap at any start, so that each side is treated for the other's "
        "weeds; give each camera's link in /dev/v4l/by-path/ as its source"
    ),
    Reason.LANES_UNCHECKED: (
        "will not arm until the cameras and valves have been checked, since a mirrored picture or swapped wires would "
        "spray the crop; stop edgeweed, and run edgeweed calibrate lanes on this config"
    ),
    Reason.TESTING: "the lane test or priming is under way; wait for it, or disarm to stop it",
    Reason.NOT_DISARMED: "this needs a disarmed robot; disarm it first",
    Reason.BOARD_NOT_READY: "the board is not ready",
    Reason.MOVING: "the robot is moving at {} m/s; stop it first",
    Reason.SPEED_SENSOR_FAILED: "the speed sensor does not show that the robot stands still ({})",
    Reason.NOT_SWITCHED: "lane {} was not switched; check the board's cable, and try again",
    Reason.BAD_VALUE: "{}",
    Reason.PRIME_RELEASED: "the button was let go; press it again to go on",
    Reason.PRIME_LAPSED: "no word came that the button is still held; let it go, check the link, and press it again",
    Reason.PRIME_TOO_LONG: "the valves were open for {} s, which is the limit; let go, and press again to go on",
}


@dataclass(frozen=True)
class Cause:
    """A reason, with the particulars that its words leave a place for."""

    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return WORDS[self.reason].format(self.detail)
