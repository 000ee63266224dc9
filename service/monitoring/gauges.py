from collections.abc import Iterator

from prometheus_client import Metric

from service.platform.context import Platform


class FairnessGauges:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform

    def collect(self) -> Iterator[Metric]:
        yield from ()
