"""Draw coverage against precision."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from scoring import Judged, curve

COLOURS = {
    "baton": "#0072b2",
    "semantic-router": "#d55e00",
    "agent2society, embed_fn": "#009e73",
    "agent2society": "#777777",
}


def draw(results: dict[str, dict[str, Judged]], path: Path) -> None:
    """Draw a panel for each set. Trained routers are dashed."""
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "baton"})
    figure = Figure(figsize=(max(8, 3.8 * len(results)), 4.2), layout="constrained")
    legend = {}
    for n, (name, routers) in enumerate(results.items(), 1):
        axes = figure.add_subplot(1, len(results), n)
        for router, judged in routers.items():
            base = router.removesuffix(", trained")
            if base in COLOURS:
                # The first few tasks are noise, and a hundred points are enough.
                points = [point for point in curve(judged) if point[0] >= 0.05]
                x, y = zip(*points[:: -max(1, len(points) // 100)], strict=True)
                (legend[router],) = axes.plot(
                    x,
                    y,
                    "-" if base == router else "--",
                    color=COLOURS[base],
                    linewidth=2.2 if base == "baton" else 1.2,
                )
        axes.axhline(0.95, color="black", linewidth=0.6, linestyle=":")
        axes.set(title=name, xlabel="coverage", xlim=(0, 1), ylim=(0.35, 1.01))
        axes.set_ylabel("precision" if n == 1 else "")
        axes.spines[["top", "right"]].set_visible(False)
    names = sorted(legend, key=lambda name: list(COLOURS).index(name.removesuffix(", trained")))
    lines = [legend[name] for name in names]
    figure.legend(lines, names, loc="outside lower center", ncols=4, frameon=False)
    metadata = {"Date": None} if path.suffix == ".svg" else None
    figure.savefig(path, dpi=110, metadata=metadata)
