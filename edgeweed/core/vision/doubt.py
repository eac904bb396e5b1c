"""Why a part of a picture is unseen."""

from enum import Enum


class Doubt(Enum):
    """Each value is the short name under which such ground is counted."""

    BURNT_OUT = "burnt out"
    TOO_DARK = "too dark"
    NOISY = "noisy"
    BLURRED = "blurred"
    WRONG_COLOUR = "wrong colour"
    COVERED = "covered"
    STUCK = "stuck"
    TOO_MANY_PLANTS = "too many plants"

    @property
    def words(self) -> str:
        """The cause and its mend."""
        return _WORDS[self]


_WORDS = {
    Doubt.BURNT_OUT: "the picture is burnt out; shorten the exposure, lower the gain or shade the ground",
    Doubt.TOO_DARK: "the picture is too dark; light the ground, lengthen the exposure or uncover the lens",
    Doubt.NOISY: "the picture is too noisy; lower the gain and light the ground",
    Doubt.BLURRED: "the picture is blurred; shorten the exposure or slow down, and clean and focus the lens",
    Doubt.WRONG_COLOUR: (
        "the picture has the wrong colour for a field; "
        "check the white balance, the IR filter and that the source gives colour (a CSI camera is not V4L2)"
    ),
    Doubt.COVERED: "part of the picture is covered; clean the lens and clear the view",
    Doubt.STUCK: (
        "part of the picture is stuck, and does not move with the ground; "
        "clean the lens, keep the robot out of the view, and check that it is really moving"
    ),
    Doubt.TOO_MANY_PLANTS: "too many plants filled all of the model's rows, so crop may be lost",
}
