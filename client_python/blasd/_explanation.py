"""How an engine would run a graph."""

from dataclasses import dataclass, field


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


@dataclass(frozen=True)
class Explanation:
    """A plan. `print` it, or draw `to_graphviz()`."""

    passes: tuple[Pass, ...]
    dropped: tuple[int, ...]
    """The nodes whose values nothing uses, or an earlier node has."""
    reads: int
    """Bytes of operands, over all passes."""
    writes: int
    scratch: int
    """Bytes that a run takes from the pool."""
    _text: str = field(repr=False)
    _graphviz: str = field(repr=False)

    def __str__(self) -> str:
        return self._text

    def to_graphviz(self) -> str:
        return self._graphviz
