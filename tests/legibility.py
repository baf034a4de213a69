"""Find what makes a figure hard to read: text that overlaps or is cut off, and crushed panels."""

from itertools import combinations

from matplotlib.text import Text


def drawn_texts(figure):
    """The text that reaches the page. Axes also keep labels for ticks beyond their limits."""
    drawn, draw = [], Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn.append(text)
        draw(text, renderer)

    figure.draw_without_rendering()  # which settles the layout
    Text.draw = record
    try:
        figure.draw_without_rendering()
    finally:
        Text.draw = draw
    return list(dict.fromkeys(drawn))


def flaws(figure):
    boxes = [(t.get_text(), t.get_window_extent().padded(-0.5)) for t in drawn_texts(figure)]
    page = figure.bbox.padded(1)
    found = [
        f"{text!r} is cut off" for text, box in boxes if page.count_contains(box.corners()) < 4
    ]
    found += [
        f"{one!r} overlaps {other!r}"
        for (one, box), (other, second) in combinations(boxes, 2)
        if box.overlaps(second)
    ]
    for ax in figure.axes:
        if ax.bbox.width < 1.2 * figure.dpi:
            found.append("a panel is under 1.2 inches wide")
        if any(legend.get_window_extent().overlaps(ax.bbox) for legend in figure.legends):
            found.append("the legend covers a panel")
    return found
