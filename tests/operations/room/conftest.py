from explainer.conftest import run

__all__ = ["run"]
