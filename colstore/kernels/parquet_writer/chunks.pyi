from collections.abc import Callable, Mapping, Sequence

from colstore.kernels.common.batches import Batches

class Leaves:
    def __init__(self, plans: Sequence[Mapping[str, object]]) -> None: ...

class Chunks:
    def __init__(self, plan: Leaves, options: Mapping[str, object]) -> None: ...
    def encode(
        self,
        batches: Batches | None,
        leaves: range,
        is_last: bool,
        share: Callable[..., object] | None = None,
    ) -> None: ...
    @property
    def stored_size(self) -> int: ...
    @property
    def dictionary_sizes(self) -> list[int]: ...

def bloom_keys(plan: Leaves, batches: Batches) -> bytes: ...
