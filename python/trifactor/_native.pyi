from collections.abc import Sequence

from ._operations import Settings

VERSION: str

class Call:
    def __init__(self, operation: str, settings: Settings, capsules: Sequence[object]) -> None: ...
    @property
    def workspace_bytes(self) -> int: ...
    def run(self, outputs: Sequence[int], workspace: int, stream: int) -> None: ...
