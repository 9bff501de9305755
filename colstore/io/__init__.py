"""Where bytes live, and the one place each that fetches and publishes them."""

from colstore.io.location import Location, locate
from colstore.io.sink import Sink
from colstore.io.source import Source
from colstore.io.stats import ScanStats

__all__ = ["Location", "ScanStats", "Sink", "Source", "locate"]
