"""A run's report in a browser."""

import pytest

from tests.recording.runs import Report, made_up

# Each piece of text on the page, with its size and the numbers in it that lie on more than one line.
_TEXTS = r"""() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    const broken = [...node.data.matchAll(/(?<!\w)\d[\d.,:\u2011-]*(%|\s(m²|ha|m|L)\b)?/g)].filter(match => {
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      return new Set([...range.getClientRects()].map(box => box.top)).size > 1;
    });
    const px = parseFloat(getComputedStyle(node.parentElement).fontSize);
    texts.push({text: node.data, px, broken: broken.map(match => match[0])});
  }
  return texts;
}"""


@pytest.fixture(scope="module")
def report():
    some_lanes = {"unseen: the lens is dirty or misted": [100, 100, 0, 100, 100, 100, 0, 0]}
    facts = made_up((0, 1300, None, {"treated": 20}), (1300, 1290, "disarmed", {}), (1j, 30 + 1j, None, some_lanes))
    facts.faults.append((facts.first_unix_s, "/dev/serial/by-id/usb_Arduino__www.arduino.cc__0043_75735303_if00"))
    facts.events += facts.faults
    facts.latency_ms.extend((1, 1213.527))
    facts.profile.add({"preprocess": 1.213527, "total": 1.213527})
    return Report(facts, litres_ha=1000)


@pytest.mark.parametrize("size", [(360, 740), (740, 360), (1400, 900)])
def test_it_fits_and_no_number_breaks_and_map_labels_can_be_read(browser, report, size):
    with browser.new_context(viewport={"width": size[0], "height": size[1]}) as context:
        page = context.new_page()
        page.set_content(report.html)
        assert page.locator(".lead").bounding_box()["y"] < size[1] - 40
        page.click("summary")
        texts = page.evaluate(_TEXTS)
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
        assert [text for text in texts if text["broken"] or text["px"] < 14] == []
        assert {"500\N{NO-BREAK SPACE}m", "Passed twice", "Weed missed"} <= {text["text"] for text in texts}
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
