"""A run's progress bar, metrics.jsonl and TensorBoard events."""

import json
import sys
import time

from etils import epath
from tqdm import tqdm

from scdjax import files, runtime

with runtime.as_if_missing("torch"):  # which it would import for one type annotation, doubling the time to start
    from tensorboardX import SummaryWriter

Row = dict[str, float]


def read_metrics(folder: epath.Path) -> list[Row]:
    path = folder / "metrics.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]  # a kill may have cut the last one


class Logs:
    """Drops what was logged after `start`, which the resumed run logs again."""

    def __init__(self, folder: epath.Path, start: int, steps: int) -> None:
        self._path = folder / "metrics.jsonl"
        self._lines = [json.dumps(row) + "\n" for row in read_metrics(folder) if row["step"] <= start]
        if self._path.exists():
            files.write_atomically(self._path, "".join(self._lines))
        self._events = SummaryWriter(str(folder), purge_step=start + 1)
        interval = 0.5 if sys.stderr.isatty() else 20
        self._bar = tqdm(desc="Training", initial=start, total=steps, unit="step", mininterval=interval, maxinterval=60)
        self._last, self._seconds_per_step = (start, time.perf_counter()), 0.0

    def advance(self, step: int, *, timed: bool) -> None:
        """`timed` stops the clock for the row that `write` is about to be given, so that validation is not counted."""
        self._bar.update()
        if timed:
            self._seconds_per_step = (time.perf_counter() - self._last[1]) / (step - self._last[0])

    def write(self, step: int, metrics: Row) -> None:
        metrics = metrics | {"seconds_per_step": self._seconds_per_step}
        self._last = step, time.perf_counter()
        self._lines.append(json.dumps({"step": step, **metrics}) + "\n")
        if files.is_remote(self._path):  # an object cannot be appended to
            self._path.write_text("".join(self._lines))
        else:
            with self._path.open("a") as file:
                file.write(self._lines[-1])
        for name, value in metrics.items():
            self._events.add_scalar(name, value, step)
        self._bar.set_postfix(loss=metrics["loss"], refresh=False)

    def close(self) -> None:
        self._bar.close()
        self._events.close()
