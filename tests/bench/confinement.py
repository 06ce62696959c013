"""What each level of confinement costs: for one command, and on heavy file work."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.bench.levels import LEVELS, Player
from tests.bench.measure import report

ROUNDS, TURNS, FILES = 7, 20, 3000
HEAVY = "cp -r source copy && git add copy && git rm -qrf copy"


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, Player(Path(folder)) as player:
        for number in range(FILES):
            file = player.project / f"source/{number // 50}/{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{number}\n" * 200)
        subprocess.run(["git", "init", "--quiet", player.project], check=True)
        rounds = [{level: _time(player, level) for level in LEVELS} for _ in range(ROUNDS + 1)][1:]
    (plain_light, plain_heavy), *confined = (
        [statistics.median(each[level][work] for each in rounds) for work in (0, 1)]
        for level in LEVELS
    )
    for level, (light, heavy) in zip(list(LEVELS)[1:], confined, strict=True):
        details = f"{light:.0f} ms against {plain_light:.0f} ms"
        report(f"ms more for a command, {level}", light - plain_light, 25, details)
        details = f"{heavy:.0f} ms against {plain_heavy:.0f} ms"
        report(f"copy, add and remove {FILES} files, {level}", heavy / plain_heavy, 1.15, details)


def _time(player, level):
    """Return the median milliseconds of a turn that runs `true`, and of one of heavy file work."""
    played = player.play(level, ["true"] * TURNS + [HEAVY] * 3)
    assert not [each for each in played if each.failed]
    times = [1000 * each.seconds for each in played]
    return statistics.median(times[:TURNS]), statistics.median(times[TURNS:])
