"""How the daemon would run a graph."""

from dataclasses import dataclass
from typing import Self

from blasd.v1 import result_pb2


@dataclass(frozen=True)
class Pass:
    """One trip over a batch, or over values."""

    nodes: tuple[int, ...]
    steps: tuple[str, ...]
    after: tuple[int, ...]
    """The earlier passes that it depends on."""
    items: int
    reads: int
    writes: int
    on_chip: bool
    """Each item stays on chip between a reduction and the write that it feeds."""
    conditional: bool
    """It moves no data if its alpha turns out to change nothing."""
    launches: int

    def _cost(self) -> str:
        parts = [
            f"{self.items} item{'' if self.items == 1 else 's'}",
            self.reads and f"reads {_size(self.reads)}",
            self.writes and f"writes {_size(self.writes)}",
            f"{self.launches} launch{'' if self.launches == 1 else 'es'}",
            self.on_chip and "items stay on chip",
            self.conditional and "skipped if alpha changes nothing",
        ]
        return ", ".join(str(part) for part in parts if part)

    def _steps(self) -> str:
        """Steps can quote the names of outputs, which must not control a terminal."""
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in ", ".join(self.steps))


@dataclass(frozen=True)
class Explanation:
    """A plan. `print` it, or draw `to_graphviz()`."""

    passes: tuple[Pass, ...]
    dropped: tuple[int, ...]
    """The nodes whose values nothing uses."""
    reads: int
    """Bytes of operands, over all passes."""
    writes: int
    scratch: int
    """Bytes that a run takes from the pool."""

    @classmethod
    def _decode(cls, message: result_pb2.Explanation) -> Self:
        passes = tuple(
            Pass(
                tuple(p.nodes),
                tuple(p.steps),
                tuple(p.after),
                p.items,
                p.reads,
                p.writes,
                p.on_chip,
                p.conditional,
                p.launches,
            )
            for p in message.passes
        )
        return cls(passes, tuple(message.dropped), message.reads, message.writes, message.scratch)

    def __str__(self) -> str:
        lines = []
        for number, each in enumerate(self.passes):
            after = f" (after {', '.join(map(str, each.after))})" if each.after else ""
            lines += [f"pass {number}{after}: {each._steps()}", f"  {each._cost()}"]
        if self.dropped:
            lines.append("dropped, as nothing uses them: #" + ", #".join(map(str, self.dropped)))
        return "\n".join([*lines, f"total: {self._totals()}"])

    def to_graphviz(self) -> str:
        lines = ["digraph plan {", f'  label="{self._totals()}";', "  node [shape=box];"]
        for number, each in enumerate(self.passes):
            steps = each._steps().replace("\\", "\\\\").replace('"', '\\"')
            label = f"pass {number}\\n{steps}\\n{each._cost()}"
            style = ", style=dashed" if each.conditional else ""
            lines.append(f'  pass{number} [label="{label}"{style}];')
            lines += [f"  pass{earlier} -> pass{number};" for earlier in each.after]
        return "\n".join([*lines, "}"])

    def _totals(self) -> str:
        sizes = map(_size, (self.reads, self.writes, self.scratch))
        return "reads {}, writes {}, scratch {}".format(*sizes)


def _size(count: int) -> str:
    power = min((count.bit_length() - 1) // 10, 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power > 0 else f"{count} B"
