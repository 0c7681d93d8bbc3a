from fleet.conftest import refusal, write

__all__ = ["refusal", "write"]
