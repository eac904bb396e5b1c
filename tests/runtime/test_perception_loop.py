import threading

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame
from edgeweed.runtime.inputs.perception_loop import PerceptionLoop


def show(loop, action, at_s):
    loop.perceive(Frame(action, 0, at_s, at_s), at_s)


def nan():
    raise ModelOutputError("NaN")


def test_one_bad_output_is_no_fault_but_a_second_of_them_is():
    loop = PerceptionLoop(lambda frame: frame.image(), LatestMailbox(), threading.Event())
    for at_s, action in ((0, nan), (0.1, object), (1.2, nan), (2.1, nan)):
        show(loop, action, at_s)
        assert loop.fault(at_s) is None
    show(loop, nan, 2.3)
    assert loop.fault(2.3) == "NaN"
    assert len(loop.sightings) == 1


def test_a_slow_model_is_no_fault_but_a_hung_one_is():
    loop, faults = PerceptionLoop(lambda frame: frame.image(), LatestMailbox(), threading.Event()), []
    show(loop, object, 0)
    show(loop, lambda: faults.extend([loop.fault(4), loop.fault(7)]), 1)
    assert faults == [None, "the model has not answered for 5 s"]
