from .linking import link, run

__all__ = ["link", "run"]
