"""Read yah workspaces. Names load when first used, since every command asks `is_workspace` about a folder."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
