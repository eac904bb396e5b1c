"""What a valve or a blade truly does with the edges of its output."""

from collections.abc import Callable, Sequence

from edgeweed.config.tool import ToolSettings

Span = tuple[float, float]  # from and until, in seconds
Actuator = Callable[[Sequence[Span], ToolSettings], list[Span]]

_CLOCK_SLACK_S = 0.0005


def flowing_s(switched: Sequence[Span], tool: ToolSettings) -> list[Span]:
    """When liquid was landing. A valve makes no pulse shorter than its shortest, and no shorter pause."""
    open_s, close_s, spans = tool.open_ms / 1000, tool.close_ms / 1000, list[Span]()
    pause_s = max(0.0, open_s - close_s + tool.min_off_ms / 1000 - _CLOCK_SLACK_S)
    for on_s, off_s in switched:
        start_s, end_s = on_s + open_s, max(off_s, on_s + tool.min_on_ms / 1000) + close_s
        if spans and start_s <= spans[-1][1] + pause_s:
            start_s = spans.pop()[0]
        if end_s > start_s:
            spans.append((start_s, end_s))
    return spans


def touching_s(switched: Sequence[Span], tool: ToolSettings) -> list[Span]:
    """When a blade could touch a plant: from `clear_ms` into its way in, until it is fully out again."""
    return _deeper_s(switched, tool, tool.clear_ms / tool.open_ms if tool.open_ms else 0.0, 0.0)


def working_s(switched: Sequence[Span], tool: ToolSettings, depth: float) -> list[Span]:
    """When a blade was at least this share of its way in."""
    return _deeper_s(switched, tool, depth, depth)


def _deeper_s(switched: Sequence[Span], tool: ToolSettings, going_in: float, going_out: float) -> list[Span]:
    """A blade travels evenly between depths 0 and 1, and turns back from wherever it is."""
    in_s, out_s = max(tool.open_ms, 1e-6) / 1000, max(tool.close_ms, 1e-6) / 1000
    spans, depth, last_off_s = list[Span](), 0.0, 0.0
    for on_s, off_s in switched:
        off_s = max(off_s, on_s + tool.min_on_ms / 1000)
        depth = min(depth, max(0.0, depth - (on_s - last_off_s) / out_s))
        start_s = on_s + max(0.0, going_in - depth) * in_s
        if spans and on_s <= spans[-1][1]:
            start_s = spans.pop()[0]
        depth, last_off_s = min(1.0, depth + (off_s - on_s) / in_s), off_s
        if start_s <= off_s:
            spans.append((start_s, off_s + max(0.0, depth - going_out) * out_s))
    return spans
